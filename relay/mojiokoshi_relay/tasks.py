"""Background work whose bugs cost only itself."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import structlog

from mojiokoshi_relay.util.errors import unexpected

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

log = structlog.get_logger()


class Tasks:
    """Unlike a `TaskGroup`, it lets the others run on when one fails."""

    def __init__(self) -> None:
        self._running: dict[asyncio.Task[None], None] = {}

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._done)
        return task

    async def cancel(self) -> None:
        # Again and again, since a timer may start another, and a library may swallow a cancel.
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=2)

    def _done(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("a task failed", cause=unexpected(error), fix="report this as a bug")
