"""Whose turn it is: picks one destination's next request from what its feeds' plans offer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from mojiokoshi_relay.delivery import planner
from mojiokoshi_relay.delivery.feed import Feed
from mojiokoshi_relay.delivery.pacing import Pacer
from mojiokoshi_relay.delivery.planner import SOON, FeedView, Step
from mojiokoshi_relay.model.messages import Request


@dataclass(slots=True)
class Wait:
    """No request can be made now."""

    seconds: float = math.inf
    denied: set[bool] = field(default_factory=set)
    """Which of posts (True) and edits (False) are due, but beyond the budget."""

    @property
    def blocked(self) -> bool:
        """The budget allows no request at all, so new speech cannot bring one forward."""
        return len(self.denied) == 2


class Scheduler:
    """`now` is in Unix seconds, as plans are; `tick` is monotonic, as budgets are."""

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._served_at = {True: 0.0, False: 0.0}
        """By `Step.revises`: when we last took a turn that may have left a backlog."""
        self._spare_last = False

    def choose(self, feeds: Iterable[Feed], now: float, tick: float) -> tuple[Feed, Request] | Wait:
        pacer, wait = self._pacer, Wait()
        if not (feeds := [feed for feed in feeds if feed.has_work and _is_free(feed, wait, tick)]):
            pacer.rest()
            return wait
        posts = edits = 0
        for feed in feeds:
            posts += bool(feed.backlog.waiting)
            edits += len(feed.backlog.urgent_edits()) if feed.backlog.stale else 0
        budget = pacer.budget(tick, posts, edits)
        if self._spare_last:
            # Speech is not gathered because of what a spare edit took.
            budget = budget._replace(pressure=0)
        pacer.withdraw()
        offers = []
        for feed in feeds:
            steps = planner.steps(feed.backlog, view := feed.view(budget, tick), budget, now)
            if (seconds := feed.file_retry.at - tick) >= SOON and any(x.attaches for x in steps):
                wait.seconds = min(wait.seconds, seconds)
                steps = [step for step in steps if not step.attaches]
            if ready := self._ready(steps, wait, now, tick):
                # A file that has failed goes behind all speech.
                last = ready[0].is_spare or (ready[0].attaches and feed.file_retry.failures)
                since = math.inf if last else max(ready[0].since, feed.served_at)
                offers.append((since, feed, view, ready))
        for _, feed, view, ready in sorted(offers, key=lambda offer: offer[0]):
            for step in ready:
                if request := feed.request(step, view):
                    pacer.withdraw()
                    self._count(feed, view, step, request, now)
                    return feed, request
        return wait

    def _ready(self, steps: list[Step], wait: Wait, now: float, tick: float) -> list[Step]:
        """Those that are due and within the budget. The others are noted in `wait`."""
        ready = []
        for step in steps:
            posting, seconds = step.message is None, step.due_at - now
            if due := seconds < SOON:
                # An old backlog takes its turn with the others, and not every turn.
                since = max(step.since, self._served_at[step.revises])
                seconds = self._pacer.claim(posting, tick, since)
            if seconds < SOON:
                ready.append(step)
                continue
            wait.seconds = min(wait.seconds, seconds)
            if due:
                wait.denied.add(posting)
                if self._pacer.delays_both(posting, tick):
                    wait.denied.add(not posting)
                    break
        return ready

    def _count(self, feed: Feed, view: FeedView, step: Step, request: Request, now: float) -> None:
        self._spare_last = step.is_spare
        if step.is_spare:
            return
        # One revision does not send a meeting's speech to the back of the line.
        if view.revised_last or not step.revises:
            feed.served_at = now
        # Speech that leaves none behind costs no turn, so the oldest line goes first.
        last = step.lines[-1].line.number if step.lines else None
        if not any(part.line == last for part in request.body.parts):
            self._served_at[step.revises] = now


def _is_free(feed: Feed, wait: Wait, tick: float) -> bool:
    if (seconds := feed.retry.at - tick) >= SOON:
        wait.seconds = min(wait.seconds, seconds)
    return seconds < SOON and not feed.backlog.pending
