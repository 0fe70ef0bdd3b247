"""Overlay links that wait for the active relay or are in use, and requests to stop a meeting."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class StoredLink:
    base_url: str
    token: str = field(repr=False)
    is_sample: bool = False
    """Whether the link leads to the sample's stand-in service, which ends with its process."""


@dataclass(frozen=True, slots=True)
class AskedLink:
    link: StoredLink
    source: str
    title: str
    destinations: tuple[str, ...] | None
    """The chosen destinations; None goes by `match` and `hours`. A stored meeting gains none."""


class AskedStop(NamedTuple):
    session: int
    last_line: int
    """The number of the last line that was stored when the stop was asked for."""
    at: float
    """When the stop was asked for, on the clock of the machine that asked."""
