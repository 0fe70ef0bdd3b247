"""What is kept about each source and destination."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["source", "destination"]

REMOVED = "removed"
"""The state of a destination that has left the config. Its address still leads to its pauses."""
STOPPED = "stopped"
"""That of one which the active relay leaves out, as `join --to` does."""


@dataclass
class HealthRecord:
    kind: Kind
    name: str
    since: float
    """When it was first run. Sessions that began earlier are never relayed late."""
    state: str = "starting"
    error: str = ""
    fix: str = ""
    """Either may be a `Text`, and is one again when it is read from the store."""
    error_at: float | None = None
    skipped: str = "[]"
    """A source's live sessions that no destination wants, as JSON."""
    rejected: int = 0
    possible_duplicates: int = 0
    swept_at: float | None = None
    """Every session of a source that began before this has been seen."""
    ahead: float | None = None
    """By how many seconds the service's clock was last ahead of this machine's."""
    address: str | None = None
    former_address: str | None = None
    """A destination's channel, and the one that it had before."""
    channel: str | None = None
    """How its adapter last described the channel. It may be a `Text`."""
    choice: str | None = None
    """A digest of all that decides which meetings a destination gets."""
    extras: str | None = None
    """A destination's extras that do not work, as JSON: a cause and a fix for each."""


@dataclass
class DayUsage:
    source: str
    day: str
    held_seconds: float = 0
    connected_seconds: float = 0
