"""Reloads on SIGHUP, but stops if it came from a closing terminal, so as not to record unseen."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Callable

import structlog

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.hangup import KeptHangup, has_terminal
from mojiokoshi_relay.util.waiting import Tasks

# Windows has no SIGHUP, and never imports this.
assert sys.platform != "win32"

log = structlog.get_logger()

# A terminal may send its SIGHUP a moment before it closes.
_CLOSING_SECONDS = 10


@contextlib.asynccontextmanager
async def hangups(current: CurrentConfig, stop: Callable[[int], None]) -> AsyncIterator[None]:
    loop, tasks = asyncio.get_running_loop(), Tasks()
    before = signal.getsignal(signal.SIGHUP)
    kept = before if isinstance(before, KeptHangup) else KeptHangup()

    def is_reload() -> bool:
        if kept.ends_with_terminal:
            tasks.spawn(_stop_with_terminal(stop))
        return has_terminal() or not kept.ends_with_terminal

    def hung_up() -> None:
        if is_reload():
            tasks.spawn(_reload(current))

    signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(hung_up))
    try:
        if kept.came and is_reload():
            # The file may have changed since it was read, and no relay runs here yet.
            with contextlib.suppress(ConfigError):
                await current.reload_here()
        yield
    finally:
        signal.signal(signal.SIGHUP, before)
        await tasks.cancel()


async def _reload(current: CurrentConfig) -> None:
    try:
        await current.reload()
    except ConfigError:
        pass  # The mistake is in the log, and a signal has nobody else to tell.
    except FixNeeded as error:
        log.warning("no active relay has reloaded", cause=str(error), fix=error.fix)


async def _stop_with_terminal(stop: Callable[[int], None]) -> None:
    for _ in range(_CLOSING_SECONDS * 10):
        if not has_terminal():
            return stop(signal.SIGHUP)
        await asyncio.sleep(0.1)
