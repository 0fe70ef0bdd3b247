"""The lines that one feed does not yet show as stored, and how each differs. No I/O, no clock."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mojiokoshi_relay.model.messages import Body, Message, Part, Request, State, Withheld
from mojiokoshi_relay.model.transcript import Line
from mojiokoshi_relay.util.text import one_line
from mojiokoshi_relay.util.wording import Style, Words

# Long enough for most refinements to find their message here rather than in the store.
_KEEP_SECONDS = 40


class Difference(NamedTuple):
    message: Message | None
    """The message to edit, or None if a new part is needed."""
    offset: int = 0
    """Where in the line's text that part starts. At the text's end, the part is to be removed."""
    generation: int = 0
    piece: int = 0


def prefix(words: Words, offset: int, generation: int, text: str) -> str:
    if offset:
        return words.continued
    if generation:
        return words.reposted + ("" if text else words.retracted)
    return ""


def compare(
    text: str, speaker: str, shown: Sequence[tuple[Message, Part]], words: Words
) -> Difference | None:
    """None if the parts show exactly `text`."""
    if not shown:
        return Difference(None) if text else None
    generation = max(part.generation for _, part in shown)
    current = [held for held in shown if held[1].generation == generation]
    current.sort(key=lambda held: held[1].piece)
    offset = 0
    for message, part in current:
        end = offset + len(part.text)
        if (
            part.doubt
            # A new name alone is not worth posting the line again.
            or (part.speaker != speaker and message.state is not State.LOCKED)
            or part.prefix != prefix(words, offset, generation, text)
            or not text.startswith(part.text, offset)
            or (end < len(text) and not part.cut)
        ):
            if message.state is State.LOCKED:
                return Difference(None, 0, generation + 1)
            return Difference(message, offset, generation, part.piece)
        offset = end
    if offset < len(text):
        return Difference(None, offset, generation, current[-1][1].piece + 1)
    for message, part in shown:
        if part.generation < generation and message.state is State.OPEN:
            return Difference(message, len(text), part.generation, part.piece)
    return None


class BacklogLine(NamedTuple):
    """A line that is not shown as it should be."""

    line: Line
    text: str
    speaker: str
    change: int
    """The earliest change of the line that is still to be shown."""
    since: float
    difference: Difference


class Backlog:
    def __init__(self, style: Style, cursor: int, is_paused: Callable[[Line], bool]) -> None:
        self.style = style
        self.read_to = cursor
        self.waiting: dict[int, BacklogLine] = {}
        """Lines that need a new part."""
        self.stale: dict[Message, dict[int, BacklogLine]] = {}
        """Lines that need an edit, by message."""
        self.withheld: dict[int, Withheld] = {}
        self.unerased: dict[Message, set[int]] = {}
        """Locked messages that hold the words of lines which must not be kept."""
        self.pending: Request | None = None
        self.most_lines = math.inf
        """Lowered to find the one line for which a message was refused."""
        self._is_paused = is_paused
        self._lines: dict[int, BacklogLine] = {}
        self._in_flight: set[int] = set()
        self._messages: dict[int, Message] = {}
        self._shown_in: dict[int, list[Message]] = {}

    @property
    def cursor(self) -> int:
        """Every change up to this one is shown."""
        return min((entry.change - 1 for entry in self._lines.values()), default=self.read_to)

    @property
    def size(self) -> int:
        return len(self._lines)

    def get(self, number: int) -> BacklogLine | None:
        return self._lines.get(number)

    def knows(self, line: Line) -> bool:
        """Whether every message that shows `line` is here."""
        return (
            line.number == line.change
            or line.number in self._shown_in
            or line.number in self._lines
        )

    def shows(self, message: Message, number: int) -> bool:
        return message in self._shown_in.get(number, ())

    def keep(self, message: Message) -> Message:
        """A message from the store never replaces the one in memory, which may be newer."""
        return self._messages.setdefault(message.number, message)

    def observe(self, line: Line, change: int, shown_in: Iterable[Message] | None = None) -> None:
        if shown_in is not None and line.number not in self._lines:
            self._shown_in.pop(line.number, None)
            if kept := [self.keep(message) for message in shown_in]:
                self._shown_in[line.number] = kept
        if earlier := self._lines.get(line.number):
            self._compare(line, earlier.change, earlier.since)
        else:
            since = line.changed_at if line.number in self._shown_in else line.heard_at
            self._compare(line, change, since)

    def withholds(self, line: Line) -> bool:
        withheld = self.withheld.get(line.number)
        return bool(withheld and withheld.covers(line.revision)) or self._is_paused(line)

    def begin(self, request: Request) -> set[int]:
        """Gives the lines that it changes."""
        self.pending = request
        self._in_flight = request.changed_lines()
        return self._in_flight

    def end(self, body: Body, now: float) -> list[int]:
        """The pending request is over and its message shows `body`. Gives the lines new to it."""
        assert self.pending is not None
        message, affected = self.pending.message, self._in_flight
        self.pending, self._in_flight = None, set()
        before = {part.line for part in message.body.parts}
        after = {part.line for part in body.parts}
        message.body, message.touched_at = body, now
        if after:
            self._messages[message.number] = message
        added = sorted(after - before)
        for number in added:
            # After a restart the line is not read yet, and its other messages are unknown.
            if number in self._lines and not self.shows(message, number):
                self._shown_in.setdefault(number, []).append(message)
        for number in affected | before | after:
            if entry := self._lines.get(number):
                self._compare(entry.line, entry.change, entry.since)
        if not self._lines:
            self.most_lines = math.inf
        return added

    def forget_settled(self, now: float) -> None:
        """Keeps little in memory, however long the meeting is."""
        while self._messages and not self.pending:
            settled = next(
                (
                    message
                    for message in self._messages.values()
                    if self._lines.keys().isdisjoint(part.line for part in message.body.parts)
                ),
                None,
            )
            if settled is None or now - settled.touched_at < _KEEP_SECONDS:
                return
            del self._messages[settled.number]
            for part in settled.body.parts:
                self._shown_in.pop(part.line, None)

    def _compare(self, line: Line, change: int, since: float) -> None:
        number = line.number
        self._remove_line(number)
        withheld = self.withholds(line)
        text = "" if withheld else one_line(line.text)
        speaker = line.speaker or self.style.words.unnamed
        shown = [
            (message, part)
            for message in self._shown_in.get(number, ())
            if not (withheld and message.state is State.LOCKED)
            for part in message.body.parts
            if part.line == number
        ]
        if line.erased:
            for message in self._shown_in.get(number, ()):
                if message.state is State.LOCKED:
                    self.unerased.setdefault(message, set()).add(number)
        if not shown and not withheld:
            self._shown_in.pop(number, None)
        difference = compare(text, speaker, shown, self.style.words)
        if difference is None:
            # Revised back while an edit is on its way: that edit will have to be undone.
            if number in self._in_flight:
                self._lines[number] = BacklogLine(
                    line, text, speaker, change, since, Difference(None)
                )
            return
        entry = self._lines[number] = BacklogLine(line, text, speaker, change, since, difference)
        if difference.message is None:
            self.waiting[number] = entry
        else:
            self.stale.setdefault(difference.message, {})[number] = entry

    def _remove_line(self, number: int) -> None:
        if (entry := self._lines.pop(number, None)) is None:
            return
        if (message := entry.difference.message) is None:
            self.waiting.pop(number, None)
            return
        del self.stale[message][number]
        if not self.stale[message]:
            del self.stale[message]
