"""Prints the meeting: revised in place on a terminal, as plain lines anywhere else."""

import asyncio
import errno
import io
import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import cycle
from typing import ClassVar, Literal

import aiohttp
from rich.console import Console
from rich.control import Control
from rich.segment import ControlType, Segment, SegmentLines
from rich.table import Table
from rich.text import Text as Styled

from mojiokoshi_relay.adapter import (
    AdapterSettings,
    Channel,
    Content,
    NeedsOperator,
    Post,
    Receipt,
    Text,
)

REVISED = "✎"
REMOVED = "✗"
_REMEMBERED_MESSAGES = 500
_REMEMBERED_SPEAKERS = 100
_SYSTEM_WORDS = {errno.EPIPE: Text("Broken pipe"), errno.ENOSPC: Text("No space left on device")}
_COLOURS = ("cyan", "green", "yellow", "magenta", "bright_blue", "bright_red")
# Control characters drive a terminal, and direction overrides reorder what it shows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class _Entry:
    """A title, a note or a line of speech."""

    ref: str
    kind: Literal["title", "note", "line"]
    text: str
    time: str = ""
    speaker: str = ""

    def revises(self, other: "_Entry") -> bool:
        return (self.kind, self.time, self.speaker) == (other.kind, other.time, other.speaker)


@dataclass(frozen=True, slots=True)
class _Change:
    old: _Entry | None
    new: _Entry | None
    before: _Entry | None = None
    """The entry that follows `new` in its message."""


@dataclass(frozen=True, slots=True)
class _Printed:
    entry: _Entry
    mark: str = ""
    rows: list[list[Segment]] = field(default_factory=list, compare=False)

    def plain(self) -> str:
        speaker = self.entry.speaker and f"{self.entry.speaker}:"
        return " ".join(filter(None, (self.entry.time, speaker, self.entry.text, self.mark)))


def _entries(ref: str, content: Content) -> list[_Entry]:
    def clean(text: str) -> str:
        return _UNPRINTABLE.sub(" ", text)

    entries = [_Entry(ref, "title", clean(content.title)), _Entry(ref, "note", clean(content.note))]
    for line in content.lines:
        entries.append(_Entry(ref, "line", clean(line.text), line.time, clean(line.speaker)))
    return [entry for entry in entries if entry.text]


def _changes(old: list[_Entry], new: list[_Entry]) -> Iterator[_Change]:
    gone, fresh = list(old), []
    for index, entry in enumerate(new):
        if entry in gone:
            gone.remove(entry)
        else:
            fresh.append((entry, new[index + 1] if index + 1 < len(new) else None))
    for entry, following in fresh:
        earlier = next(filter(entry.revises, gone), None)
        if earlier:
            gone.remove(earlier)
        yield _Change(earlier, entry, following)
    yield from (_Change(entry, None) for entry in gone)


def _anew(change: _Change) -> _Printed:
    """Gives a change as a new row, for when the row that it replaces cannot be reached."""
    if change.new:
        unmarked = change.old and not change.new.text.endswith(REVISED)
        return _Printed(change.new, REVISED if unmarked else "")
    assert change.old
    # Words that were taken back are not repeated.
    return _Printed(_Entry("", change.old.kind, "", change.old.time, change.old.speaker), REMOVED)


class _Pipe:
    def show(self, changes: list[_Change]) -> None:
        sys.stdout.write("".join(f"{_anew(change).plain()}\n" for change in changes))
        sys.stdout.flush()


