"""The right to write: a lock file beside SQLite, or a lease among PostgreSQL's replicas."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from mojiokoshi_relay.model.relays import Offer
from mojiokoshi_relay.store import (
    controls,
    database,
    files,
    lease,
    machine_state,
    postgres,
    restores,
)
from mojiokoshi_relay.store.database import Location
from mojiokoshi_relay.store.files import lock_file
from mojiokoshi_relay.store.writer import Store, StoreThread
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.lazy_log import log

T = TypeVar("T")


_POLL_SECONDS = 0.5
_STALL_SECONDS = 5
# A command that freezes inside `turn_before_relay` must not stop the relay altogether.
_TURN_SECONDS = 8


class StoreLock:
    def __init__(self, location: Location) -> None:
        self.failure: str | None = "the store is not open yet"
        """Why the last attempt to take the store failed."""
        self.stalled = False
        """Whether a call to the store has neither returned nor failed for a while."""
        self.follows_restore = False
        """Whether PostgreSQL was restored, and no relay had listened, when the lease was taken."""
        self._location, self._engine = location, database.connect(location)
        self._lock = _lock_of(location) if isinstance(location, Path) else None
        self._turn = _turn_lock_of(location) if isinstance(location, Path) else None
        self._stop_file = _stop_file_of(location)
        # `run` has its own thread, so that a job stuck behind a frozen relay delays no takeover.
        self._thread, self._errands = StoreThread(), StoreThread()
        self._key: int | None = None
        self._migrated = False

    def __enter__(self) -> Self:
        if isinstance(self._location, Path):
            if fault := files.unwritable(self._location):
                raise fault
            if warning := files.mount_warning(self._location):
                log.warning(warning)
        try:
            if self._lock:
                # `status` holds the lock for an instant, to see whether we do.
                self._lock.acquire(timeout=1)
        except Timeout:
            raise _in_use(self._location) from None
        except OSError as error:
            raise database.unusable(self._location, error) from None
        return self

    def __exit__(self, *_: object) -> None:
        disposed = self._thread.submit(self._engine.dispose)
        self._thread.close()
        self._errands.close()
        if self._lock:
            disposed.result()
            self._lock.release()

    async def take(self, stands_by: bool, offer: Callable[[], Offer] = Offer) -> Store:
        """Waits until this process may write. Without `stands_by` it raises instead of waiting."""
        announced = outage = False
        while True:
            try:
                if outage and not self._lock:
                    # While the server is read-only no relay can renew, so the outage goes on.
                    await self._in_thread(partial(self._do, postgres.require_writes))
                    await asyncio.sleep(lease.HEAD_START_SECONDS)
                self._key = await self._in_thread(partial(self._try, offer()))
            except DBAPIError as error:
                if not (stands_by and database.may_pass(error)):
                    raise database.unusable(self._location, error) from None
                problem = database.unusable(self._location, error)
                if (cause := str(problem)) != self.failure:
                    log.error("cannot open the store; trying again", cause=cause, fix=problem.fix)
                self.failure, announced, outage = cause, False, True
            else:
                self.failure, outage = None, False
                if self._key is not None:
                    self.forget_unstored_stop()
                    return Store(self._engine, self._key, self._after_pauses)
                if not stands_by:
                    raise _in_use(self._location)
                if not announced:
                    log.info("standing by: another replica is active")
                announced = True
            await asyncio.sleep(_POLL_SECONDS)

    async def release(self) -> None:
        """Lets another relay take over at once."""
        with contextlib.suppress(DBAPIError):
            await self._in_thread(partial(self._do, lease.release, self._key))

    def mark_unstored_stop(self, counts_from: float = 0) -> None:
        """Tells the next start of a stop by an empty file, which works while the store fails.

        A start before `counts_from`, which is kept as the file's time, is only a restart.
        """
        with contextlib.suppress(OSError):
            machine_state.touch(self._stop_file)
            os.utime(self._stop_file, (counts_from, counts_from))

    def forget_unstored_stop(self) -> None:
        with contextlib.suppress(OSError):
            self._stop_file.unlink()

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """Runs a job in one transaction that needs no lease."""
        try:
            return await asyncio.wrap_future(
                self._errands.submit(partial(self._do, job, *arguments))
            )
        except DBAPIError as error:
            raise database.unusable(self._location, error) from None

    def _try(self, offer: Offer) -> int | None:
        if not self._migrated or self._do(restores.needs_another_look):
            database.migrate(self._engine)
            if not self._lock:
                # As `check` does, or a missing right would first show in mid-meeting.
                self._do(database.try_writing)
            self._migrated = True
        return self._do(self._take_lease, offer)

    def _take_lease(self, db: Connection, offer: Offer) -> int | None:
        key = lease.take(db, self._lock is not None, offer)
        is_marked = key is not None and os.path.exists(self._stop_file)
        if is_marked and self._stop_file.stat().st_mtime <= time.time():
            controls.stop_every_source(db, "stopped")
        self.follows_restore = not self._lock and bool(controls.open_pauses(db, "restored"))
        return key

    def _do(self, job: Callable[..., T], *arguments: Any) -> T:
        with self._engine.begin() as db:
            return job(db, *arguments)

    async def _after_pauses(self, work: Callable[[], T]) -> T:
        """Runs `work` on the store's thread, after any process that is in `turn_before_relay`."""

        def in_turn() -> T:
            if self._turn and os.path.exists(self._turn.lock_file):
                with contextlib.suppress(OSError), self._turn.acquire(_TURN_SECONDS, 0.01):
                    pass
            return work()

        return await self._in_thread(in_turn)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        alarm = asyncio.get_running_loop().call_later(_STALL_SECONDS, self._stall)
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            alarm.cancel()
            self.stalled = False

    def _stall(self) -> None:
        self.stalled = True
        log.warning("the store does not answer; sending waits for it")


