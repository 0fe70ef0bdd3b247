"""The relays on one store, and what each of them answers for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class OfferedSource(NamedTuple):
    destinations: Sequence[str]
    key_digest: str = ""
    """Of its API key, by which it is known under another name."""


@dataclass(frozen=True)
class Offer:
    """What a relay tells the others of itself."""

    name: str = ""
    """For people: its machine and its process."""
    config_digest: str = ""
    shares: bool = False
    """If not, it holds every source, and no other relay runs."""
    sources: Mapping[str, OfferedSource] = field(default_factory=dict)
    """Those in its config, if it shares."""


@dataclass(frozen=True)
class Share:
    """The sources whose meetings a relay may touch. By default, all."""

    held: frozenset[str] = frozenset()
    others: frozenset[str] = frozenset()
    """Those that another relay holds, or may take."""
    owns_unclaimed: bool = True
    """It answers for every source that is in neither set, such as one that has left the config."""
    other_destinations: frozenset[str] = frozenset()
    """Those that another relay runs, though our config lacks them."""

    def owns(self, source: str) -> bool:
        return source in self.held or (self.owns_unclaimed and source not in self.others)


EVERYTHING = Share()
NOTHING = Share(owns_unclaimed=False)
