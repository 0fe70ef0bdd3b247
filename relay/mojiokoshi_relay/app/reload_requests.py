"""The daemon's side of a reload that comes through the store or by SIGHUP."""

import asyncio
import contextlib
import os

import structlog

from mojiokoshi_relay.app.relay import Relay
from mojiokoshi_relay.app.reload import CurrentConfig
from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.store import reloads
from mojiokoshi_relay.store.lock import StoreLock
from mojiokoshi_relay.store.reloads import Refusal, Reloaded
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.errors import NeedsOperator, unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.translation import translated

log = structlog.get_logger()

_STANDBY_SECONDS = 1
# A terminal may send its SIGHUP a moment before it closes.
_CLOSING_SECONDS = 10


async def answer(relay: Relay, current: CurrentConfig | None) -> None:
    """Without `current` it refuses, since such a relay runs only part of a config."""
    while True:
        await relay.reload_asked.wait()
        if keys := await relay.store.run(reloads.waiting):
            outcome = await _taken_up(current) if current else Refusal()
            if outcome is not None:
                await relay.store.run(reloads.answer, keys, outcome)


class Standby:
    """Takes up its own file after each reload, so that a takeover brings no old config back."""

    def __init__(self, current: CurrentConfig, lock: StoreLock) -> None:
        self._current, self._lock = current, lock
        self._seen: int | None = None

    async def take_store(self) -> Store:
        taking = asyncio.ensure_future(self._lock.take(stands_by=True))
        try:
            while not (await asyncio.wait([taking], timeout=_STANDBY_SECONDS))[0]:
                await self._catch_up()
            if self._seen is not None:
                await self._catch_up()
            return taking.result()
        finally:
            taking.cancel()

    async def _catch_up(self) -> None:
        with contextlib.suppress(NeedsOperator):
            if (newest := await self._lock.run(reloads.newest)) != self._seen:
                # What it finds at first may have been asked for while it was starting.
                if newest:
                    await _taken_up(self._current)
                self._seen = newest


async def on_hangup(current: CurrentConfig) -> None:
    try:
        await current.reload()
    except ConfigError as error:
        _log_bad_file(error)
    except NeedsOperator as error:
        log.warning("no active relay has reloaded", cause=str(error), fix=error.fix)


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


async def terminal_closes() -> bool:
    for _ in range(_CLOSING_SECONDS * 10):
        if not has_terminal():
            return True
        await asyncio.sleep(0.1)
    return False


async def _taken_up(current: CurrentConfig) -> Reloaded | Refusal | None:
    """None if this process is not, or no longer, the one to answer."""
    try:
        return await current.take_up()
    except ConfigError as error:
        _log_bad_file(error)
        return Refusal(translated(error, current.config.top.language))
    except NeedsOperator:
        return None
    except Exception as error:
        log.error("cannot reload", cause=unexpected(error), fix=REPORT_BUG)
        return Refusal(f"{unexpected(error)}; {REPORT_BUG}")


def _log_bad_file(error: ConfigError) -> None:
    for mistake in str(error).splitlines():
        log.error("not reloaded; the config stays as it was", cause=mistake)
