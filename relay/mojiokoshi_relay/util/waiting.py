"""Background tasks, and waiting for a signal, a time or an operator."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from mojiokoshi_relay.util.errors import FixNeeded, unexpected
from mojiokoshi_relay.util.lazy_log import log
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.secret import Secret

T = TypeVar("T")

_LOOK_SECONDS = 2
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 5, 300


Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class Tasks:
    """A set of background tasks. Unlike in a `TaskGroup`, the others run on when one fails."""

    def __init__(self) -> None:
        self._running: dict[asyncio.Task[Any], None] = {}

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._done)
        return task

    async def cancel(self) -> None:
        # This repeats, since a timer may start another task, and a library may swallow a cancel.
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=2)

    def _done(self, task: asyncio.Task[Any]) -> None:
        del self._running[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("a task failed", cause=unexpected(error), fix=REPORT_BUG)


class Wakeup:
    """An event for one waiter, whose wait can time out cheaply."""

    def __init__(self) -> None:
        self._is_set = False
        self._waiter: asyncio.Future[None] | None = None

    def set(self) -> None:
        self._is_set = True
        self._wake()

    def clear(self) -> None:
        self._is_set = False

    async def wait(self, seconds: float | None = None) -> bool:
        """Waits up to `seconds` for the event. Tells whether it was set since the last wait."""
        if not self._is_set:
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            timer = None if seconds is None else loop.call_later(seconds, self._wake)
            try:
                await self._waiter
            finally:
                self._waiter = None
                if timer:
                    timer.cancel()
        was_set, self._is_set = self._is_set, False
        return was_set

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


def backoff(failures: int, first: float, last: float) -> float:
    """Gives a wait that starts at `first` and doubles with each further failure, up to `last`."""
    return min(last, first * 2.0 ** min(failures - 1, 30))


async def until_worth_retrying(
    problem: FixNeeded, failures: int, secrets: Iterable[Secret]
) -> None:
    """Returns when a secret has changed or, if the problem allows, after a growing wait."""
    secrets = list(secrets)
    before = revealed(secrets)
    remaining = backoff(failures, _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)
    while (remaining > 0 or not problem.retry) and revealed(secrets) == before:
        await asyncio.sleep(_LOOK_SECONDS)
        remaining -= _LOOK_SECONDS


def revealed(secrets: list[Secret]) -> list[str | None]:
    """Gives each secret's value, or None for a secret that cannot be read."""
    values: list[str | None] = []
    for secret in secrets:
        try:
            values.append(secret.reveal())
        except FixNeeded:
            values.append(None)
    return values


async def wait_for_answer(
    look: Callable[[], Awaitable[T]], seconds: float = math.inf, every: float = 0.1
) -> T:
    """Calls `look` until its answer is true or `seconds` have passed, and gives the last answer."""
    deadline = (now := asyncio.get_running_loop().time)() + seconds
    while not (answer := await look()) and now() < deadline:
        await asyncio.sleep(every)
    return answer
