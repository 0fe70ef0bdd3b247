"""What a store knows of excluded speakers, beyond any one config file.

An entry is one name or id of `exclude_speakers`. It is kept as a digest, since the name of an
excluded person is not to be stored.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    IN_FORCE = "in force"
    """The entry applies, and the stored meetings have been searched for its people."""
    MATCHED = "matched"
    """A speaker was seen with the entry as their name or id."""
    GUESSED = "guessed"
    """An older format excluded a speaker without noting why, and it may have been this entry."""
    LIFTED = "lifted"
    """The entry applied until `until`, or its speaker was erased from every meeting then."""


class Fact(NamedTuple):
    source: str
    key_digest: str
    """A digest of the source's API key, which identifies the source after a rename."""
    entry: int
    kind: Kind
    speaker_id: str = ""
    names_digest: int = 0
    """A digest of the `speaker_names` with which the stored meetings were searched."""
    until: float = 0
    """The time at which a `LIFTED` entry stopped applying, on the service's clock."""


class Listing(NamedTuple):
    """An entry of one relay's config file. Only a store that several relays can use has any."""

    source: str
    key_digest: str
    entry: int
    name: str
    """The entry as it is written, so that another relay's page can show it."""
    file: str
    """The config file, named together with its machine."""
    read_at: float
    """When the file was read, on that machine's clock."""
    relay: int | None
    """The lease key of the relay that ran with the file. A standby has none."""


class Known(NamedTuple):
    facts: frozenset[Fact] = frozenset()
    listings: frozenset[Listing] = frozenset()


class InForce(NamedTuple):
    """The exclusions of one source."""

    entries: frozenset[int]
    matched: frozenset[tuple[int, str]]
    """Each entry, with the id of each speaker who was seen under it."""
    guessed_ids: frozenset[str]
    lifted: Mapping[int, float]
    """The time until which each lifted entry applied, by entry."""


class StoredSpeaker(NamedTuple):
    source: str
    speaker_id: str
    display_name: str
    last_at: float
    """The start of the last meeting that has a line of theirs under this name."""


class LineCount(NamedTuple):
    """How many lines one meeting has of a speaker under one name."""

    source: str
    session: int
    speaker_id: str
    display_name: str
    lines: int


class FormerId(NamedTuple):
    """A speaker id that formats 0001 and 0002 excluded from a single meeting."""

    source: str
    speaker_id: str
    at: float
    """The start of that meeting."""
