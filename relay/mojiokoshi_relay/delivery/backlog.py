"""The little that the planner needs of one meeting at one destination: no I/O, no clock."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mojiokoshi_relay.delivery.difference import Difference, compare
from mojiokoshi_relay.model.messages import Body, Message, Request, State, Withheld
from mojiokoshi_relay.model.transcript import Line
from mojiokoshi_relay.util.text import one_line
from mojiokoshi_relay.util.wording import Style

# Long enough for most refinements to find their message here rather than in the store.
_KEEP_SECONDS = 40


class Owed(NamedTuple):
    """A line that is not shown as it should be."""

    line: Line
    text: str
    speaker: str
    change: int
    """The earliest change of the line that is still to be shown."""
    since: float
    difference: Difference


class Window:
    def __init__(self, style: Style, cursor: int, is_paused: Callable[[Line], bool]) -> None:
        self.style = style
        self.read_to = cursor
        self.waiting: dict[int, Owed] = {}
        """Lines that need a new part."""
        self.stale: dict[Message, dict[int, Owed]] = {}
        """Lines that need an edit, by message."""
        self.withheld: dict[int, Withheld] = {}
        self.unerased: dict[Message, set[int]] = {}
        """Locked messages that hold the words of lines which must not be kept."""
        self.pending: Request | None = None
        self.most_lines = math.inf
        """Lowered to find the one line for which a message was refused."""
        self._is_paused = is_paused
        self._owed: dict[int, Owed] = {}
        self._in_flight: set[int] = set()
        self._messages: dict[int, Message] = {}
        self._holders: dict[int, list[Message]] = {}

    @property
    def cursor(self) -> int:
        """Every change up to this one is shown."""
        return min((owed.change - 1 for owed in self._owed.values()), default=self.read_to)

    @property
    def backlog(self) -> int:
        return len(self._owed)

    def owed(self, number: int) -> Owed | None:
        return self._owed.get(number)

    def knows(self, line: Line) -> bool:
        """Whether every message that shows `line` is here."""
        return (
            line.number == line.change or line.number in self._holders or line.number in self._owed
        )

    def holds(self, message: Message, number: int) -> bool:
        return message in self._holders.get(number, ())

    def keep(self, message: Message) -> Message:
        """A message from the store never replaces the one in memory, which may be newer."""
        return self._messages.setdefault(message.number, message)

    def observe(self, line: Line, change: int, holders: Iterable[Message] | None = None) -> None:
        if holders is not None and line.number not in self._owed:
            self._holders.pop(line.number, None)
            if kept := [self.keep(message) for message in holders]:
                self._holders[line.number] = kept
        if earlier := self._owed.get(line.number):
            self._file(line, earlier.change, earlier.since)
        else:
            since = line.changed_at if line.number in self._holders else line.heard_at
            self._file(line, change, since)

    def hides(self, line: Line) -> bool:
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
            # After a restart the line is not read yet, and its other holders are unknown.
            if number in self._owed and not self.holds(message, number):
                self._holders.setdefault(number, []).append(message)
        for number in affected | before | after:
            if owed := self._owed.get(number):
                self._file(owed.line, owed.change, owed.since)
        if not self._owed:
            self.most_lines = math.inf
        return added

    def forget_settled(self, now: float) -> None:
        """Keeps the window small however long the meeting is."""
        while self._messages and not self.pending:
            settled = next(
                (
                    message
                    for message in self._messages.values()
                    if self._owed.keys().isdisjoint(part.line for part in message.body.parts)
                ),
                None,
            )
            if settled is None or now - settled.touched_at < _KEEP_SECONDS:
                return
            del self._messages[settled.number]
            for part in settled.body.parts:
                self._holders.pop(part.line, None)

    def _file(self, line: Line, change: int, since: float) -> None:
        number = line.number
        self._unfile(number)
        hidden = self.hides(line)
        text = "" if hidden else one_line(line.text)
        speaker = line.speaker or self.style.words.unnamed
        shown = [
            (message, part)
            for message in self._holders.get(number, ())
            if not (hidden and message.state is State.LOCKED)
            for part in message.body.parts
            if part.line == number
        ]
        if line.struck:
            for message in self._holders.get(number, ()):
                if message.state is State.LOCKED:
                    self.unerased.setdefault(message, set()).add(number)
        if not shown and not hidden:
            self._holders.pop(number, None)
        difference = compare(text, speaker, shown, self.style.words)
        if difference is None:
            # Revised back while an edit is on its way: that edit will have to be undone.
            if number in self._in_flight:
                self._owed[number] = Owed(line, text, speaker, change, since, Difference(None))
            return
        owed = self._owed[number] = Owed(line, text, speaker, change, since, difference)
        if difference.message is None:
            self.waiting[number] = owed
        else:
            self.stale.setdefault(difference.message, {})[number] = owed

    def _unfile(self, number: int) -> None:
        if (owed := self._owed.pop(number, None)) is None:
            return
        if (message := owed.difference.message) is None:
            self.waiting.pop(number, None)
            return
        del self.stale[message][number]
        if not self.stale[message]:
            del self.stale[message]
