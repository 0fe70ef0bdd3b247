"""When a line ended that the relay did not hear ending. Pure."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from mojiokoshi_relay.model.transcript import Utterance

# Far slower than anyone speaks, since a line that may overlap a pause must be withheld.
_SLOWEST_SECONDS, _SLOWEST_SECONDS_A_CHARACTER = 30, 1


def likely_end(utterance: Utterance) -> float:
    """On the scale of its `started_at`."""
    return utterance.ended_at or utterance.started_at + 2 + 0.3 * len(utterance.text)


class LatestEnds:
    """The latest at which each of some unheard utterances can have ended."""

    def __init__(self, unheard: Iterable[Utterance]) -> None:
        self._starts: dict[str, list[float]] = defaultdict(list)
        for utterance in sorted(unheard, key=lambda each: each.started_at):
            if utterance.speaker_id:
                self._starts[utterance.speaker_id].append(utterance.started_at)

    def of(self, utterance: Utterance) -> float:
        """On the scale of its `started_at`. A speaker ends one line before beginning the next."""
        if utterance.ended_at:
            return utterance.ended_at
        start, starts = utterance.started_at, self._starts[utterance.speaker_id]
        slowest = start + _SLOWEST_SECONDS + _SLOWEST_SECONDS_A_CHARACTER * len(utterance.text)
        following = starts[bisect_right(starts, start) :][:1]
        return max(likely_end(utterance), min([slowest, *following]))
