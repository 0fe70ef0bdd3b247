"""Keeps a store's exclusions in step with each relay's config, and reads them for people."""

import socket
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mojiokoshi_relay.config import LINK_SOURCE, Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.meeting.exclusions import Sources
from mojiokoshi_relay.meeting.speakers import SpeakerRules, entry_of, erased_entry
from mojiokoshi_relay.model.exclusions import Fact, Kind, Known, Listing, StoredSpeaker
from mojiokoshi_relay.model.transcript import Clock, key_of
from mojiokoshi_relay.store import exclusions, lease
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.util.lazy_log import log
from mojiokoshi_relay.util.waiting import revealed

_MEETINGS_AT_ONCE = 25


class Person(NamedTuple):
    speaker_id: str
    names: list[str]
    """The display names in this person's stored lines."""


class Entry(NamedTuple):
    name: str
    is_own: bool
    """Whether the entry is in this relay's config file."""
    people: list[Person]
    also_as: list[str]
    """The other entries that exclude one of the same people."""
    running_files: list[str]
    """The other config files that list the entry, and that a running relay uses."""
    idle_files: list[str]
    kept: list[int]
    """How many lines of these people each finished meeting still has, if it has any."""


class ExcludedSpeakers(NamedTuple):
    entries: list[Entry]
    guessed: list[Person]
    """The people whom an older store format excluded without noting by which name."""


def sources_of(config: Config) -> Sources:
    keys = config.sources or {LINK_SOURCE: SourceKeys()}
    return Sources(keys, {name: _key_digest(each) for name, each in keys.items()})


async def speakers_to_match(
    run: Callable[..., Awaitable[Any]], before: Config, config: Config
) -> list[StoredSpeaker] | None:
    """Gives the stored speakers, or None if `config` has no new names to look for among them.

    They are read a few meetings to a transaction, so that no live line waits for the whole store.
    """
    former, names = ({n: _names(x) for n, x in y.sources.items()} for y in (before, config))
    if all(each == former.get(source) or not each[0] for source, each in names.items()):
        return None
    keys, found = await run(exclusions.meetings_with_lines), []
    for start in range(0, len(keys), _MEETINGS_AT_ONCE):
        found += await run(exclusions.speakers_in, keys[start : start + _MEETINGS_AT_ONCE])
    return found


def note(
    db: Transaction,
    config: Config,
    relay: int | None,
    wall: Clock = time.time,
    speakers: Sequence[StoredSpeaker] | None = None,
) -> None:
    """Stores the exclusions of a config that has just been read.

    `relay` is the key of the lease that runs with that config.
    """
    lease.raise_signal(db)
    sources = sources_of(config)
    known = before = exclusions.known(db)
    # A SQLite store has one relay, whose file is all there is to know.
    if db.dialect.name != "sqlite":
        running = lease.offers(db).keys() - {relay}
        known = sources.listed(known, _file_of(config), config.read_at, relay, running)
    _settle(db, sources, before, known, wall, speakers)
    for source, keys in sources.keys.items():
        own = set(map(entry_of, keys.exclude_speakers))
        if files := {x.file for x in sources.listings(source, known) if x.entry not in own}:
            log.warning(
                "another config file excludes speakers that this one does not; they stay left out",
                source=source,
                files=sorted(files),
                fix="list them here too, or lift them in Settings > Speakers on the page",
            )


def lift_idle(db: Transaction, config: Config, source: str, name: str) -> None:
    """Removes `name` from the stored listings of config files that no running relay uses."""
    lease.raise_signal(db)
    sources, before, running = sources_of(config), exclusions.known(db), lease.offers(db)
    theirs = (each for each in sources.listings(source, before) if each.entry == entry_of(name))
    idle = {each for each in theirs if not _runs_elsewhere(each, config, running)}
    _settle(db, sources, before, before._replace(listings=before.listings - idle), time.time)


def lift_guess(
    db: Transaction, config: Config, source: str, speaker_id: str, wall: Clock = time.time
) -> None:
    lease.raise_signal(db)
    sources = sources_of(config)
    known = _settle(db, sources, before := exclusions.known(db), before, wall)
    now = _clocks(db, wall)(source)
    exclusions.replace(db, known, sources.without_guess(known, source, speaker_id, now))


def erasures(config: Config, speaker_keys: Collection[str]) -> list[Fact]:
    """Gives the facts that keep these speakers' earlier words out of meetings not stored yet."""
    return [
        Fact(source, key_digest, erased_entry(each), Kind.LIFTED)
        for source, key_digest in sources_of(config).key_digests.items()
        for each in speaker_keys
    ]


def note_erasures(db: Transaction, facts: Iterable[Fact], wall: Clock) -> None:
    """Stores the facts of an erasure, so that they cover what was said until now."""
    now = _clocks(db, wall)
    for fact in facts:
        exclusions.add(db, fact._replace(until=now(fact.source)))


