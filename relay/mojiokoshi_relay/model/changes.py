"""A person's change to one meeting, as it waits in the store for the active relay."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple


class Change(NamedTuple):
    session: int
    kind: Literal["correct", "replace", "mark", "erase", "pause", "post", "discard"]
    lines: Sequence[str] = ()
    """The ids of the utterances. For a replacement, the corrected lines to change as well."""
    text: str | None = None
    """The wording, the new word or the mark. None undoes the earlier change."""
    old: str = ""
    speakers: Sequence[str] = ()
    """The speakers to erase, as `Corrections.erased_speakers` names them."""
    whole: bool = False
    """Whether the whole meeting is to be erased."""
    destination: str = ""
    """The destination that is paused. Empty for a pause of the meeting, or of everything."""
    pause: float = 0
    """The key of a pause that begins in the past. Without a key, feeds read `lines` again."""
    glossary: tuple[str, str | None] | None = None
    """The meaning that a replacement gave its word in the glossary, and the one before, if any."""
    left: tuple[int, Mapping[str, str]] | None = None
    """A half-made replacement's place: the number below which lines remain, and former entries."""

    @property
    def takes_out(self) -> bool:
        return self.kind in ("erase", "pause")
