"""SIGHUP reloads. But a terminal that closes sends it too, and then nobody would see us record."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable

import structlog

from mojiokoshi_relay.app.reload.current import CurrentConfig
from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.util.errors import NeedsOperator
from mojiokoshi_relay.util.waiting import Tasks

# Windows has no SIGHUP, and never imports this.
assert sys.platform != "win32"

log = structlog.get_logger()

# A terminal may send its SIGHUP a moment before it closes.
_CLOSING_SECONDS = 10


@contextlib.asynccontextmanager
async def hangups(current: CurrentConfig, stop: Callable[[int], None]) -> AsyncIterator[None]:
    loop, tasks = asyncio.get_running_loop(), Tasks()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    ends_with_terminal = _has_terminal() and not under_nohup

    def hung_up() -> None:
        if ends_with_terminal:
            tasks.spawn(_stop_with_terminal(stop))
        if _has_terminal() or not ends_with_terminal:
            tasks.spawn(_reload(current))

    before = signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(hung_up))
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, before)
        await tasks.cancel()


async def _reload(current: CurrentConfig) -> None:
    try:
        await current.reload()
    except ConfigError:
        pass  # It is in the log, and a signal has nobody else to tell.
    except NeedsOperator as error:
        log.warning("no active relay has reloaded", cause=str(error), fix=error.fix)


async def _stop_with_terminal(stop: Callable[[int], None]) -> None:
    for _ in range(_CLOSING_SECONDS * 10):
        if not _has_terminal():
            return stop(signal.SIGHUP)
        await asyncio.sleep(0.1)


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
