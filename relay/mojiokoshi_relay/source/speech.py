"""What the service tells us, in one form, whichever form it arrived in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


# Not frozen, which would make each one several times as costly to build.
@dataclass(slots=True)
class Speech:
    """One final or refined revision of an utterance. Its strings are valid, but untrusted."""

    utterance_id: str | None
    """None only in an export."""
    revision: int | None
    """None only in an export."""
    refined: bool
    speaker_id: str
    """Empty if unknown."""
    speaker: str
    """The display name; empty if unknown."""
    text: str
    started_at: float
    """Unix seconds or, if `relative`, seconds since the session began."""
    ended_at: float | None = None
    """On the same scale, if the service gave it."""
    relative: bool = False
    first_seen_at: float | None = None
    """Unix seconds at which its first partial reached us, if one did."""


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """An entry of the session list."""

    session_id: str
    active: bool
    started_at: float | None
    ended_at: float | None
    title: str
    """Empty if it has none."""
    fields: Mapping[str, Any]
    """The entry as it arrived, for `match`."""
