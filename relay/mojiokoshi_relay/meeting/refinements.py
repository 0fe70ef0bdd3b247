"""How long the service takes to refine a line. No I/O."""

from collections import deque

_SLOWEST_SECONDS = 30


class RefinementTimes:
    """How long a source's refinements have been seen to take."""

    def __init__(self) -> None:
        self._seen: deque[float] = deque(maxlen=100)

    def add(self, seconds: float) -> None:
        self._seen.append(min(seconds, _SLOWEST_SECONDS))

    def usual(self) -> float:
        return sorted(self._seen)[len(self._seen) * 9 // 10] if self._seen else 0

    def longest(self) -> float:
        """Gives the seconds after which a line that is still unrefined is taken to stay so."""
        return min(2 * max(self._seen, default=0), _SLOWEST_SECONDS)
