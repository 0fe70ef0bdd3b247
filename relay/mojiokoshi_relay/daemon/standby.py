"""Waits for the store, and meanwhile keeps up with the reloads of the active relays."""

import asyncio
import contextlib

from mojiokoshi_relay.actions import exclusions
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.daemon.offer import compare, offer_of
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.daemon.reload.requests import reload_and_answer
from mojiokoshi_relay.model.relays import Offer
from mojiokoshi_relay.store import lease, reloads
from mojiokoshi_relay.store.lock import StoreLock
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.errors import FixNeeded

_LOOK_SECONDS = 1


class Standby:
    """A waiting relay. It reads its file at each reload, so a takeover restores no old config."""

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
            # The wait is short, since nothing renews the lease yet.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._catch_up(), 2 * _LOOK_SECONDS)
            store.submit(lease.change_offer, store.relay, self._offer_now())
        # A relay that loses its lease may miss a reload before it notices.
        self._has_waited, self.configs_differ = True, False
        return store

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._lock.failure is None:
                self._has_waited = True
                await self._catch_up()
                with contextlib.suppress(FixNeeded):
                    active = (await self._lock.run(lease.offers)).values()
                    self.configs_differ = compare(self._offer, active, self.configs_differ)

    def _offer_now(self) -> Offer:
        return offer_of(self._current.config, self._current.config.top.share_sources)

    async def _catch_up(self) -> None:
        with contextlib.suppress(FixNeeded):
            if (newest := await self._lock.run(reloads.newest)) != self._seen:
                before = _excluded(self._current.config)
                await reload_and_answer(self._current)
                # Only a change is stored, or an older file would undo the active relay's removals.
                if _excluded(config := self._current.config) != before:
                    await self._lock.run(exclusions.note, config, None)
                self._seen, self._offer = newest, self._offer_now()


def _excluded(config: Config) -> dict[str, list[str]]:
    return {name: keys.exclude_speakers for name, keys in config.sources.items()}
