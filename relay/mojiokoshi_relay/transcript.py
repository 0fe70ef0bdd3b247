"""What was said: sessions, their lines, and the stretches of time that are missing or withheld."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

Clock = Callable[[], float]
"""Gives Unix seconds, as all times here are."""

STRUCK = 2**63 - 1
"""The revision of a line that must not be kept. None is higher, so it can never come back."""


class Line(NamedTuple):
    """The newest revision of an utterance. A removed one has no text."""

    number: int
    """The session's change number when the line was first stored."""
    change: int
    """The session's change number when it was last stored."""
    utterance_id: str
    revision: int
    refined: bool
    speaker_id: str
    display_name: str
    speaker: str
    """The display name, or what `speaker_names` made of it."""
    text: str
    position: float
    """Orders lines. It differs from `started_at` only when the service sends relative times."""
    started_at: float
    ended_at: float
    heard_at: float
    changed_at: float
    late: bool

    @property
    def order(self) -> tuple[float, str]:
        return self.position, self.utterance_id

    @property
    def struck(self) -> bool:
        return self.revision == STRUCK


@dataclass(slots=True)
class Gap:
    """A time during which we were not listening."""

    start: float | None
    """None if it runs from the session's start, and that is unknown."""
    end: float | None = None
    interrupted: bool = False
    """It outlasted the grace, so readers are told."""
    missing: bool = False
    """Speech may have been lost in it, and no export has filled it."""

    def overlaps(self, start: float, end: float) -> bool:
        return (self.start or 0) <= end and start <= (self.end or math.inf)


class Presence(StrEnum):
    """The values of `Session.state`, beside the reasons for which the service stops a socket."""

    WAITING = "waiting"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    DETACHED = "detached"
    LIMITED = "limited"
    ENDED = "ended"
    OVER = "over"
    """It has ended, at a time that we do not know."""
    VANISHED = "vanished"
    """Taken to have ended, since the service no longer lists it. It may yet come back."""


@dataclass(slots=True)
class Session:
    source: str
    session_id: str
    title: str
    started_at: float
    heard_at: float
    """When we last knew it to be going on."""
    ended_at: float | None = None
    closed: bool = False
    """It has ended and been reconciled: no line will change again."""
    late: bool = False
    """It began and ended unseen."""
    erased: bool = False
    state: str = Presence.WAITING
    held_seconds: float = 0
    connected_seconds: float = 0
    gaps: list[Gap] = field(default_factory=list)
    excluded_ids: list[str] = field(default_factory=list)
    """Speakers who were excluded by name, so that a change of name does not let them in."""
    key: int = 0

    def __post_init__(self) -> None:
        self.key = self.key or key_of(self.source, self.session_id)


@dataclass(frozen=True, slots=True)
class Pause:
    """Withheld time: a destination's pause, or a source's daily limit."""

    scope: Literal["destination", "source"]
    name: str
    start: float
    end: float | None = None
    until_resumed: bool = False
    ended_with: tuple[int, ...] = ()
    """The sessions whose end ended it. It covers all the rest of them, whenever that arrives."""

    def end_for(self, session: Session) -> float:
        return math.inf if self.end is None or session.key in self.ended_with else self.end

    def withholds(self, session: Session, line: Line) -> bool:
        # The service's clock may run ahead of ours, which gave `ended_at`.
        start = min(line.started_at, line.ended_at)
        return self.start <= line.ended_at and start < self.end_for(session)


def key_of(*names: object) -> int:
    """A stable 63-bit key, so that a row can be referred to before it is written."""
    digest = hashlib.sha256("\0".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
