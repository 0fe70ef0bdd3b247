"""The way into the store for everyone but the relay: a command, the page, or a reload."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import Engine, create_engine
from sqlalchemy.exc import DBAPIError

from mojiokoshi_relay.store import database, lease, lock, overwriting
from mojiokoshi_relay.store.database import Location, Transaction

T = TypeVar("T")

# A `SideConnection` has its own threads, so readers cannot take those that look up hosts.
_THREADS = 3


class SideConnection:
    """Runs jobs on the store, each in one transaction. It needs no lease.

    A job is a function whose first argument is the transaction. The store is opened at the first
    job, and every job raises `FixNeeded` if the store cannot be used.
    """

    def __init__(self, location: Location, create: bool = True) -> None:
        """Opens nothing yet. Without `create`, a missing SQLite store reads as an empty one.

        A file that was made by someone who only came to look could shut out the relay's own user.
        """
        self.location, self._creates = location, create
        self._engine: Engine | None = None
        self._is_open, self._inode, self._opening = False, 0, threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._engine:
            self._engine.dispose()

    @property
    def is_missing(self) -> bool:
        """Tells whether there is no store, and this connection is not to make one."""
        return isinstance(self.location, Path) and not (self._creates or self.location.exists())

    def call(self, job: Callable[..., T], *arguments: Any) -> T:
        """Runs the job on this thread."""
        with self.transaction() as db:
            return job(db, *arguments)

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """Runs the job on another thread, so that the event loop goes on."""
        return await asyncio.wrap_future(self._threads.submit(self.call, job, *arguments))

    def call_ahead_of_relay(self, job: Callable[..., T], *arguments: Any) -> T:
        """Runs the job before the relay's next commit, and waits out a busy store.

        So no line that is spoken meanwhile is sent before the relay knows of a pause or a stop.
        """
        # A connection that is kept may lead to a file or a server that has since been replaced.
        self._is_open = False
        with lock.turn_before_relay(self.location):
            while True:
                with contextlib.suppress(database.StoreBusy), self.transaction() as db:
                    # This is first, since a SQLite transaction that has read cannot wait to write.
                    lease.raise_signal(db)
                    return job(db, *arguments)
                time.sleep(0.01)

    def has_active_relay(self, db: Transaction) -> bool:
        """Tells whether a relay is running on this store. It is a job for `call` or `run`."""
        return lock.has_active_relay(self.location, db)

    def empty_journal(self) -> bool:
        """Clears erased words out of SQLite's files. Gives False while a reader needs them."""
        with self._opened() as engine:
            return overwriting.empty_journal(engine)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._opened() as engine, engine.begin() as db:
            yield db

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Engine]:
        try:
            if self.is_missing:
                with contextlib.ExitStack() as stack:
                    stack.callback((empty := create_engine("sqlite://")).dispose)
                    database.migrate(empty)
                    yield empty
                return
            with self._opening:
                engine = self._engine = self._engine or database.connect(self.location)
                # A restore puts another file in the store's place.
                if not self._is_open or self._inode != _inode_of(self.location):
                    engine.dispose()
                    database.migrate(engine)
                    self._is_open, self._inode = True, _inode_of(self.location)
            yield engine
        except DBAPIError as error:
            raise database.unusable(self.location, error) from None


def _inode_of(location: Location) -> int:
    with contextlib.suppress(OSError):
        if isinstance(location, Path):
            return location.stat().st_ino
    return 0
