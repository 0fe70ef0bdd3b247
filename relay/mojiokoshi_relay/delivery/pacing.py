"""Rate budgets that are shared fairly and learn from refusals. Times are monotonic seconds."""

from collections.abc import Iterable

from mojiokoshi_relay.adapter import Channel, Limit, RateLimited
from mojiokoshi_relay.delivery.planner import Outlook

# Just under a measured rate, and well under one that was refused without being measured.
_MARGIN, _SLOWDOWN = 0.95, 0.85
# Each success raises a lowered rate by this times the successes since the last refusal, so the
# limit is tried again about once in a hundred requests, and a lifted one is soon left behind.
_RECOVERY = 2e-5
# A learned rate stays within this factor of the adapter's figure.
_RANGE = 20
_LONGEST_GUESS = 60


class Bucket:
    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self.rate = limit.per_second
        self.enforced = not limit.presumed
        self.claims: dict[object, float] = {}
        """Who is waiting for this bucket alone, and since when they have had something to send."""
        self.queued = 0
        self._full_at = self._closed_until = 0.0
        self._refusals = self._successes = 0

    def delay(self, now: float, who: object = None, since: float = 0) -> float:
        """Seconds until `who` may send: those who have waited longer go first."""
        if not self.enforced:
            return self._closed_until - now
        ahead = sum(other is not who and at < since for other, at in self.claims.items())
        spare = self.limit.burst - 1 - ahead
        return max(self._closed_until - now, max(0, self._full_at - now) - spare / self.rate)

    def pressure(self, now: float) -> tuple[float, float]:
        """0 until a fifth of the burst is spent and 1 when all is; and its fall per second."""
        spent = max(0, self._full_at - now) * self.rate / self.limit.burst
        return min(1, max(0, (spent - 0.2) / 0.8)), self.rate / self.limit.burst / 0.8

    def take(self, now: float) -> None:
        if self.enforced:
            self._full_at = max(self._full_at, now) + 1 / self.rate

    def succeeded(self, now: float) -> None:
        self._refusals = 0
        self._successes += 1
        if not self.enforced:
            return
        # The server may have counted the request as late as this.
        self._full_at = max(self._full_at, now + 1 / self.rate)
        most = self.limit.per_second * (_RANGE if self.limit.presumed else 1)
        self.rate = min(most, self.rate * (1 + _RECOVERY * self._successes))
        self.enforced = not (self.limit.presumed and self.rate == most)

    def refused(self, now: float, stated: float | None) -> None:
        if now < self._closed_until:
            # It was in flight beside the request that closed the bucket, and teaches nothing new.
            self._closed_until = max(self._closed_until, now + (stated or 0))
            return
        wait = sensible_wait(stated, self._refusals)
        self._learn(now + wait, wait)
        self._refusals += 1
        self._successes = 0
        self._closed_until = now + wait
        self._full_at = self._closed_until + (self.limit.burst - 1) / self.rate

    def _learn(self, opens_at: float, wait: float) -> None:
        figure = self.limit.per_second
        if not self.limit.presumed:
            rate = self.rate * _SLOWDOWN
        elif not self.enforced:
            # The wait is at most one interval, so the true rate is at most this.
            rate = min(max(figure, 1 / wait), figure * _RANGE / 2)
        else:
            # The bucket was empty at both refusals. Unless it can have filled in between, the
            # successes between them give its rate; else they give the least it can be.
            measured = self._successes / (opens_at - self._closed_until)
            exact = 0 < self._successes < self.limit.burst
            rate = measured * _MARGIN if exact else max(measured * _MARGIN, self.rate * _SLOWDOWN)
        self.rate = max(rate, figure / _RANGE)
        self.enforced = True


def sensible_wait(stated: float | None, refusals: int) -> float:
    """The stated wait, unless it is absent, or so short and so often repeated as to be a loop."""
    growth = 2.0 ** min(refusals, 10)
    if not stated:
        return min(_LONGEST_GUESS, 2 * growth)
    return max(stated, min(_LONGEST_GUESS, 0.05 * growth))


class Budgets:
    """All buckets, by name."""

    def __init__(self) -> None:
        self._buckets: dict[str, Bucket] = {}

    def named(self, limits: Iterable[Limit]) -> list[Bucket]:
        return [self._buckets.setdefault(limit.name, Bucket(limit)) for limit in limits]


class Pacer:
    """One destination's view of the buckets that it draws on. `posting` picks posts or edits."""

    def __init__(self, budgets: Budgets, channel: Channel, per_minute: float | None = None) -> None:
        posts, edits = budgets.named(channel.post_limits), budgets.named(channel.edit_limits)
        if per_minute is not None:
            posts = edits = [Bucket(Limit("requests_per_minute", per_minute / 60))]
        self._buckets = {True: posts, False: edits}
        self._slowest = min(edits, key=lambda bucket: bucket.rate, default=None)
        self._closed_until = {True: 0.0, False: 0.0}
        self._refusals = {True: 0, False: 0}
        self._claimed: list[Bucket] = []
        self._queued = 0
        self.shared = posts == edits

    def outlook(self, now: float, posts: int, edits: int) -> Outlook:
        """Also tells those who share our budget how many requests we have to make."""
        if (bucket := self._slowest) is None:
            return Outlook(self.shared)
        queued = edits + posts * self.shared
        bucket.queued += queued - self._queued
        self._queued = queued
        if not bucket.enforced:
            return Outlook(self.shared)
        return Outlook(self.shared, 1 / bucket.rate, *bucket.pressure(now), bucket.queued)

    def claim(self, posting: bool, now: float, since: float) -> float:
        """Seconds until the request may be made. If it must wait, it keeps its place in line."""
        wait, binding = self._closed_until[posting] - now, None
        for bucket in self._buckets[posting]:
            if (delay := bucket.delay(now, self, since)) > wait:
                wait, binding = delay, bucket
        # Only the bucket that holds us up is claimed, or the others would stand idle for us.
        if wait > 0 and binding:
            binding.claims[self] = min(since, binding.claims.get(self, since))
            self._claimed.append(binding)
        return wait

    def withdraw(self) -> None:
        while self._claimed:
            self._claimed.pop().claims.pop(self, None)

    def rest(self) -> None:
        """We will ask for nothing for a while, so nobody is to wait or slow down for us."""
        self.withdraw()
        self.outlook(0, 0, 0)

    def take(self, posting: bool, now: float) -> None:
        for bucket in self._buckets[posting]:
            bucket.take(now)

    def succeeded(self, posting: bool, now: float, wait: float) -> None:
        self._refusals[posting] = 0
        for bucket in self._buckets[posting]:
            bucket.succeeded(now)
        if wait:
            self._close(now + wait, True, False)

    def refused(self, posting: bool, now: float, refusal: RateLimited) -> None:
        for bucket in self._buckets[posting]:
            if bucket.limit.name == refusal.limit:
                bucket.refused(now, refusal.seconds)
                return
        until = now + sensible_wait(refusal.seconds, self._refusals[posting])
        self._refusals[posting] += 1
        # A named limit that is none of ours was replaced by `requests_per_minute`.
        self._close(until, *((True, False) if refusal.limit else (posting,)))

    def _close(self, until: float, *kinds: bool) -> None:
        for posting in kinds:
            self._closed_until[posting] = max(self._closed_until[posting], until)