def with_entries_of(config: Config, newer: Config) -> Config:
    """Gives `config` with the exclusions of a newer reading of its file added."""
    sources = dict(config.sources)
    for name, keys in newer.sources.items():
        if keys.exclude_speakers:
            # The source may have been renamed in the same edit, or be the file's first.
            for ours in [name] if name in config.sources else config.sources or [LINK_SOURCE]:
                own = sources.get(ours) or SourceKeys()
                both = {
                    "exclude_speakers": [*own.exclude_speakers, *keys.exclude_speakers],
                    "speaker_names": {**own.speaker_names, **keys.speaker_names},
                }
                sources[ours] = own.model_copy(update=both)
    return replace(config, sources=sources)


def rules_for(db: Transaction, config: Config, source: str) -> SpeakerRules:
    """Gives a source's speaker rules for stored meetings, even if no relay has loaded `config`."""
    sources, keys = sources_of(config), config.sources.get(source) or SourceKeys()
    known, rules = _settled(db, sources, exclusions.known(db)), SpeakerRules((), keys.speaker_names)
    rules.follow([sources.in_force(each, known) for each in sources.of_meetings(source)])
    return rules


def overview(db: Transaction, config: Config, source: str) -> ExcludedSpeakers:
    sources, running = sources_of(config), lease.offers(db)
    source = source or LINK_SOURCE
    known = _settled(db, sources, exclusions.known(db))
    in_force, listings = sources.in_force(source, known), sorted(sources.listings(source, known))
    own = {entry_of(name): name for name in sources.keys[source].exclude_speakers}
    names = own | {each.entry: each.name for each in listings if each.entry not in own}

    def person(speaker_id: str) -> Person:
        theirs = (each for each in exclusions.speakers(db) if each.speaker_id == speaker_id)
        ours = (each for each in theirs if source in sources.of_meetings(each.source))
        return Person(speaker_id, sorted({each.display_name for each in ours} - {""}))

    def stands_for(entry: int) -> set[int]:
        return {entry, *(entry_of(each) for matched, each in in_force.matched if matched == entry)}

    counts = exclusions.finished_lines(db) if names else []

    def kept(entry: int) -> list[int]:
        theirs, by_meeting = stands_for(entry), Counter[int]()
        for each in counts:
            known_as = entry_of(each.speaker_id or each.display_name)
            if known_as in theirs and source in sources.of_meetings(each.source):
                by_meeting[each.session] += each.lines
        return list(by_meeting.values())

    def shown(entry: int, name: str) -> Entry:
        files = [each for each in listings if each.entry == entry]
        busy = {each.file for each in files if _runs_elsewhere(each, config, running)}
        people = [person(each) for matched, each in sorted(in_force.matched) if matched == entry]
        idle = sorted({each.file for each in files} - busy)
        also_as = [names[x] for x in names if x != entry and stands_for(x) & stands_for(entry)]
        return Entry(name, entry in own, people, also_as, sorted(busy), idle, kept(entry))

    entries = [shown(*each) for each in names.items()]
    return ExcludedSpeakers(entries, list(map(person, sorted(in_force.guessed_ids))))


def _names(keys: SourceKeys) -> tuple[Collection[str], object]:
    return keys.exclude_speakers, keys.speaker_names


def _settle(
    db: Transaction,
    sources: Sources,
    before: Known,
    known: Known,
    wall: Clock,
    speakers: Sequence[StoredSpeaker] | None = None,
) -> Known:
    exclusions.replace(db, before, after := _settled(db, sources, known, wall, speakers))
    former = {each.source for each in exclusions.former_ids(db)}
    # The former ids of a removed source are kept until a config excludes anyone.
    excludes = any(each.exclude_speakers for each in sources.keys.values())
    if carried := former if excludes else former & sources.keys.keys():
        exclusions.drop_former_ids(db, carried)
    return after


def _settled(
    db: Transaction,
    sources: Sources,
    known: Known,
    wall: Clock = time.time,
    speakers: Sequence[StoredSpeaker] | None = None,
) -> Known:
    def stored() -> Sequence[StoredSpeaker]:
        return exclusions.speakers(db) if speakers is None else speakers

    return sources.settled(known, stored, exclusions.former_ids(db), _clocks(db, wall))


def _clocks(db: Transaction, wall: Clock) -> Callable[[str], float]:
    ahead, now = exclusions.clocks_ahead(db), wall()
    return lambda source: now + ahead.get(source, 0)


def _key_digest(keys: SourceKeys) -> str:
    return f"{key_of(*revealed([keys.api_key])):x}" if keys.api_key else ""


def _file_of(config: Config) -> str:
    return f"{socket.gethostname()}:{config.file}"


def _runs_elsewhere(listing: Listing, config: Config, running: Collection[int]) -> bool:
    return listing.relay in running and listing.file != _file_of(config)
