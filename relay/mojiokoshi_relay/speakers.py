"""Whose words a source leaves out, and what it calls everyone else."""

from collections.abc import Iterable, Mapping

from mojiokoshi_relay.text import label, normalised


class Speakers:
    def __init__(
        self, excluded: Iterable[str] = (), names: Mapping[str, str] | None = None
    ) -> None:
        self.excluded = frozenset(map(_folded, excluded))
        self._names = {_folded(known): label(shown) for known, shown in (names or {}).items()}

    def excludes(self, speaker_id: str, display_name: str) -> bool:
        """A name given in `speaker_names` counts too: it is the one that readers know."""
        if not self.excluded:
            return False
        names = speaker_id, display_name, self.shown_as(speaker_id, display_name)
        return any(name and _folded(name) in self.excluded for name in names)

    def shown_as(self, speaker_id: str, display_name: str) -> str:
        if not self._names:
            return display_name
        by_id = self._names.get(_folded(speaker_id))
        return by_id or self._names.get(_folded(display_name)) or display_name


def _folded(name: str) -> str:
    return "".join(normalised(label(name)).casefold().split()).removeprefix("@")
