"""What is kept about each source and destination."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["source", "destination"]

REMOVED = "removed"
"""The state of a destination that has left the config. Its address still leads to its pauses."""
STOPPED = "stopped"
"""The state of a destination that the active relay leaves out, as `join --to` does."""


@dataclass
class HealthRecord:
    kind: Kind
    name: str
    since: float
    """When this source or destination first ran. Earlier sessions are never relayed late."""
    state: str = "starting"
    error: str = ""
    fix: str = ""
    """`error` and `fix` may each be a `Text`, and are still a `Text` when read from the store."""
    error_at: float | None = None
    skipped: str = "[]"
    """A source's live sessions that no destination wants, as JSON."""
    rejected: int = 0
    possible_duplicates: int = 0
    swept_at: float | None = None
    """The time of a source's last sweep. Every session that began earlier has been seen."""
    ahead: float | None = None
    """By how many seconds the service's clock was last ahead of this machine's."""
    address: str | None = None
    former_address: str | None = None
    """`address` is a destination's channel, and `former_address` is its previous channel."""
    channel: str | None = None
    """The adapter's last description of the channel. It may be a `Text`."""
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
