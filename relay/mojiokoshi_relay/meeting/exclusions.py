"""Decides which exclusions hold for each source, from a config and from what the store knows.

An entry holds while any relay's file lists it, and so does each id that it was matched to. A file
that has never listed an entry says nothing of it, since that file may be the older one.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.meeting.speakers import SpeakerRules, entry_of
from mojiokoshi_relay.model.exclusions import (
    Fact,
    FormerId,
    InForce,
    Kind,
    Known,
    Listing,
    StoredSpeaker,
)
from mojiokoshi_relay.model.transcript import key_of

# A meeting that was missed is not fetched later than this.
_LIFTED_SECONDS = 365 * 86_400


class Sources:
    """A config's sources, as the owners of what is stored under their present or former names."""

    def __init__(self, keys: Mapping[str, SourceKeys], key_digests: Mapping[str, str]) -> None:
        self.keys, self.key_digests = keys, key_digests

    def owners(self, row: Fact | Listing) -> set[str]:
        """Gives the row's sources: the source of that name, and any since given its API key."""
        if self.key_digests.get(row.source) == row.key_digest:
            return {row.source}
        same_key = {name for name, key in self.key_digests.items() if key == row.key_digest}
        if row.source in self.keys:
            return {row.source, *(same_key if row.key_digest else ())}
        return same_key

    def of_meetings(self, source: str) -> Collection[str]:
        """Gives the sources whose exclusions apply to the meetings of `source`.

        A source that has left the config may have become any of the present sources.
        """
        return [source] if source in self.keys else self.keys.keys()

    def listings(self, source: str, known: Known) -> list[Listing]:
        return [each for each in known.listings if source in self.owners(each)]

    def in_force(self, source: str, known: Known) -> InForce:
        entries = self._entries(source, known)
        facts = [each for each in known.facts if source in self._heirs(each)]
        held = [each for each in facts if each.entry in entries]
        matched = {(each.entry, each.speaker_id) for each in held if each.kind == Kind.MATCHED}
        guessed = {each.speaker_id for each in held if each.kind == Kind.GUESSED}
        lifted = sorted((x.entry, x.until) for x in facts if x.kind == Kind.LIFTED)
        sure = {speaker_id for _, speaker_id in matched}
        return InForce(entries, frozenset(matched), frozenset(guessed - sure), dict(lifted))

    def listed(
        self, known: Known, file: str, read_at: float, relay: int | None, running: Collection[int]
    ) -> Known:
        """Gives `known` updated by a reading of one file, which overrides relays that are gone."""
        now = {
            (source, entry_of(name)): Listing(
                source, self.key_digests[source], entry_of(name), name, file, read_at, relay
            )
            for source, keys in self.keys.items()
            for name in keys.exclude_speakers
        }
        own = {each for each in known.listings if each.file == file}
        # A process that read the same file earlier, such as a standby, undoes no later reading.
        newer = {(x.source, x.entry): x for x in own if x.read_at > read_at}
        spoken_for = {*now, *((x.source, x.entry) for x in own - {*newer.values()})}
        others = (
            each
            for each in known.listings - own
            if each.relay in running
            or spoken_for.isdisjoint((x, each.entry) for x in {each.source, *self.owners(each)})
        )
        return known._replace(listings=frozenset([*others, *(now | newer).values()]))

    def settled(
        self,
        known: Known,
        speakers: Callable[[], Sequence[StoredSpeaker]],
        former_ids: Sequence[FormerId],
        now: Callable[[str], float],
    ) -> Known:
        """Gives `known` with each new entry's speakers found, and each removed entry's let in."""
        entries = {source: self._entries(source, known) for source in self.keys}
        listed = {(each.source, each.entry) for each in known.listings}
        facts: dict[tuple[str, int, str], Fact] = {}
        by_source: dict[str, list[Fact]] = {source: [] for source in self.keys}
        for fact in sorted(known.facts):
            takers = self.owners(fact) or {x for x in self.keys if fact.entry in entries[x]}
            for source in takers:
                by_source[source].append(fact)
            if fact.source not in self.keys and (not takers or (fact.source, fact.entry) in listed):
                # Another relay may run that source, or it may come back.
                facts[fact.source, fact.entry, fact.speaker_id] = fact
        once = cache(speakers)
        for source, own in by_source.items():
            former = [each for each in former_ids if source in self.of_meetings(each.source)]
            found = self._settled(source, entries[source], own, once, former, now(source))
            for fact in sorted(found, key=_weight):
                facts[source, fact.entry, fact.speaker_id] = fact
        return known._replace(facts=frozenset(facts.values()))

    def without_guess(self, known: Known, source: str, speaker_id: str, now: float) -> Known:
        guesses = (x for x in known.facts if (x.kind, x.speaker_id) == (Kind.GUESSED, speaker_id))
        if not (gone := {each for each in guesses if source in self._heirs(each)}):
            return known
        lifted = Fact(
            source, self.key_digests[source], entry_of(speaker_id), Kind.LIFTED, until=now
        )
        return known._replace(facts=known.facts - gone | {lifted})

    def _entries(self, source: str, known: Known) -> frozenset[int]:
        own = self.keys[source].exclude_speakers if source in self.keys else ()
        return frozenset([*map(entry_of, own), *(x.entry for x in self.listings(source, known))])

    def _heirs(self, fact: Fact) -> Collection[str]:
        """Gives the sources that a fact applies to: all, if it has no owner and is not lifted.

        A source may have been given a new name and a new key at once.
        """
        return self.owners(fact) or (() if fact.kind == Kind.LIFTED else self.keys.keys())

    def _settled(
        self,
        source: str,
        entries: frozenset[int],
        before: Sequence[Fact],
        speakers: Callable[[], Sequence[StoredSpeaker]],
        former_ids: Sequence[FormerId],
        now: float,
    ) -> Iterator[Fact]:
        key, names = self.key_digests[source], self.keys[source].speaker_names
        rules, names_digest = SpeakerRules((), names), key_of(*sorted(names.items()))

        def lifted(entry: int) -> Fact:
            return Fact(source, key, entry, Kind.LIFTED, until=now)

        def stored() -> Iterator[StoredSpeaker]:
            return (each for each in speakers() if source in self.of_meetings(each.source))

        matched = {(each.entry, each.speaker_id) for each in before if each.kind == Kind.MATCHED}
        searched = {(x.entry, x.names_digest) for x in before if x.kind == Kind.IN_FORCE}
        if any((entry, names_digest) not in searched for entry in entries):
            for _, speaker_id, name, _ in stored():
                seen_as = rules.entries_for(speaker_id, name)
                matched.update((entry, speaker_id) for entry in seen_as & entries)

        guessed = {(each.entry, each.speaker_id) for each in before if each.kind == Kind.GUESSED}
        by_name = entries - {entry_of(each.speaker_id) for each in former_ids}
        last_excluded = {x.speaker_id: x.at for x in sorted(former_ids, key=lambda x: x.at)}
        for speaker_id, at in last_excluded.items():
            # A speaker who was recorded in a later meeting may have been let in on purpose.
            let_in = any(each.speaker_id == speaker_id and each.last_at > at for each in stored())
            if not (let_in or entry_of(speaker_id) in entries):
                guessed.update((entry, speaker_id) for entry in by_name)
            yield lifted(entry_of(speaker_id))
        sure = {speaker_id for _, speaker_id in matched}
        guessed = {(entry, speaker_id) for entry, speaker_id in guessed if speaker_id not in sure}

        for entry in entries:
            yield Fact(source, key, entry, Kind.IN_FORCE, names_digest=names_digest)
        for kind, pairs in ((Kind.MATCHED, matched), (Kind.GUESSED, guessed)):
            for entry, speaker_id in pairs:
                held = Fact(source, key, entry, kind, speaker_id)
                yield held if entry in entries else lifted(entry_of(speaker_id))
        for each in before:
            if each.kind == Kind.IN_FORCE and each.entry not in entries:
                yield lifted(each.entry)
            elif each.kind == Kind.LIFTED and each.until > now - _LIFTED_SECONDS:
                yield each._replace(source=source, key_digest=key)


def _weight(fact: Fact) -> tuple[bool, float]:
    """Gives a sort key. Of two facts about one entry, the fact that sorts last is kept."""
    return fact.kind != Kind.LIFTED, fact.until
