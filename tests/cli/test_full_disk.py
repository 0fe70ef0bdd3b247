"""A lack of space is named as such."""

import re
import shutil
import subprocess
import sys

import pytest

from mojiokoshi_relay.config.edit import save_edit
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.secret import Secret
from tests.cli.answers import CONSOLE
from tests.harness import IN_ENGLISH, document
from tests.machine import files_of_at_most
from tests.store.access import transaction

NO_SPACE = re.compile(r"there is no space left for .*\. Fix: free some space")
COMMANDS = ["check", "pause out", "resume out", "init --config disk/new.toml"]


@pytest.mark.parametrize("has_store", [False, True])
@pytest.mark.integration
async def test_on_a_file_system_that_is_really_full(command, has_store):
    (command.folder / "disk").mkdir()
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=1m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*alone, mount]).returncode:
        pytest.skip("this user cannot mount a file system of their own")
    command.write({"store": "disk/relay.db", "destinations": {"out": CONSOLE}})
    commands = [*COMMANDS, "status", "export"] if has_store else COMMANDS
    relay = 'MOJI_RELAY_LANGUAGE=en "$0" -m mojiokoshi_relay'
    script = [
        f"{mount} || exit",
        f"{relay} resume out >/dev/null" if has_store else "",
        "cat /dev/zero >disk/filler 2>/dev/null",
        *(f'{relay} {each} 2>&1 </dev/null; echo "status $?"' for each in commands),
        f'rm disk/filler; {relay} pause out; echo "status $?"',
    ]
    done = subprocess.run([*alone, "\n".join(script), sys.executable], capture_output=True)
    *told, mended = re.findall(r"(.*?)status (\d+)\n", done.stdout.decode(), re.DOTALL)
    found = [(bool(NO_SPACE.search(text)), status) for text, status in told]
    assert found == [(True, "1")] * len(commands), told
    assert mended[1] == "0"


@pytest.mark.parametrize("line", COMMANDS)
async def test_when_no_file_can_grow(command, service, line):
    command.write(document(service, CONSOLE))
    assert (await command.run("resume", "out")).status == 0
    with files_of_at_most(0):
        done = await command.run(*line.split(), env=IN_ENGLISH)
    assert done.status == 1 and NO_SPACE.search(done.out + done.err)


def test_when_the_store_fills_in_the_middle_of_a_write(tmp_path):
    with (
        pytest.raises(FixNeeded, match="no space left"),
        transaction(tmp_path / "relay.db") as db,
    ):
        db.exec_driver_sql("PRAGMA max_page_count = 1")
        db.exec_driver_sql("CREATE TABLE filler AS SELECT zeroblob(1000000)")


def test_a_config_that_does_not_fit_leaves_no_part_of_itself(tmp_path):
    settings = {"sources": {"team": {"api_key": Secret("a")}}}
    with pytest.raises(FixNeeded, match="no space left"), files_of_at_most(10):
        save_edit(tmp_path / "config.toml", lambda new: new.update(settings), is_first=True)
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == []
