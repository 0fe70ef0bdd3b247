"""Overlay links on their way to the active relay and in its hands, and requests to stop."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class StoredLink:
    base_url: str
    token: str = field(repr=False)
    is_sample: bool = False
    """It leads to the stand-in, which is gone once its process is."""


@dataclass(frozen=True, slots=True)
class AskedLink:
    link: StoredLink
    source: str
    title: str
    destinations: tuple[str, ...] | None
    """None leaves it to `match` and `hours`. A meeting that is stored gains none by them."""


class AskedStop(NamedTuple):
    session: int
    last_line: int
    """The number of the last line that was stored when it was asked for."""
    at: float
    """On the clock of the machine that asked."""
