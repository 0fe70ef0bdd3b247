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
    """One request's changes, with how far they have been delivered."""

    label: str
    """The change's name on the page. It holds no speech or speaker, which may be erased next."""
    sessions: set[int]
    is_general: bool
    """Whether the change was asked for outside a meeting's screen, and so is shown on Home."""
    report: ChangeReport
    task: asyncio.Task[None] = field(init=False)


class ChangeTracker:
    def __init__(self, current: CurrentConfig, store: SideConnection, spawn: Spawn) -> None:
        self._current, self._store, self._spawn = current, store, spawn
        self._tracked: list[Tracked] = []

    async def ask(
        self, label: str, plans: Sequence[changes.Plan], is_general: bool = False
    ) -> None:
        """Stores the planned changes and follows them. Returns once they are safe in the store."""
        self.follow(label, await self._store.run(changes.ask, plans), is_general)

    async def recall(self, session: Session) -> None:
        """Follows a meeting's undelivered changes, made by a command or before a restart."""
        # No change has key 0. It stands for all of the meeting's, which are shown in order.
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
        """Gives the tracked changes of one meeting, newest first."""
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
    """Tells whether a destination is parked or stopped. The page waits; a command gives up."""
    outcomes = {outcome for each in report.destinations.values() for outcome in each.outcomes}
    return not outcomes.isdisjoint(("parked", "stopped"))
