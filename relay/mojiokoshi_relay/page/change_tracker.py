"""Follows the changes that were asked for on the page, until every destination has them."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mojiokoshi_relay.actions import changes
from mojiokoshi_relay.actions.change_progress import (
    WAIT_SECONDS,
    ChangeReport,
    JournalCleaner,
    progress,
)
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.translation import Text
from mojiokoshi_relay.util.waiting import Spawn

_MOST_KEPT = 100
_LOOK_SECONDS, _LATER_LOOK_SECONDS = 0.3, 5


@dataclass
class Tracked:
    label: str
    """It holds no speech and no name, since either may be erased next."""
    sessions: set[int]
    is_general: bool
    """It was not asked for on one meeting's screen."""
    report: ChangeReport
    task: asyncio.Task[None] = field(init=False)


class ChangeTracker:
    def __init__(self, current: CurrentConfig, store: SideConnection, spawn: Spawn) -> None:
        self._current, self._store, self._spawn = current, store, spawn
        self._tracked: list[Tracked] = []

    async def ask(
        self, label: str, plans: Sequence[changes.Plan], is_general: bool = False
    ) -> None:
        """Returns once they are safe in the store."""
        self.follow(label, await self._store.run(changes.ask, plans), is_general)

    async def recall(self, session: Session) -> None:
        """Follows what is still owed of changes made by a command, or before a restart."""
        # No change has this key, and all of a meeting's are shown in order.
        asked = {0: Change(session.key, "correct")}
        if session.last_correction and not self.of(session.key):
            with contextlib.suppress(FixNeeded):
                report = await self._store.run(progress, self._current.config, asked)
                if (report.waits or _is_held_up(report)) and not self.of(session.key):
                    self.follow(Text("Earlier changes"), asked)

    def follow(self, label: str, asked: Mapping[int, Change], is_general: bool = False) -> None:
        sessions = {each.session for each in asked.values()}
        tracked = Tracked(label, sessions, is_general, ChangeReport({}, "waiting"))
        tracked.task = self._spawn(self._follow(tracked, asked))
        self._tracked.append(tracked)
        if len(self._tracked) > _MOST_KEPT:
            self._tracked.pop(0).task.cancel()

    def of(self, session: int) -> list[Tracked]:
        """Newest first."""
        return [each for each in reversed(self._tracked) if session in each.sessions]

    def general(self) -> list[Tracked]:
        return [each for each in reversed(self._tracked) if each.is_general]

    async def _follow(self, tracked: Tracked, asked: Mapping[int, Change]) -> None:
        now = asyncio.get_running_loop().time
        soon, cleaner = now() + WAIT_SECONDS, JournalCleaner(self._store, asked)
        while True:
            await asyncio.sleep(_LOOK_SECONDS if now() < soon else _LATER_LOOK_SECONDS)
            with contextlib.suppress(FixNeeded):
                report = await self._store.run(progress, self._current.config, asked)
                is_last = not (report.waits or _is_held_up(report))
                tracked.report = await cleaner.checked(report, is_last)
                if is_last:
                    return


def _is_held_up(report: ChangeReport) -> bool:
    """A command gives up on these, but the page is still there when they are mended."""
    outcomes = {outcome for each in report.destinations.values() for outcome in each.outcomes}
    return not outcomes.isdisjoint(("parked", "stopped"))
