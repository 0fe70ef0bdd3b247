"""A person's change to one meeting, as it waits in the store for the active relay."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Change(NamedTuple):
    session: int
    kind: Literal["correct", "replace", "mark", "erase", "pause"]
    lines: Sequence[str] = ()
    """By utterance id."""
    text: str | None = None
    """The wording, the new word or the mark. None undoes."""
    old: str = ""
    speakers: Sequence[str] = ()
    """To erase, as `Corrections.erased_speakers` names them."""
    whole: bool = False
    """The whole meeting is to be erased."""
    destination: str = ""
    pause: float = 0
    """The key of that destination's pause, which begins in the past."""

    @property
    def takes_out(self) -> bool:
        return self.kind in ("erase", "pause")
