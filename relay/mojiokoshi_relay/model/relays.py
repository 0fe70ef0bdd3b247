"""The relays on one store, and which sources each of them is responsible for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class OfferedSource(NamedTuple):
    destinations: Sequence[str]
    key_digest: str = ""
    """A digest of the source's API key, which identifies the source after a rename."""


@dataclass(frozen=True)
class Offer:
    """What a relay tells the others of itself."""

    name: str = ""
    """The relay's machine and process, for people to read."""
    config_digest: str = ""
    shares: bool = False
    """Whether the relay shares sources. If not, it holds every source, and no other relay runs."""
    sources: Mapping[str, OfferedSource] = field(default_factory=dict)
    """The sources in the relay's config, if it shares."""


@dataclass(frozen=True)
class Share:
    """The sources whose meetings a relay may touch. By default, all."""

    held: frozenset[str] = frozenset()
    others: frozenset[str] = frozenset()
    """The sources that another relay holds, or may take."""
    owns_unclaimed: bool = True
    """Whether this relay owns the sources in neither set, such as one that has left the config."""
    other_destinations: frozenset[str] = frozenset()
    """The destinations that another relay runs, though our config lacks them."""

    def owns(self, source: str) -> bool:
        return source in self.held or (self.owns_unclaimed and source not in self.others)


EVERYTHING = Share()
NOTHING = Share(owns_unclaimed=False)
