"""Rate budgets that are shared fairly and learn from refusals. Times are monotonic seconds."""

import math
from dataclasses import replace

from mojiokoshi_relay.adapter import Channel, Limit, RateLimited, Receipt
from mojiokoshi_relay.delivery.planner import SOON, BudgetState

# A new rate is just under a measured rate, or well under a refused rate that was not measured.
_MARGIN, _SLOWDOWN = 0.95, 0.85
# Each success raises a lowered rate by this times the successes since the last refusal, so the
# limit is tried again about once in 150 requests.
_RECOVERY = 1e-5
# A presumed limit that was met only once, and not just as presumed, may have been a stray 429. Any
# limit that is not met in this many requests may have been lifted. Each success then raises the
# rate by this share. Doubting sooner costs the readers of a real Synapse seconds of lag.
_FORGOTTEN_AFTER, _DOUBT = 250, 0.5
# A learned rate stays within this factor of the adapter's figure.
_RANGE = 20
_LONGEST_GUESS = 60
# How near, in requests, a wait must end to when the presumed limit would have ended it.
_EARLY, _LATE = 0.05, 0.25
# With this many seconds of requests queued, lines wait for their refinement.
_BEHIND_SECONDS, _BEHIND_SECONDS_SHARED = 15, 25
# That wait wears off over this time. Ended at once, it would release a flood of lines to revise.
_CALMING_SECONDS = 120
# How long a 429 may take to arrive: Synapse holds it back for half a second.
_REFUSAL_SECONDS = 1
# While speech uses a budget up, the work that gives way to it gets one request in this many.
_SHARE = 3