def has_active_relay(location: Location, db: Connection) -> bool:
    """Tells whether a relay is running on this store."""
    if not isinstance(location, Path):
        return lease.any_relay_running(db)
    held = _is_held(_lock_of(location))
    return lease.any_relay_running(db) if held is None else held


@contextlib.contextmanager
def turn_before_relay(location: Location) -> Iterator[None]:
    """Delays the next commit of the relay on a SQLite store until the block ends."""
    with contextlib.ExitStack() as stack:
        if isinstance(location, Path):
            # If another command keeps the turn, the relay waits for that one.
            with contextlib.suppress(OSError):
                stack.enter_context(_turn_lock_of(location).acquire(_TURN_SECONDS, 0.01))
        yield


@contextlib.contextmanager
def briefly(location: Location) -> Iterator[None]:
    """Makes a relay that starts during the block wait. On PostgreSQL it stands by anyway."""
    with contextlib.ExitStack() as stack:
        if isinstance(location, Path):
            with contextlib.suppress(OSError):
                stack.enter_context(_brief_lock_of(location).acquire(timeout=0.2))
        yield


def is_held_briefly(location: Location) -> bool:
    return isinstance(location, Path) and bool(_is_held(_brief_lock_of(location)))


def _lock_of(file: Path) -> FileLock:
    return FileLock(lock_file(file), mode=0o600)


def _brief_lock_of(file: Path) -> FileLock:
    return FileLock(lock_file(file).with_suffix(".brief"), mode=0o600)


def _turn_lock_of(file: Path) -> FileLock:
    return FileLock(lock_file(file).with_suffix(".turn"), mode=0o600)


def _stop_file_of(location: Location) -> Path:
    if isinstance(location, Path):
        return lock_file(location).with_suffix(".stopped")
    # The password is left out, since mending the outage may change it.
    return machine_state.file_for("stopped", location.rpartition("@")[2])


def _is_held(lock: FileLock) -> bool | None:
    """Tells whether a process holds the lock. Gives None if this user cannot tell."""
    if not os.path.exists(lock.lock_file):
        return False
    try:
        with lock.acquire(timeout=0.2):
            return False
    except Timeout:
        return True
    except OSError:
        return None


def _in_use(location: Location) -> FixNeeded:
    return problems.STORE_IN_USE.error(store=database.name_of(location))
