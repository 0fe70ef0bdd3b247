"""Whose words a meeting leaves out, and what it calls everyone else. A speaker is their id."""

from collections.abc import Iterable, Mapping

from mojiokoshi_relay.model.transcript import ERASED, Line, key_of
from mojiokoshi_relay.util.text import normalised, short_name


class SpeakerRules:
    """A source's `exclude_speakers` and `speaker_names`. Each entry is an id or a name."""

    def __init__(
        self, excluded: Iterable[str] = (), names: Mapping[str, str] | None = None
    ) -> None:
        self.excluded = frozenset(map(folded_name, excluded))
        self._names = {
            folded_name(known): short_name(shown) for known, shown in (names or {}).items()
        }

    def excludes(self, speaker_id: str, display_name: str) -> bool:
        """A name given in `speaker_names` counts too: it is the one that readers know."""
        if not self.excluded:
            return False
        names = speaker_id, display_name, self.given_name(speaker_id, display_name)
        return any(name and folded_name(name) in self.excluded for name in names)

    def given_name(self, speaker_id: str, display_name: str) -> str | None:
        if not self._names:
            return None
        return self._names.get(folded_name(speaker_id)) or self._names.get(
            folded_name(display_name)
        )


class Speakers:
    """Those of one meeting. What a rule says of any name of theirs holds for all their lines."""

    def __init__(self, rules: SpeakerRules, excluded_ids: list[str]) -> None:
        """It adds to `excluded_ids`, the session's own list."""
        self._rules, self._excluded_ids = rules, excluded_ids
        self._given_names: dict[str, str] = {}
        self._named: set[str] = set()

    def note(self, speaker_id: str, display_name: str) -> bool:
        """Whether it changes what is to become of that speaker's lines."""
        if not speaker_id:
            return False
        if display_name:
            self._named.add(speaker_id)
        if self._rules.excludes(speaker_id, display_name) and speaker_id not in self._excluded_ids:
            self._excluded_ids.append(speaker_id)
            return True
        given = self._rules.given_name(speaker_id, display_name)
        if not given or speaker_id in self._given_names:
            return False
        self._given_names[speaker_id] = given
        return True

    def may_be_excluded(self, speaker_id: str, display_name: str) -> bool:
        """Whether there is no name to hold against the exclusions, as after a speaker has left."""
        return bool(self._rules.excluded) and not (display_name or speaker_id in self._named)

    def shown_as(self, speaker_id: str, display_name: str) -> str | None:
        """None for one who is excluded."""
        rules = self._rules
        if rules.excluded and (
            speaker_id in self._excluded_ids or rules.excludes(speaker_id, display_name)
        ):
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


def folded_name(name: str) -> str:
    return "".join(normalised(short_name(name)).casefold().split()).removeprefix("@")