class Bucket:
    """The token bucket of one `Limit`, shared by all destinations that name it."""

    def __init__(self, limit: Limit) -> None:
        self.limit = self._whole = limit
        self.rate = limit.per_second
        self.burst = limit.burst
        self.enforced = not limit.presumed
        self.claims: dict[object, float] = {}
        """The pacers that wait for this bucket alone, and since when each has had a request."""
        self.queued = 0
        self.live: dict[object, float] = {}
        """The pacers with a live meeting, and since when the oldest line of each has waited."""
        self._passed = -math.inf, -math.inf
        """The time when a request that gives way last went: monotonic, and as a `since`."""
        self._chosen_at = -math.inf
        self._full_at = self._closed_until = 0.0
        self._refusals = self._successes = 0
        self._calm_at = 0.0
        self._ever_refused, self._doubted_after = False, _FORGOTTEN_AFTER
        self._first_over: tuple[object, float] | None = None
        """The pacer that first went beyond a presumed limit, and by when it will have an answer."""

    def divide(self, relays: int) -> None:
        """Leaves this relay its part, if the limit is one that relays divide."""
        if (whole := self._whole).divided:
            part = replace(
                whole, per_second=whole.per_second / relays, burst=max(1, whole.burst // relays)
            )
            self.rate *= part.per_second / self.limit.per_second
            self.limit, self.burst = part, part.burst

    def delay(self, now: float, who: object = None, since: float = 0) -> float:
        """Gives the seconds until `who` may send. Pacers that have waited longer go first."""
        if not self.enforced:
            # The others wait for that one answer, or they might all be refused together.
            return (
                self._first_over[1] - now
                if self._first_over and self._first_over[0] is not who
                else 0
            )
        ahead = sum(other is not who and at < since for other, at in self.claims.items())
        spare = self.burst - 1 - ahead
        return max(self._closed_until - now, max(0, self._full_at - now) - spare / self.rate)

    def pressure(self, now: float) -> tuple[float, float]:
        """Gives the pressure on the bucket, and its fall per second.

        The pressure is 0 until a fifth of the burst is spent, and 1 when all of it is.
        """
        share = self._spent(now) / self.burst if self._may_bind else 0
        return min(1, max(0, (share - 0.2) / 0.8)), self.rate / self.burst / 0.8

    def seconds_to_spare(self, now: float) -> float:
        """Gives the seconds until a request would leave live speech all the budget it needs."""
        if not (self.live and self._may_bind):
            return 0
        pressure, relief = self.pressure(now)
        # The request may not have been taken yet, and others must not all go beside it.
        untaken = self._chosen_at + 1 / self.rate - now
        return max(pressure / relief, untaken)

    def seconds_to_share(self, now: float) -> float:
        """Gives the seconds until a request may go ahead of speech. No line is passed twice."""
        tick, since = self._passed
        if min(self.live.values(), default=math.inf) <= since:
            # A shorter wait would count as none, however fast the budget is.
            return max(1 / self.rate, 2 * SOON)
        return max(0, tick + _SHARE / self.rate - now)

    def pass_speech(self, now: float, since: float, is_spare: bool) -> None:
        """Notes that a request which gives way to speech was chosen.

        A spare edit does not put off the next share, which would otherwise never come.
        """
        self._chosen_at = now
        self._passed = self._passed[0] if is_spare else now, since

    def behind(self, now: float, seconds: float) -> float:
        """Gives 1 while over `seconds` of requests are queued, and then falls slowly to 0."""
        if self.queued > max(1, seconds * self.rate):
            self._calm_at = now + _CALMING_SECONDS
        return max(0, self._calm_at - now) / _CALMING_SECONDS

    def take(self, now: float, who: object = None) -> None:
        self._chosen_at = -math.inf
        self._full_at = max(self._full_at, now) + 1 / self.rate
        if not (self.enforced or self._first_over) and self._spent(now) > self.burst:
            self._first_over = who, now + _REFUSAL_SECONDS

    def succeeded(self, now: float) -> None:
        self._refusals = 0
        self._successes += 1
        if not self.enforced:
            return
        # The server may have counted the request as late as now.
        spent = max(1, self._spent(now))
        most = self.limit.per_second * (_RANGE if self.limit.presumed else 1)
        doubted = self._successes > self._doubted_after
        growth = _DOUBT if doubted else _RECOVERY * self._successes
        self.rate = min(most, self.rate * (1 + growth))
        if self.limit.presumed and self.rate == most:
            self.enforced, self.rate = False, self.limit.per_second
        self._full_at = now + spent / self.rate

    def refused(self, now: float, stated: float | None) -> None:
        if now < self._closed_until:
            # The request was in flight when another closed the bucket, and teaches nothing new.
            self._closed_until = max(self._closed_until, now + (stated or 0))
            return
        wait = sensible_wait(stated, self._refusals)
        self._learn(now + wait, wait)
        self._refusals += 1
        self._ever_refused, self._successes = True, 0
        self._closed_until = now + wait
        self._full_at = self._closed_until + (self.burst - 1) / self.rate

    def ran_out(self, now: float, stated: float | None) -> None:
        """Notes a refusal in a call of several requests, which says nothing of the rate."""
        self.enforced, self._successes = True, 0
        self._closed_until = max(self._closed_until, now + sensible_wait(stated, 0))
        self._full_at = self._closed_until + (self.burst - 1) / self.rate

    @property
    def _may_bind(self) -> bool:
        return self.enforced or not self._first_over

    def _spent(self, now: float) -> float:
        return max(0, self._full_at - now) * self.rate

    def _is_as_presumed(self, opens_at: float) -> bool:
        return not self._ever_refused and -_EARLY < self.burst - self._spent(opens_at) < _LATE

    def _learn(self, opens_at: float, wait: float) -> None:
        figure, rate = self.limit.per_second, self.rate * _SLOWDOWN
        if self.limit.presumed and self._is_as_presumed(opens_at):
            rate = figure
        elif self.limit.presumed:
            again = self._ever_refused and self._successes <= _FORGOTTEN_AFTER
            self._doubted_after = _FORGOTTEN_AFTER if again else 0
            if not self.enforced:
                self.burst = min(self.limit.burst, max(2, round(self._spent(opens_at))))
                # The wait is at most one interval, so the true rate is at most this.
                rate = min(max(figure, 1 / wait), figure * _RANGE / 2)
            # The bucket was empty at both refusals. Unless it can have filled in between, the
            # successes between them give its rate; else they give the least it can be.
            measured = _MARGIN * self._successes / (opens_at - self._closed_until) if again else 0
            rate = measured if measured and self._successes < self.burst else max(measured, rate)
        self.rate = max(rate, figure / _RANGE)
        self.enforced = True


def sensible_wait(stated: float | None, refusals: int) -> float:
    """Gives the stated wait, or a backoff if it is absent or so short and repeated as to loop."""
    growth = 2.0 ** min(refusals, 10)
    if not stated:
        return min(_LONGEST_GUESS, 2 * growth)
    return max(stated, min(_LONGEST_GUESS, 0.05 * growth))


class Pacer:
    """One destination's view of the buckets that it draws on. `posting` picks posts or edits."""

    def __init__(
        self, buckets: dict[str, Bucket], channel: Channel, per_minute: float | None = None
    ) -> None:
        """Finds or adds the channel's buckets in `buckets`, which all destinations share."""
        posts, edits = (
            [buckets.setdefault(limit.name, Bucket(limit)) for limit in limits]
            for limits in (channel.post_limits, channel.edit_limits)
        )
        if per_minute is not None:
            posts = edits = [Bucket(Limit("requests_per_minute", per_minute / 60))]
        self._buckets = {True: posts, False: edits}
        self._slowest = min(edits, key=lambda bucket: bucket.rate, default=None)
        self._closed_until = {True: 0.0, False: 0.0}
        self._refusals = {True: 0, False: 0}
        self._claimed: list[Bucket] = []
        self._queued = 0
        self.shared = posts == edits

    def budget(self, now: float, posts: int, edits: int) -> BudgetState:
        """Gives the budget's state, and tells the pacers that share it how long our queue is."""
        if (bucket := self._slowest) is None:
            return BudgetState(self.shared)
        self._report(edits + posts * self.shared)
        if not bucket.enforced:
            # Nothing is held back, but the limit may yet prove real, so messages are kept few.
            return BudgetState(self.shared, 0, *bucket.pressure(now))
        behind = bucket.behind(now, _BEHIND_SECONDS_SHARED if self.shared else _BEHIND_SECONDS)
        pressure, relief = bucket.pressure(now)
        return BudgetState(
            self.shared, 1 / bucket.rate, pressure, relief, bucket.queued, behind, pressure / relief
        )

    def claim(self, posting: bool, now: float, since: float) -> float:
        """Gives the seconds until a request may be made. A waiting request keeps its place."""
        wait, binding = self._closed_until[posting] - now, None
        for bucket in self._buckets[posting]:
            if (delay := bucket.delay(now, self, since)) > wait:
                wait, binding = delay, bucket
        # Only the bucket that holds us up is claimed, or the others would stand idle for us.
        if wait > 0 and binding:
            binding.claims[self] = min(since, binding.claims.get(self, since))
            self._claimed.append(binding)
        return wait

    def note_live(self, waiting_since: float | None) -> None:
        """Tells the buckets since when our oldest line has waited. None means no live meeting."""
        for bucket in (*self._buckets[True], *self._buckets[False]):
            if waiting_since is None:
                bucket.live.pop(self, None)
            else:
                bucket.live[self] = waiting_since

    def wait_behind_speech(self, posting: bool, now: float, has_share: bool) -> tuple[float, bool]:
        """Gives the wait for a request that gives way to speech, and whether it takes its share."""
        buckets = [bucket for bucket in self._buckets[posting] if bucket.live]
        spare = [bucket.seconds_to_spare(now) for bucket in buckets]
        if not (has_share and buckets):
            return max(spare, default=0), False
        shares = [bucket.seconds_to_share(now) for bucket in buckets]
        seconds = max(map(min, spare, shares))
        return seconds, max(shares) < SOON or max(spare) >= SOON

    def pass_speech(self, posting: bool, now: float, since: float, is_spare: bool) -> None:
        for bucket in self._buckets[posting]:
            bucket.pass_speech(now, since, is_spare)

    def delays_both(self, posting: bool, now: float) -> bool:
        """Tells whether a waiting request is held up by a budget that posts and edits both need."""
        closed = self._closed_until
        return self.shared and closed[posting] <= max(now, closed[not posting])

    def withdraw(self) -> None:
        while self._claimed:
            self._claimed.pop().claims.pop(self, None)

    def rest(self) -> None:
        """Withdraws our claims and queued requests, so that nobody waits or slows down for us."""
        self.withdraw()
        self._report(0)

    def take(self, posting: bool, now: float) -> None:
        for bucket in self._buckets[posting]:
            bucket.take(now, self)

    def succeeded(self, posting: bool, now: float, receipt: Receipt) -> None:
        self._refusals[posting] = 0
        for bucket in self._buckets[posting]:
            bucket.succeeded(now)
            for _ in range(1, min(receipt.requests, bucket.burst)):
                bucket.take(now, self)
                bucket.succeeded(now)
        if receipt.wait:
            self._close(now + receipt.wait, True, False)

    def refused(self, posting: bool, now: float, refusal: RateLimited, of_several: bool) -> None:
        for bucket in self._buckets[posting]:
            if bucket.limit.name == refusal.limit:
                (bucket.ran_out if of_several else bucket.refused)(now, refusal.seconds)
                return
        until = now + sensible_wait(refusal.seconds, self._refusals[posting])
        self._refusals[posting] += 1
        # A named limit that is none of ours was replaced by `requests_per_minute`.
        self._close(until, *((True, False) if refusal.limit else (posting,)))

    def _report(self, queued: int) -> None:
        if self._slowest:
            self._slowest.queued += queued - self._queued
            self._queued = queued

    def _close(self, until: float, *kinds: bool) -> None:
        for posting in kinds:
            self._closed_until[posting] = max(self._closed_until[posting], until)
