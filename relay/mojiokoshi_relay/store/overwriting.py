"""Makes what is erased leave SQLite's files, at a cost that does not grow with the store.

`secure_delete` overwrites a deleted row, but not the copies that it left when it moved between
the pages of its tree. Only the start of a row is in those pages. The rest is in overflow pages,
which never move, and are overwritten whole when freed. So in each table that may hold speech, a
column of padding fills that start, and every text comes after it. Small pages keep it short.
"""

import random
import sqlite3
import time
from contextlib import closing

from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from mojiokoshi_relay.util.errors import Problem

PAGE_BYTES = 512
"""Migration 0003 pads for this size."""

_STILL_OPEN = Problem(
    "the store {file} needs an upgrade, but another program has it open",
    "stop the earlier version of the relay, or close that program, and try again",
)
_RESIZE_TRIES = 20
# No line is committed while the journal's readers are waited for.
_READERS_MILLISECONDS = 150


def resize_pages(engine: Engine) -> None:
    """Rebuilds a file of an earlier format, which also clears the copies that it holds."""
    for _ in range(_RESIZE_TRIES):
        with engine.connect() as db:
            if db.exec_driver_sql("PRAGMA page_size").scalar() == PAGE_BYTES:
                return
        # A rebuild needs to be the only connection, and processes may start together.
        engine.dispose()
        try:
            return _rebuild(str(engine.url.database))
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise OperationalError(None, None, error) from None
        time.sleep(random.uniform(0, 0.2))
    raise _STILL_OPEN.error(file=engine.url.database)


def empty_journal(engine: Engine) -> bool:
    """Overwrites old pages and empties the journal. Gives False while a reader needs the pages."""
    if engine.dialect.name != "sqlite":
        return True
    # The driver's own connection is used, since this cannot run inside a transaction.
    try:
        with closing(engine.raw_connection()) as connection:
            cursor = connection.cursor()
            # This copies the bulk, and holds up no other process meanwhile.
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            ((usual,),) = cursor.execute("PRAGMA busy_timeout").fetchall()
            cursor.execute(f"PRAGMA busy_timeout = {_READERS_MILLISECONDS}")
            try:
                return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
            finally:
                cursor.execute(f"PRAGMA busy_timeout = {usual}")
    except sqlite3.Error:
        return False


def _rebuild(file: str) -> None:
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        connection.executescript(
            f"""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA secure_delete = ON;
            PRAGMA journal_mode = DELETE;
            PRAGMA page_size = {PAGE_BYTES};
            VACUUM;
            PRAGMA journal_mode = WAL;
            """
        )
