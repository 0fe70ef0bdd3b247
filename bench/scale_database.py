"""A PostgreSQL server of one setup's own, and what it has done so far."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import psutil
import psycopg

from tests.platforms.postgres import Postgres, installed

_WRITTEN = """
    SELECT xact_commit, tup_inserted + tup_updated + tup_deleted, pg_current_wal_lsn() - '0/0'
    FROM pg_stat_database WHERE datname = current_database()
"""


class Work(NamedTuple):
    cpu_seconds: float = 0
    commits: float = 0
    rows: float = 0
    log_bytes: float = 0


class Database:
    def __init__(self, url: str, connection: psycopg.Connection) -> None:
        self.url, self._connection = url, connection
        self._server = psutil.Process(connection.info.backend_pid).parent()

    def work(self) -> Work:
        """Commits and rows trail by up to a second."""
        seconds = 0.0
        for process in [self._server, *self._server.children()]:
            with contextlib.suppress(psutil.NoSuchProcess):
                # With the children that have ended, such as a vacuum.
                seconds += sum(process.cpu_times()[:4])
        return Work(seconds, *map(float, self._connection.execute(_WRITTEN).fetchone()))


@contextlib.contextmanager
def database() -> Iterator[Database]:
    if (programs := installed()) is None:
        raise SystemExit("The scale part needs a PostgreSQL server to be installed.")
    with Postgres(programs, durable=True) as server:
        url = server.database()
        with psycopg.connect(url, autocommit=True) as connection:
            yield Database(url, connection)
