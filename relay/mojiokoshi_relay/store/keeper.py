"""The right to write: a lock file beside SQLite, or the lease among PostgreSQL's replicas."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

import structlog
from filelock import FileLock, Timeout
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError, OperationalError

from mojiokoshi_relay.problems import NeedsOperator
from mojiokoshi_relay.store import database, lease
from mojiokoshi_relay.store.database import Location, cause_of
from mojiokoshi_relay.store.writer import Store

T = TypeVar("T")

log = structlog.get_logger()

_POLL_SECONDS = 1


class Keeper:
    def __init__(self, location: Location) -> None:
        self.failure: str | None = "the store is not open yet"
        self._location, self._engine = location, database.connect(location)
        self._lock = _lock_of(location) if isinstance(location, Path) else None
        self._thread = ThreadPoolExecutor(1, "store")
        self._epoch: int | None = None
        self._migrated = False

    def __enter__(self) -> Self:
        try:
            if self._lock:
                # `status` holds the lock for an instant, to see whether we do.
                self._lock.acquire(timeout=1)
        except Timeout:
            raise _in_use(f"the store {self._location}") from None
        except OSError as error:
            raise database.unusable(error.strerror or "") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.submit(self._engine.dispose)
        self._thread.shutdown(wait=self._lock is not None)
        if self._lock:
            self._lock.release()

    async def take(self, stands_by: bool) -> Store:
        """Returns when this process may write. Without `stands_by`, raises if it must wait."""
        announced = False
        while True:
            try:
                self._epoch = await self._in_thread(self._try)
            except DBAPIError as error:
                if not (stands_by and isinstance(error, OperationalError)):
                    raise database.unusable(cause_of(error)) from None
                if (cause := cause_of(error)) != self.failure:
                    log.error("cannot open the store; trying again", cause=cause)
                self.failure = cause
            else:
                self.failure = None
                if self._epoch is not None:
                    return Store(self._engine, self._epoch, self._in_thread)
                if not stands_by:
                    raise _in_use("this database")
                if not announced:
                    log.info("standing by: another replica is active")
                announced = True
            await asyncio.sleep(_POLL_SECONDS)

    async def release(self) -> None:
        """Lets a standby take over at once."""
        with contextlib.suppress(DBAPIError):
            await self.run(lease.release, self._epoch)

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """One transaction that needs no lease."""

        def transact() -> T:
            with self._engine.begin() as db:
                return job(db, *arguments)

        return await self._in_thread(transact)

    def _try(self) -> int | None:
        if not self._migrated:
            database.migrate(self._engine)
            self._migrated = True
        with self._engine.begin() as db:
            return lease.take(db, by_force=self._lock is not None)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


@contextlib.contextmanager
def visit(location: Location, create: bool = True) -> Iterator[Connection]:
    """One transaction of a command that runs beside the daemon, or without one."""
    # A file made by whoever only came to look could shut out the daemon's own user.
    absent = isinstance(location, Path) and not (create or location.exists())
    engine = create_engine("sqlite://") if absent else database.connect(location)
    try:
        database.migrate(engine)
        with engine.begin() as db:
            yield db
    except DBAPIError as error:
        raise database.unusable(cause_of(error)) from None
    finally:
        engine.dispose()


def is_kept(location: Location, db: Connection) -> bool:
    """Whether a daemon is running on this store."""
    if not isinstance(location, Path):
        return lease.is_held(db)
    if not location.exists():
        return False
    try:
        with _lock_of(location).acquire(timeout=0.2):
            return False
    except Timeout:
        return True
    except OSError:
        return lease.is_held(db)


def _lock_of(file: Path) -> FileLock:
    return FileLock(f"{file.resolve()}.lock", mode=0o600)


def _in_use(store: str) -> NeedsOperator:
    return NeedsOperator(
        f"another moji-relay is already running on {store}",
        "stop that one first, or give this one a `store` of its own",
    )