class _Terminal:
    """Redraws the tail that is still on the screen. The cursor always rests below it, visible."""

    _last_to_draw: ClassVar["_Terminal | None"] = None

    def __init__(self, console: Console) -> None:
        self._console = console
        self._size = console.size
        self._tail: list[_Printed] = []
        # Colours are given in turn, so that a small meeting has no two speakers of one colour.
        colours = cycle(_COLOURS)
        self._colour_of = lru_cache(_REMEMBERED_SPEAKERS)(lambda _speaker: next(colours))

    def show(self, changes: list[_Change]) -> None:
        # After a resize, or another destination's lines, our rows are not where we left them.
        if self._size != self._console.size or _Terminal._last_to_draw is not self:
            self._size, self._tail = self._console.size, []
        _Terminal._last_to_draw = self

        tail = list(self._tail)
        for change in changes:
            self._apply(change, tail)
        same = 0
        while same < min(len(tail), len(self._tail)) and tail[same] == self._tail[same]:
            same += 1
        up = Control((ControlType.CURSOR_UP, 1), (ControlType.ERASE_IN_LINE, 2))
        with self._console:  # One write, so nothing flickers.
            self._console.control(*[up] * _height(self._tail[same:]))
            rows = [row for printed in tail[same:] for row in printed.rows]
            self._console.print(SegmentLines(rows, new_lines=True), end="")
        # Rows that scrolled off do not come back when the tail shrinks, so it is cut each time.
        excess = _height(tail) - (self._size.height - 1)
        while excess > 0:
            excess -= len(tail.pop(0).rows)
        self._tail = tail

    def _apply(self, change: _Change, tail: list[_Printed]) -> None:
        entries = [printed.entry for printed in tail]
        if change.old and change.old in entries:
            at = entries.index(change.old)
            mark = tail.pop(at).mark
            if change.new:
                tail.insert(at, self._laid_out(_Printed(change.new, mark)))
        elif not change.old and change.before and change.before in entries:
            tail.insert(entries.index(change.before), self._laid_out(_anew(change)))
        else:
            tail.append(self._laid_out(_anew(change)))

    def _laid_out(self, printed: _Printed) -> _Printed:
        entry = printed.entry
        # Terminals disagree on the width of "…" and "①": a margin keeps their rows from wrapping.
        width = max(self._size.width - 2, 1)
        style = {"title": "bold", "note": "dim", "line": ""}[entry.kind]
        cells = [
            Styled(" ").join(filter(None, (Styled(entry.text, style), Styled(printed.mark, "dim"))))
        ]
        grid = Table.grid(padding=(0, 1))
        if entry.kind == "line":
            colour = self._colour_of(entry.speaker)
            cells[:0] = Styled(entry.time, "dim"), Styled(f"{entry.speaker}:", f"bold {colour}")
            grid.add_column(no_wrap=True)
            grid.add_column(overflow="fold", max_width=max(width // 2, 2))
        grid.add_column(overflow="fold")
        grid.add_row(*cells)
        rows = self._console.render_lines(
            grid, self._console.options.update_width(width), pad=False
        )
        return _Printed(entry, printed.mark, rows)


def _height(tail: list[_Printed]) -> int:
    return sum(len(printed.rows) for printed in tail)


class ConsoleAdapter:
    Settings: ClassVar[type[AdapterSettings]] = AdapterSettings
    _stdout_lock = threading.Lock()

    def __init__(self, settings: AdapterSettings, http: aiohttp.ClientSession) -> None:
        self._output: _Pipe | _Terminal = _Pipe()
        self._messages: OrderedDict[str, list[_Entry]] = OrderedDict()

    async def open(self) -> Channel:
        # Redirected output on Windows defaults to a code page that lacks most of what is said.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        console = Console()
        if sys.stdout.isatty() and console.is_terminal and not console.is_dumb_terminal:
            self._output = _Terminal(console)
        return Channel("console", Text("standard output"), attach_transcript=False)

    def fullness(self, content: Content) -> float:
        return 0

    async def post(self, post: Post) -> Receipt:
        entries = _entries(post.key, post.content)
        await self._show([_Change(None, entry) for entry in entries])
        self._remember(post.key, entries)
        return Receipt(post.key)

    async def edit(self, key: str, ref: str, content: Content) -> Receipt:
        entries = _entries(ref, content)
        if ref in self._messages:
            await self._show(list(_changes(self._messages[ref], entries)))
        else:  # What it said before is unknown, so any line may have been revised.
            await self._show([_Change(entry, entry) for entry in entries])
        self._remember(ref, entries)
        return Receipt(ref)

    async def delete(self, key: str, ref: str) -> Receipt:
        await self._show([_Change(entry, None) for entry in self._messages.pop(ref, [])])
        return Receipt(ref)

    def _remember(self, ref: str, entries: list[_Entry]) -> None:
        self._messages[ref] = entries
        self._messages.move_to_end(ref)
        if len(self._messages) > _REMEMBERED_MESSAGES:
            self._messages.popitem(last=False)

    async def _show(self, changes: list[_Change]) -> None:
        def write() -> None:
            with self._stdout_lock:
                self._output.show(changes)

        try:
            # A full pipe, or selected text on Windows, blocks: that must not stall the relay.
            await asyncio.to_thread(write)
        except OSError as error:
            why = _SYSTEM_WORDS.get(error.errno or 0, error.strerror)
            raise NeedsOperator(
                Text("cannot write to standard output ({why})", why=why),
                Text(
                    "start the relay again with its output going to a terminal, a file or a reader"
                ),
            ) from None
