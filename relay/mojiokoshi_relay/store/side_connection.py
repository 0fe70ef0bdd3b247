"""A lasting way into the store beside the relay's own, for the web page. It needs no lease."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sqlalchemy.exc import DBAPIError

from mojiokoshi_relay.store import database

T = TypeVar("T")

# Its own few, so that no number of readers can take those on which the relay looks up hosts.
_THREADS = 3


class SideConnection:
    def __init__(self, location: database.Location) -> None:
        self.location, self._engine = location, database.connect(location)
        self._threads = ThreadPoolExecutor(_THREADS)
        self._migrated = False

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """One transaction. Raises `NeedsOperator` if the store cannot be used."""
        try:
            return await asyncio.wrap_future(self._threads.submit(self._do, job, *arguments))
        except DBAPIError as error:
            raise database.unusable(self.location, error) from None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._engine.dispose()

    def _do(self, job: Callable[..., T], *arguments: Any) -> T:
        if not self._migrated:
            database.migrate(self._engine)
            self._migrated = True
        with self._engine.begin() as db:
            return job(db, *arguments)
