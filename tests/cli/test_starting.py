"""What can go wrong as `run` starts, and that `check` says the same of it."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.terminal import on_a_terminal
from tests.harness import document, eventually, free_port
from tests.machine import in_a_namespace
from tests.probes import Routes
from tests.store.access import transaction

CONSOLE = {"adapter": "console"}


async def cause_of_both(command):
    checked, ran = await command.run("check"), await command.run("run")
    (row,) = (each for each in checked.out.splitlines() if each.startswith("FAILED"))
    cause = row.partition(": ")[2]
    assert (checked.status, ran.status) == (1, 1) and ran.err.endswith(f"error: {cause}\n")
    return cause


@pytest.mark.parametrize("key", ["listen", "web"])
async def test_both_name_an_address_that_cannot_be_listened_on(command, service, key):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command.write(document(service, CONSOLE, **{key: taken.getsockname()[1]}))
        assert "stop what is using that port" in await cause_of_both(command)
    command.write(document(service, CONSOLE, **{key: f"{'あ' * 70}:{free_port()}"}))
    assert "correct the host's name" in await cause_of_both(command)


async def test_both_name_the_journals_that_a_read_only_store_left_behind(shell, service):
    # Root may write to anything, unless it gives that up.
    as_a_user = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    shell.forks, shell.program = False, (*as_a_user, *shell.program)
    shell.write(document(service, CONSOLE))
    with transaction(store := shell.folder / "relay.db"):
        pass
    store.chmod(0o400)
    reading = f"import sqlite3; sqlite3.connect({str(store)!r}).execute('SELECT * FROM lease')"
    subprocess.run([*as_a_user, sys.executable, "-c", reading], check=True)
    store.chmod(0o600)
    cause = await cause_of_both(shell)
    assert f"{store}-shm" in cause and "same owner and permissions as relay.db" in cause


@pytest.mark.parametrize("end", ["-wal", "-shm", ".lock"])
async def test_both_name_any_file_of_the_store_that_cannot_be_written(command, service, end):
    (command.folder / f"relay.db{end}").mkdir()
    command.write(document(service, CONSOLE))
    assert f"cannot write to {command.folder}/relay.db{end}." in await cause_of_both(command)
    if end == "-wal":
        assert "relay.db-wal. Fix" in (await command.run("pause", "--all")).err


async def test_and_a_file_in_the_place_of_its_count(command, service):
    (count := command.folder / ".relay.db.count").touch()
    command.write(document(service, CONSOLE))
    assert f"cannot write to {count}." in await cause_of_both(command)


@pytest.mark.integration
def test_a_store_that_is_mounted_without_its_folder_is_warned_of(command):
    command.write({"language": "en", "destinations": {"out": CONSOLE}})
    script = "mkdir host; mount -t tmpfs none host; touch host/db relay.db"
    script += "; mount --bind host/db relay.db"
    said = in_a_namespace(command.folder, script, *command.program, "check")
    assert any("relay.db is mounted by itself" in row for row in said if row.startswith("warning"))


# The real start, with something that happens just after the config has been read.
_INTERRUPTED = """
import os, runpy, signal, time
from mojiokoshi_relay.cli import relaying
from mojiokoshi_relay.util.hangup import has_terminal

def in_force(*arguments, real=relaying.in_force):
    {}
    return real(*arguments)

relaying.in_force = in_force
runpy.run_module("mojiokoshi_relay", run_name="__main__")
"""


async def test_a_sighup_during_the_start_takes_up_the_file(shell, service):
    shell.write(document(service, CONSOLE))
    shell.write(document(service, CONSOLE, CONSOLE), "new.toml")
    event = 'os.replace("new.toml", "config.toml"); signal.raise_signal(signal.SIGHUP)'
    shell.forks, shell.program = False, (sys.executable, "-c", _INTERRUPTED.format(event))
    running = await shell.start("run")
    await eventually(lambda: " running " in running.err or running.child.returncode is not None)
    assert "destinations=2" in running.err


async def test_it_outlives_sighups_at_every_moment_of_its_start(shell, service, http):
    routes = Routes(http)
    shell.write(document(service, CONSOLE, listen=routes.listen))
    # It says when the interpreter is up and its handler set, which is before it imports anything.
    begin = (
        "import signal, sys; from mojiokoshi_relay.__main__ import main; real = signal.signal\n"
        "def spy(*given):\n"
        "    signal.signal = real; real(*given); print('typer' in sys.modules, flush=True)\n"
        "signal.signal = spy; main()"
    )
    shell.forks, shell.program = False, (sys.executable, "-c", begin)
    running = await shell.start("run")
    assert (await eventually(lambda: running.out)).startswith("False")

    def hang_up():
        running.child.send_signal(signal.SIGHUP)
        return " running " in running.err

    await eventually(hang_up, seconds=60)
    assert await routes.get("/readyz") == (200, "active\n")
    assert (await running.stop()).status == 0


async def test_a_terminal_that_closes_during_the_start_ends_it(shell, service, monkeypatch):
    shell.write(document(service, CONSOLE))
    event = 'print("waiting", flush=True)\n    while has_terminal(): time.sleep(0.01)'
    own_terminal = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0)"
    monkeypatch.setattr("tests.cli.terminal._MAIN", own_terminal + _INTERRUPTED.format(event))
    async with on_a_terminal(shell.folder, "run") as terminal:
        await eventually(lambda: "waiting" in terminal.written)
        await terminal.close()
        assert await terminal.status() == 0


async def test_a_page_beside_a_relay_takes_a_sighup_as_a_reload(shell, service):
    shell.write(document(service, CONSOLE))
    running = await shell.daemon()
    page = await shell.start("open", "--no-browser", "--port", free_port())
    await eventually(lambda: page.out)

    def hang_up():
        page.child.send_signal(signal.SIGHUP)
        return "reloaded" in running.err

    await eventually(hang_up)
    assert page.child.returncode is None


def test_two_threads_may_each_make_a_store_at_once(tmp_path):
    def make(name):
        with transaction(tmp_path / name) as db:
            return db.exec_driver_sql("SELECT count(*) FROM lease").scalar()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(make, "abcd")) == [1] * 4
