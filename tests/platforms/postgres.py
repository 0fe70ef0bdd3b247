"""A real PostgreSQL on loopback, where one is installed."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

# Its input closes when we end, so even a test run that is killed leaves no server behind.
_WATCHER = """
import os, shutil, signal, subprocess, sys, threading
folder, user, *command = sys.argv[1:]
# A shell has its background jobs ignore this signal, and so would the server.
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
server = subprocess.Popen(command, cwd=folder, user=user or None, stdin=subprocess.DEVNULL)
abandoned = threading.Event()
def watch():
    os.read(0, 1)
    abandoned.set()
    server.send_signal(signal.SIGQUIT)
threading.Thread(target=watch, daemon=True).start()
server.wait()
if abandoned.is_set():
    shutil.rmtree(folder, ignore_errors=True)
"""


def server_user():
    """PostgreSQL and PgBouncer refuse to run as root."""
    return "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def watched(folder, user, command):
    """Starts a server that writes to `folder`/log. It ends when the result's `with` block does."""
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-c", _WATCHER, folder, user or "", *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def missing(what):
    if os.environ.get("REQUIRE_POSTGRES"):
        pytest.fail(f"REQUIRE_POSTGRES is set, and no {what} is installed")
    pytest.skip(f"no {what} is installed")


def installed():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = [Path(initdb).resolve()] if (initdb := shutil.which("initdb")) else []
    found += sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return found[0].parent if found else None


class Postgres:
    def __init__(self, programs, durable=False, standby_of=None):
        """Only if `durable` does a commit wait for the disk."""
        self.programs, self._durable, self._primary = programs, durable, standby_of
        self._password = standby_of._password if standby_of else secrets.token_hex(16)
        self._user = server_user()

    def __enter__(self):
        with ExitStack() as on_failure:
            # Not under pytest's folder, which another user cannot enter.
            self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
            on_failure.callback(shutil.rmtree, self._folder, ignore_errors=True)
            self._initialise()
            # Someone else can take the port between our choosing it and the server binding it.
            if not any(self._launch(on_failure) for _ in range(3)):
                raise RuntimeError(f"PostgreSQL did not start:\n{self._log.read_text()[-3000:]}")
            self._cleanup = on_failure.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def database(self, encoding="UTF8"):
        """The URL of an empty database, for an owner who has no other rights."""
        name, password = f"relay_{secrets.token_hex(4)}", secrets.token_hex(16)
        with self._connect() as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
            admin.execute(
                f"CREATE DATABASE {name} OWNER {name} ENCODING '{encoding}' TEMPLATE template0"
            )
        return f"postgresql://{name}:{password}@127.0.0.1:{self.port}/{name}"

    def base_backup(self):
        """The folder of a physical backup, taken while the server runs."""
        backup = self._folder / f"backup-{secrets.token_hex(4)}"
        options = f"-h 127.0.0.1 -p {self.port} -U admin --checkpoint=fast --no-sync"
        subprocess.run(
            [self.programs / "pg_basebackup", "-D", backup, *options.split()],
            cwd=self._folder,
            user=self._user,
            env=os.environ | {"PGPASSWORD": self._password},
            check=True,
        )
        return backup

    def go_back_to(self, backup):
        """Recovers the backup on a new timeline, at the same address, as a promotion does too."""
        pid = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(pid, signal.SIGQUIT)
        self._watcher.wait(30)
        shutil.rmtree(self._folder / "data")
        (backup / "recovery.signal").touch()
        with (backup / "postgresql.auto.conf").open("a") as settings:
            settings.write("restore_command = 'false'\nhot_standby = off\n")
        backup.rename(self._folder / "data")
        assert self._launch(self._cleanup, self.port), self._log.read_text()[-3000:]

    def stop(self):
        """Returns once its standby has all that it committed."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "fast")

    def promote(self):
        self._run("pg_ctl", "promote", "-D", "data")

    def execute(self, *statements):
        with self._connect() as admin:
            for statement in statements:
                admin.execute(statement)

    @property
    def socket_folder(self):
        return self._folder

    @property
    def _admin_url(self):
        return f"postgresql://admin:{self._password}@127.0.0.1:{self.port}/postgres"

    @property
    def _log(self):
        return self._folder / "log"

    def _connect(self):
        import psycopg

        return psycopg.connect(self._admin_url, autocommit=True, connect_timeout=10)

    def _initialise(self):
        (self._folder / "password").write_text(self._password, encoding="utf-8")
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._user)
        if self._primary:
            options = "-D data --write-recovery-conf --checkpoint=fast --no-sync"
            return self._run("pg_basebackup", "-d", self._primary._admin_url, *options.split())
        options = "-D data -U admin --pwfile=password -A scram-sha-256 -E UTF8 --locale=C --no-sync"
        self._run("initdb", *options.split())

    def _run(self, program, *arguments):
        subprocess.run(
            [self.programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def _launch(self, cleanup, port=0):
        import psycopg

        with socket.create_server(("127.0.0.1", port)) as probe:
            self.port = probe.getsockname()[1]
        options = f"-D data -h 127.0.0.1 -p {self.port} -k {self._folder}"
        options += "" if self._durable else " -F"
        watcher = watched(self._folder, self._user, [self.programs / "postgres", *options.split()])
        self._watcher = cleanup.enter_context(watcher)
        deadline = time.monotonic() + 60
        while watcher.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError), self._connect():
                return True
            time.sleep(0.1)
        return False


@pytest.fixture(scope="session")
def postgres():
    if (programs := installed()) is None:
        missing("PostgreSQL server")
    with Postgres(programs) as server:
        yield server
