"""Whose words a meeting leaves out, and what it calls everyone else. A speaker is their id."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache

from mojiokoshi_relay.model.exclusions import InForce
from mojiokoshi_relay.model.transcript import ERASED, Line, key_of
from mojiokoshi_relay.util.text import normalised, short_name


class SpeakerRules:
    """A source's `exclude_speakers` and `speaker_names`. Each entry is an id or a name."""

    def __init__(
        self,
        excluded: Iterable[str] = (),
        names: Mapping[str, str] | None = None,
        on_match: Callable[[int, str], None] = lambda *_: None,
    ) -> None:
        """`on_match` is given each entry with each id that is first seen under it."""
        self.excluded = self._own = frozenset(map(entry_of, excluded))
        self._names = {
            folded_name(known): short_name(shown) for known, shown in (names or {}).items()
        }
        self._on_match = on_match
        self._matched: set[tuple[int, str]] = set()
        self._ids: set[str] = set()
        self._lifted: dict[int, float] = {}

    def follow(self, stored: Collection[InForce]) -> None:
        """Takes in what other meetings and other relays have found."""
        self.excluded = self._own.union(*(each.entries for each in stored))
        # A match of our own may not be committed yet.
        own = {(entry, speaker_id) for entry, speaker_id in self._matched if entry in self.excluded}
        self._matched = own.union(*(each.matched for each in stored))
        self._ids = {speaker_id for _, speaker_id in self._matched}
        self._ids.update(*(each.guessed_ids for each in stored))
        self._lifted = dict(sorted(pair for each in stored for pair in each.lifted.items()))

    def note(self, speaker_id: str, display_name: str) -> None:
        """From now on an excluded name stands for this id, under any other name too."""
        if speaker_id and self.excluded:
            for entry in self.entries_for(speaker_id, display_name) & self.excluded:
                if (entry, speaker_id) not in self._matched:
                    self._matched.add((entry, speaker_id))
                    self._ids.add(speaker_id)
                    self._on_match(entry, speaker_id)

    def excludes(self, speaker_id: str, display_name: str) -> bool:
        return bool(self.excluded) and (
            speaker_id in self._ids
            or not self.excluded.isdisjoint(self.entries_for(speaker_id, display_name))
        )

    def excluded_at(self, at: float, speaker_id: str, display_name: str) -> bool:
        """Whether an exclusion that has since been lifted, or an erasure, covers that time."""
        if not self._lifted:
            return False
        erased_as = erased_entry(speaker_key(speaker_id, display_name))
        entries = erased_as, *self.entries_for(speaker_id, display_name)
        return any(at < self._lifted.get(entry, 0) for entry in entries)

    def entries_for(self, speaker_id: str, display_name: str) -> set[int]:
        """Those that would exclude them. The name that `speaker_names` gives them is one."""
        names = speaker_id, display_name, self.given_name(speaker_id, display_name)
        return {entry_of(name) for name in names if name}

    def goes_by(self, speaker_id: str, name: str) -> bool:
        """Whether that excluded name was matched to this speaker."""
        return (entry_of(name), speaker_id) in self._matched

    def given_name(self, speaker_id: str, display_name: str) -> str | None:
        if not self._names:
            return None
        return self._names.get(folded_name(speaker_id)) or self._names.get(
            folded_name(display_name)
        )


class Speakers:
    """Those of one meeting. What a rule says of any name of theirs holds for all their lines."""

    def __init__(self, rules: SpeakerRules) -> None:
        self.rules = rules
        self._given_names: dict[str, str] = {}
        self._named: set[str] = set()
        self._was_excluded: dict[tuple[str, str], bool] = {}
        """By each id with each name that it has had."""

    def note(self, speaker_id: str, display_name: str) -> bool:
        """Whether it changes what is to become of that speaker's lines."""
        self.rules.note(speaker_id, display_name)
        before = self._was_excluded.get(speaker := (speaker_id, display_name))
        now = self._was_excluded[speaker] = self.rules.excludes(speaker_id, display_name)
        if speaker_id and display_name:
            self._named.add(speaker_id)
        if now and not before:
            return True
        given = self.rules.given_name(speaker_id, display_name)
        if not (speaker_id and given) or speaker_id in self._given_names:
            return False
        self._given_names[speaker_id] = given
        return True

    def note_again(self) -> bool:
        """For rules that have changed. Whether that changes what is to become of any line."""
        changed = [self.note(*each) for each in self._was_excluded]
        return any(changed)

    def may_be_excluded(self, speaker_id: str, display_name: str) -> bool:
        """Whether there is no name to hold against the exclusions, as after a speaker has left."""
        return bool(self.rules.excluded) and not (display_name or speaker_id in self._named)

    def shown_as(self, speaker_id: str, display_name: str) -> str | None:
        """None for one who is excluded."""
        if (rules := self.rules).excludes(speaker_id, display_name):
            return None
        given = self._given_names.get(speaker_id) or rules.given_name(speaker_id, display_name)
        return given or short_name(display_name)

    def applied(self, line: Line) -> Line:
        """The line as it may be kept and shown."""
        name = None if line.erased else self.shown_as(line.speaker_id, line.display_name)
        if name is None:
            return erased(line)
        return line if name == line.speaker else line._replace(speaker=name)


def erased(line: Line) -> Line:
    nameless = line._replace(speaker_id="", display_name="", speaker="")
    return nameless._replace(revision=ERASED, text="", heard=None, mark="", marked_by_hand=False)


def speaker_key(speaker_id: str, display_name: str) -> str:
    """A digest of their id or, where the service gave none, of their name."""
    return f"{key_of(speaker_id, '' if speaker_id else folded_name(display_name)):x}"


def erased_entry(key: str) -> int:
    """The entry that stands for a `speaker_key` that was erased from every meeting."""
    return int(key, 16)


@lru_cache(maxsize=4096)
def entry_of(name_or_id: str) -> int:
    """Its digest as an entry of `exclude_speakers`."""
    return key_of(folded_name(name_or_id))


def folded_name(name: str) -> str:
    return "".join(normalised(short_name(name)).casefold().split()).removeprefix("@")
