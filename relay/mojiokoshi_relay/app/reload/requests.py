"""The daemon's side of a reload that another process asks for through the store."""

import asyncio
import contextlib

import structlog

from mojiokoshi_relay.app.relay import Relay
from mojiokoshi_relay.app.reload.current import CurrentConfig
from mojiokoshi_relay.app.sharing.offer import compare, offer_of
from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.model.relays import Offer
from mojiokoshi_relay.store import lease, reloads
from mojiokoshi_relay.store.lock import StoreLock
from mojiokoshi_relay.store.reloads import Refusal, Reloaded
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.errors import NeedsOperator, unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.translation import clauses, translated

log = structlog.get_logger()

_LOOK_SECONDS = 1


async def answer(relay: Relay, current: CurrentConfig | None) -> None:
    """Without `current` it refuses, since such a relay runs only part of a config."""
    while True:
        await relay.reload_asked.wait()
        if keys := await relay.store.run(reloads.waiting, relay.store.relay):
            outcome = await _taken_up(current) if current else Refusal()
            if outcome is not None:
                await relay.store.run(reloads.answer, relay.store.relay, keys, outcome)


class Standby:
    """Takes up its own file after each reload, so that a takeover brings no old config back."""

    def __init__(self, current: CurrentConfig, lock: StoreLock) -> None:
        self.configs_differ = False
        self._current, self._lock = current, lock
        self._seen, self._has_waited = 0, False
        self._offer = self._offer_now()

    async def take_store(self) -> Store:
        self._offer = self._offer_now()
        following = asyncio.create_task(self._follow())
        try:
            store = await self._lock.take(True, lambda: self._offer)
        finally:
            following.cancel()
        if self._has_waited:
            # Not for long, since nothing renews the lease yet.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._catch_up(), 2 * _LOOK_SECONDS)
            store.submit(lease.change_offer, store.relay, self._offer_now())
        # One that loses its lease may miss a reload before it notices.
        self._has_waited, self.configs_differ = True, False
        return store

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._lock.failure is None:
                self._has_waited = True
                await self._catch_up()
                with contextlib.suppress(NeedsOperator):
                    active = (await self._lock.run(lease.offers)).values()
                    self.configs_differ = compare(self._offer, active, self.configs_differ)

    def _offer_now(self) -> Offer:
        return offer_of(self._current.config, self._current.config.top.share_sources)

    async def _catch_up(self) -> None:
        with contextlib.suppress(NeedsOperator):
            if (newest := await self._lock.run(reloads.newest)) != self._seen:
                await _taken_up(self._current)
                self._seen, self._offer = newest, self._offer_now()


async def _taken_up(current: CurrentConfig) -> Reloaded | Refusal | None:
    """None if this process is not, or no longer, the one to answer."""
    try:
        return await current.take_up()
    except NeedsOperator:
        return None
    except ConfigError as error:
        mistakes = str(error)
    except Exception as error:
        log.error("cannot reload", cause=unexpected(error), fix=REPORT_BUG)
        mistakes = clauses([unexpected(error), REPORT_BUG])
    return Refusal(translated(mistakes, current.config.top.language))
