"""A relay's part in `share_sources`: takes the sources that fall to it, and hands over the rest."""

import asyncio
import contextlib
import math
from collections.abc import Collection

import structlog

from mojiokoshi_relay.daemon.offer import compare
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.daemon.sharing import division
from mojiokoshi_relay.model.relays import NOTHING
from mojiokoshi_relay.store import holdings, lease
from mojiokoshi_relay.store.holdings import Survey

log = structlog.get_logger()

_LOOK_SECONDS = 0.5
# No relay tells the others that a meeting has begun or ceased to tie two sources.
_SURVEY_SECONDS = 10


class Sharing:
    def __init__(self, relay: Relay, skipped_ago: float | None = None) -> None:
        """Makes `relay` a sharing relay that holds no source yet.

        With `skipped_ago`, what was not heard until that many seconds ago is never posted.
        """
        self._relay, self._store, self._key = relay, relay.store, relay.store.relay
        self._leaving: set[str] = set()
        self._versions: dict[int, int] = {}
        self._survey_at = -math.inf
        self._loop = asyncio.get_running_loop()
        self._skips_until = None if skipped_ago is None else self._loop.time() - skipped_ago
        relay.share, relay.shares = NOTHING, True

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            await self.look()

    async def look(self) -> None:
        async with self._relay.changing:
            versions = await self._store.run(lease.versions, self._key)
            if versions != self._versions or self._loop.time() > self._survey_at:
                survey = await self._store.run(holdings.survey)
                # Our offer is missing if the store kept us waiting so long that we seem gone.
                if self._key in survey.offers:
                    own, offers = survey.offers[self._key], survey.offers.values()
                    self._relay.configs_differ = compare(own, offers, self._relay.configs_differ)
                    if not self._versions and survey.holders:
                        # Others have been listening, so this is no start after a stop.
                        self._skips_until = None
                    is_settled = await self._settle(survey)
                    self._versions = versions
                    self._survey_at = self._loop.time() + _SURVEY_SECONDS * is_settled

    async def _settle(self, survey: Survey) -> bool:
        """Takes and hands over sources. Tells whether this relay now holds just what it should."""
        relay, groups = self._relay, division.divided(survey)
        wanted, held = division.to_run(self._key, groups, survey), relay.share.held
        # A source that has stopped sending is handed over, even if it is assigned to us again.
        self._leaving |= held - wanted
        going = await self._ready_to_go(groups)
        taken = (
            await self._store.run(holdings.take, self._key, new) if (new := wanted - held) else {}
        )
        share = division.share_of(self._key, {*held, *taken} - going, groups, survey)
        skipped_ago = None if self._skips_until is None else self._loop.time() - self._skips_until
        await relay.run_share(share, [name for name in taken if taken[name]], skipped_ago)
        if going:
            await self._store.run(holdings.hand_over, self._key, going)
            self._leaving -= going
            log.info("handed over", sources=sorted(going))
        if taken:
            log.info("took", sources=sorted(taken))
        relay.divide_budgets(len(survey.offers))
        return share.held == wanted and not self._leaving

    async def _ready_to_go(self, groups: Collection[division.Group]) -> set[str]:
        """Stops the leaving sources' sending, and gives the sources that can be handed over now.

        A group with a slow request keeps listening, and delays no other group.
        """
        units = [unit for name, unit in self._relay.units.items() if name in self._leaving]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                await asyncio.gather(*(unit.stop_sending() for unit in units))
        busy = {unit.name for unit in units if not unit.has_stopped_sending}
        return self._leaving.difference(busy, *(x.sources for x in groups if x.sources & busy))
