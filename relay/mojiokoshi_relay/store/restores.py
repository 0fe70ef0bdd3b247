"""Notices that the store was restored from a backup, and holds what it may have forgotten.

A backup lacks one thing. On SQLite that is a file beside the store, which follows a count in it.
On PostgreSQL it is the OID of a table, which a restore creates again, with the server's own id.
"""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, event, select

from mojiokoshi_relay.model.transcript import Hold, Session
from mojiokoshi_relay.store import controls, messages, rows, tables, transcripts
from mojiokoshi_relay.store.tables import origin
from mojiokoshi_relay.store.upsert import upsert
from mojiokoshi_relay.util.text import one_line

_COUNT = "SELECT posts + signal FROM origin, lease"
_TABLE_OID = """
    SELECT 'lease'::regclass::oid::bigint, has_function_privilege('pg_control_system()', 'EXECUTE')
"""
_SERVER_ID = "SELECT system_identifier FROM pg_control_system()"


def count_file(store: Path) -> Path:
    return Path(f"{store.resolve()}.count")


def following(engine: Engine, file: Path) -> Engine:
    """Has `file` follow the count of a SQLite store, after each commit that raises it."""

    @event.listens_for(engine, "checkin")
    def follow(connection: Any, record: Any) -> None:
        if connection and record.info.pop("counted", False):
            # A file that trails misses a restore at worst, and the next commit mends it.
            with contextlib.suppress(OSError, connection.Error):
                for (count,) in connection.execute(_COUNT).fetchall():
                    _raise_to(file, count)

    engine.update_execution_options(count_file=file)
    return engine


def count_post(db: Connection) -> None:
    """Raises the count of a SQLite store. Every pause and change does too, by its signal."""
    db.exec_driver_sql("UPDATE origin SET posts = posts + 1")
    db.info["counted"] = True


def look_for_restore(engine: Engine) -> None:
    """Every process calls this when it opens the store, before it writes anything."""
    file = engine.get_execution_options().get("count_file")
    if engine.dialect.name == "sqlite" and not file:
        return
    with engine.begin() as db:
        beside, inside = _marks(db, file)
        if inside is not None and not _is_restored(db, beside, inside):
            return
    with engine.begin() as db:
        # Both are read again under a lock, since processes may start together.
        db.execute(tables.lease.update().values(signal=tables.lease.c.signal))
        beside, inside = _marks(db, file)
        is_restored = _is_restored(db, beside, inside)
        if inside is not None and not is_restored:
            return
        if file and beside is None:
            # First, and ahead of a restored store, so that a crash here hides no restore.
            _create(file, (inside or 0) + is_restored)
        upsert(db, origin, [_origin_row(db, beside, inside, is_restored)])
        db.info["counted"] = True
        if is_restored:
            _hold_everything(db)


def is_unacknowledged(db: Connection) -> bool:
    """Whether a restore was noticed, and no person has yet said that they know of it."""
    return bool(db.scalar(select(origin.c.restored)))


def acknowledge(db: Connection) -> None:
    db.execute(origin.update().values(restored=False))


def go_on_from(db: Connection, source: str, moment: float) -> None:
    """For `--from-now`, with which a person agrees to post the rest of the live meetings."""
    restores = tables.pauses.update().filter_by(scope="restored", name=source)
    db.execute(restores.values(until_resumed=False))
    for session in transcripts.sessions_with_holds(db):
        if session.source == source and session.is_on_hold:
            is_empty = not any(x.held for x in transcripts.all_lines(db, session.key))
            session.holds[-1].end, session.holds[-1].outcome = moment, "posted" if is_empty else ""
            upsert(db, tables.sessions, [rows.session_row(session)])


def _marks(db: Connection, file: Path | None) -> tuple[int | None, int | None]:
    """What no backup holds, and what the store says that it should be. Either may be missing."""
    if file is None:
        oid, may_ask = db.exec_driver_sql(_TABLE_OID).one()
        # Two fresh servers give a restored table the same OID. Some hosts keep their id private.
        server = db.exec_driver_sql(_SERVER_ID).scalar_one() if may_ask else 0
        return oid ^ server, db.scalar(select(origin.c.mark))
    # The file is read first, since it trails the store.
    try:
        beside: int | None = _number(file.read_bytes())
    except FileNotFoundError:
        beside = None
    except PermissionError:
        # Another user's command cannot tell, and leaves it to the relay.
        beside = 0
    return beside, db.exec_driver_sql(_COUNT).scalar()


def _is_restored(db: Connection, beside: int | None, inside: int | None) -> bool:
    if db.dialect.name != "sqlite":
        return inside not in (None, beside)
    # A store without a mark is new or of an earlier format, and so must have had no file yet.
    return bool(beside) if inside is None else beside is None or beside > inside


def _origin_row(
    db: Connection, beside: int | None, inside: int | None, is_restored: bool
) -> dict[str, object]:
    on_sqlite = db.dialect.name == "sqlite"
    posts = max(beside or 0, inside or 0) + 1 if on_sqlite else 0
    mark = 0 if on_sqlite else beside
    return {"key": 1, "posts": posts, "mark": mark, "restored": is_restored}


def _hold_everything(db: Connection) -> None:
    controls.stop_every_source(db, "restored")
    # The backup may hold a sign-in that was made void since.
    db.execute(tables.page.delete())
    # Each request was settled long ago, and its words may have been erased since.
    sent = tables.messages
    unsettled = sent.c.pending.is_not(None) | sent.c.late_edits.is_not(None)
    db.execute(sent.update().where(unsettled).values(pending=None, late_edits=None))
    sessions = tables.sessions
    may_send = transcripts.IS_UNFINISHED | ~transcripts.IS_OVER
    for session in transcripts.find_sessions(db, ~sessions.c.erased, may_send):
        if not (session.all_erased or session.is_on_hold):
            session.holds.append(Hold(min([session.heard_at, *_hold_backlog(db, session)])))
            upsert(db, sessions, [rows.session_row(session)])


def _hold_backlog(db: Connection, session: Session) -> list[float]:
    """Holds the lines that some destination did not yet show as stored. Gives their starts."""
    held = {}
    for feed in messages.feeds_of(db, session.key):
        for line, placed in messages.changes(db, feed, feed.cursor, 2**62):
            # One that is in doubt would be edited, and the edit would repeat its neighbours.
            parts = (x for each in placed for x in each.body.parts if not x.doubt)
            shown = "".join(part.text for part in parts if part.line == line.number)
            if not (one_line(line.text) in shown or line.held or feed.ends_before(line)):
                held[line.number] = line.started_at
                upsert(db, tables.lines, [rows.LINE.row(line, session=session.key, held="waiting")])
    return list(held.values())


def _create(file: Path, count: int) -> None:
    file.touch(mode=0o600)
    if sys.platform != "win32" and os.geteuid() == 0:
        # As SQLite does with its journal, so that root's command cannot shut the relay out.
        store = file.with_suffix("").stat()
        os.chown(file, store.st_uid, store.st_gid)
    _raise_to(file, count)


def _raise_to(file: Path, count: int) -> None:
    with file.open("r+b", buffering=0) as opened:
        if count > _number(opened.read()):
            opened.seek(0)
            opened.write(b"%20d\n" % count)


def _number(written: bytes) -> int:
    """A power cut may have left the file empty, or full of zeros."""
    return int(written) if written.strip().isdigit() else 0
