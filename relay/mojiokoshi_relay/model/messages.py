"""What a destination shows, and the request that is about to change it."""

from collections.abc import Container
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from mojiokoshi_relay.model.transcript import Line

HEADER = "header"
LOST_HEADER = "lost header"
FILE = "file"
REFUSED = "refused"


class Part(NamedTuple):
    """The span of one line that a message shows."""

    position: float
    utterance_id: str
    """These two come first so that parts sort in the order of speech."""
    line: int
    generation: int
    """Counts the times that the line was posted again because its message was locked."""
    piece: int
    time: str
    speaker: str
    prefix: str
    text: str
    cut: bool = False
    """The rest of the line did not fit here."""
    doubt: Literal["", "added", "changed"] = ""
    """Set when such an edit had an unknown outcome. A "changed" part keeps its earlier text."""


class Body(NamedTuple):
    title: str = ""
    note: str = ""
    parts: tuple[Part, ...] = ()

    def proven(self) -> "Body":
        """Only what the platform is known to have accepted."""
        parts = (p._replace(doubt="") if p.doubt else p for p in self.parts if p.doubt != "added")
        return Body(self.title, self.note, tuple(parts))

    def without_words_of(self, lines: Container[int]) -> "Body":
        """For a message that goes on showing these lines, though we must not keep them."""
        parts = (
            part._replace(speaker="…", text="…") if part.text and part.line in lines else part
            for part in self.parts
        )
        return Body(self.title, self.note, tuple(parts))


class State(StrEnum):
    OPEN = "open"
    LOCKED = "locked"
    GONE = "gone"


@dataclass(slots=True, eq=False)
class Message:
    number: int
    subject: str = ""
    """Empty for lines; else which header, notice or file it is."""
    body: Body = field(default_factory=Body)
    ref: str | None = None
    """None until it is posted."""
    thread: str | None = None
    """For a header, the thread that it opened."""
    state: State = State.OPEN
    posted_at: float = 0
    touched_at: float = 0
    deletable: bool = True
    """False once a delete was refused, so that its text is edited away instead."""


class Action(StrEnum):
    POST = "post"
    UPLOAD = "upload"
    EDIT = "edit"
    DELETE = "delete"

    @property
    def creates(self) -> bool:
        return self is Action.POST or self is Action.UPLOAD


class Request(NamedTuple):
    key: str
    action: Action
    message: Message
    body: Body
    """What the message will show."""
    sent_at: float
    thread: str | None = None
    opens_thread: bool = False
    filename: str = ""

    def changed_lines(self) -> set[int]:
        return {part.line for part in set(self.body.parts) ^ set(self.message.body.parts)}

    def untried_lines(self) -> set[int]:
        """Those that could be the reason for a refusal."""
        return {part.line for part in set(self.body.parts) - set(self.message.body.proven().parts)}


class Withheld(NamedTuple):
    """A line that one destination must not show."""

    line: int
    revision: int | None
    """The revision that the platform refused; None if a moderator deleted the line."""
    spoken_at: float

    @property
    def refused(self) -> bool:
        return self.revision is not None and self.revision >= 0

    def covers(self, revision: int) -> bool:
        return self.revision in (None, revision)


@dataclass
class FeedRecord:
    key: int
    session: int
    destination: str
    address: str = ""
    """Empty until the destination has opened."""
    title: str = ""
    labelled: bool = False
    cursor: int = 0
    done_at: float | None = None
    last_line: int | None = None
    """Set once the destination no longer wants the meeting: no later line is for it."""

    def ends_before(self, line: Line) -> bool:
        return self.last_line is not None and line.number > self.last_line
