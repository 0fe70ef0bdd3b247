"""Chooses which of a destination's meetings its worker works on. No I/O, no clock.

An erasure can open a thousand ended meetings again. They take turns, a few at a time, so that
what a request costs does not grow with them.
"""

import math
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_AT_ONCE = 4
# An ended meeting that is long, or stuck, makes room after this time.
_TURN_SECONDS = 15


class Turns(Generic[T]):
    def __init__(self) -> None:
        self._live: dict[T, None] = {}
        """The meetings that were live when added. They stay until they are finished."""
        self._ended: dict[T, None] = {}
        self._queue: dict[T, None] = {}
        self._turned_at = 0.0

    @property
    def current(self) -> list[T]:
        return [*self._live, *self._ended]

    @property
    def next_at(self) -> float:
        """Gives the time when `advance` will admit another meeting."""
        if not self._queue:
            return math.inf
        return self._turned_at + _TURN_SECONDS if len(self._ended) >= _AT_ONCE else -math.inf

    def add(self, meeting: T, has_ended: bool) -> None:
        if not has_ended:
            self.remove(meeting)
            self._live[meeting] = None
        elif meeting not in self._live and meeting not in self._ended:
            self._queue[meeting] = None

    def remove(self, meeting: T) -> None:
        for each in (self._live, self._ended, self._queue):
            each.pop(meeting, None)

    def advance(self, now: float) -> None:
        """Admits at most one meeting, since each takes several reads of the store."""
        if now < self.next_at:
            return
        if len(self._ended) >= _AT_ONCE:
            _move_first(self._ended, self._queue)
        _move_first(self._queue, self._ended)
        self._turned_at = now


def _move_first(source: dict[T, None], target: dict[T, None]) -> None:
    first = next(iter(source))
    target[first] = source.pop(first)
