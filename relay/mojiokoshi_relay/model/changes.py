"""A person's change to one meeting, as it waits in the store for the active relay."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple


class Change(NamedTuple):
    session: int
    kind: Literal["correct", "replace", "mark", "erase", "pause", "post", "discard"]
    lines: Sequence[str] = ()
    """By utterance id. For a replacement, the corrected lines that it is to change too."""
    text: str | None = None
    """The wording, the new word or the mark. None undoes."""
    old: str = ""
    speakers: Sequence[str] = ()
    """To erase, as `Corrections.erased_speakers` names them."""
    whole: bool = False
    """The whole meeting is to be erased."""
    destination: str = ""
    """Whose pause it is. Empty for a pause of the meeting, or of everything."""
    pause: float = 0
    """The key of the pause, which begins in the past. Without one, `lines` are looked at again."""
    glossary: tuple[str, str | None] | None = None
    """The meaning that a replacement gave its word in the glossary, and the one before, if any."""
    left: tuple[int, Mapping[str, str]] | None = None
    """Of a half-made replacement: the number below which lines are left, and the former entries."""

    @property
    def takes_out(self) -> bool:
        return self.kind in ("erase", "pause")
