"""When an utterance was spoken, and whether that time is skipped or held. No I/O."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Protocol

from mojiokoshi_relay.meeting import held
from mojiokoshi_relay.model.transcript import Clock, Line, Pause, Session, StopScope, Utterance

# This pace is far slower than any speech, since a line that may overlap a pause is withheld.
_SLOWEST_SECONDS, _SLOWEST_SECONDS_A_CHARACTER = 30, 1
_UNDATED_SECONDS = 60
# The service tells its time in whole seconds.
_CLOCK_ERROR_SECONDS = 1


class Origin(Enum):
    LIVE = auto()
    SNAPSHOT = auto()
    EXPORT = auto()


class SourceTimes(Protocol):
    """The times in which a source's speech is withheld, held, or not even stored."""

    def of(self, scope: str, name: str) -> Sequence[Pause]: ...

    def limits(self) -> Sequence[Pause]: ...

    def skipped_until(self) -> float: ...

    def held_until(self, session: Session, *scopes: StopScope) -> float: ...

    def removed_destinations(self, session: Session) -> list[str]: ...


class Timing:
    """Dates the utterances of one session."""

    def __init__(
        self, session: Session, times: SourceTimes, clock: Clock, clock_lead: Callable[[], float]
    ) -> None:
        self.posts_unheard = False
        """Whether a person has just agreed to post what was said before the relay listened."""
        self._session, self._times = session, times
        self._clock, self._clock_lead = clock, clock_lead

    @property
    def skipped_until(self) -> float:
        """Gives the time before which speech that is not stored yet is never stored."""
        own = (gap.end or 0 for gap in self._session.gaps if gap.skipped)
        return max([self._times.skipped_until(), *own])

    @property
    def held_until(self) -> float:
        """Gives the time before which speech that is not stored yet waits for a person."""
        unheard = 0 if self.posts_unheard else self._times.held_until(self._session)
        return max(unheard, held.undecided_until(self._session)) if self._session.holds else unheard

    def anchor(self, utterance: Utterance) -> None:
        """Moves the session's start earlier if a relative time shows that it must have been."""
        if utterance.relative:
            latest = (utterance.first_seen_at or self._clock()) - utterance.started_at
            self._session.started_at = min(self._session.started_at, latest)

    def span(self, utterance: Utterance, origin: Origin) -> tuple[float, float]:
        """Gives the start and the end of an utterance, in Unix seconds."""
        now = self._clock()
        zero = self._session.started_at if utterance.relative else 0
        start = zero + utterance.started_at
        if origin is Origin.LIVE:
            return (utterance.first_seen_at or now) if utterance.relative else start, now
        end = self.end(utterance, _likely_end(utterance))
        return min(start, now) if utterance.relative else start, end

    def end(self, utterance: Utterance, ended_at: float) -> float:
        """Converts an end time from the utterance's own scale to Unix seconds."""
        zero = self._session.started_at if utterance.relative else 0
        # A pause begins on our reading of the service's clock, which may be the later one.
        return min(zero + ended_at + self._clock_lead(), self._clock())

    def has_ended(self, utterance: Utterance, ends: "LatestEnds", by: float) -> bool:
        """Tells whether an unheard utterance was surely over by the time `by`."""
        return self.end(utterance, ends.of(utterance)) < by - _CLOCK_ERROR_SECONDS

    def is_held(self, line: Line, is_relative: bool) -> bool:
        """Tells whether a new line was spoken in a time that nobody agreed to post."""
        # Counted from a start that we were not told, a line seems later than it was.
        gaps = self._session.gaps
        is_undated = is_relative and any(gap.start is None and gap.end is None for gap in gaps)
        return line.started_at - _UNDATED_SECONDS * is_undated < self.held_until

    def is_from_backup(self, line: Line) -> bool:
        return bool(self._session.holds) and self.predates_restore(line)

    def predates_restore(self, line: Line) -> bool:
        """Tells whether a line was heard before a restore.

        A held line that was posted after the restore is `late`, and is revised as any other.
        """
        return not line.late and line.heard_at < self._times.held_until(self._session, "restored")


def _likely_end(utterance: Utterance) -> float:
    """Gives the utterance's end or, lacking that, an estimate, on the scale of its `started_at`."""
    return utterance.ended_at or utterance.started_at + 2 + 0.3 * len(utterance.text)


class LatestEnds:
    """The latest at which each of some unheard utterances can have ended."""

    def __init__(self, unheard: Iterable[Utterance]) -> None:
        self._starts: dict[str, list[float]] = defaultdict(list)
        for utterance in sorted(unheard, key=lambda each: each.started_at):
            if utterance.speaker_id:
                self._starts[utterance.speaker_id].append(utterance.started_at)

    def of(self, utterance: Utterance) -> float:
        """Gives the latest end on the scale of `started_at`. One speaker's lines never overlap."""
        if utterance.ended_at:
            return utterance.ended_at
        start, starts = utterance.started_at, self._starts[utterance.speaker_id]
        slowest = start + _SLOWEST_SECONDS + _SLOWEST_SECONDS_A_CHARACTER * len(utterance.text)
        following = starts[bisect_right(starts, start) :][:1]
        return max(_likely_end(utterance), min([slowest, *following]))
