"""The console adapter: in place on a terminal, plain lines when piped."""

import asyncio
import io
import re
import sys
import threading

import pytest
from rich.cells import cell_len

from mojiokoshi_adapters.console import ConsoleAdapter
from mojiokoshi_relay.adapter import Content, Line, NeedsOperator, Post

COLUMNS, ROWS = 40, 6


class Screen(io.StringIO):
    def isatty(self):
        return True

    def rows(self):
        """What a terminal would show, scrollback included."""
        rows, at = [""], 0
        for piece in re.findall(r"\x1b\[[\d;?]*[A-Za-z]|.", self.getvalue(), re.DOTALL):
            if piece == "\n":
                at += 1
                rows += [""] * (at == len(rows))
            elif piece == "\x1b[1A":
                at -= 1
                assert at >= max(0, len(rows) - ROWS), "the cursor cannot enter the scrollback"
            elif piece == "\x1b[2K":
                rows[at] = ""
            elif not re.fullmatch(r"\x1b\[[\d;]*m", piece):
                assert piece.isprintable(), f"unexpected control: {piece!r}"
                rows[at] += piece
        assert all(cell_len(row) < COLUMNS for row in rows), "a row that wraps cannot be redrawn"
        return [row.rstrip() for row in rows if row]


@pytest.fixture
def open_on(monkeypatch, http):
    for name in "FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE":
        monkeypatch.delenv(name, raising=False)
    for name, value in {"TERM": "xterm", "COLUMNS": COLUMNS, "LINES": ROWS}.items():
        monkeypatch.setenv(name, str(value))

    async def open_on(stream):
        monkeypatch.setattr(sys, "stdout", stream)
        adapter = ConsoleAdapter(ConsoleAdapter.Settings(), http)
        await adapter.open()
        return adapter

    return open_on


def said(*texts, start=0):
    return Content(
        lines=tuple(Line(f"10:00:{n:02}", "佐藤", t) for n, t in enumerate(texts, start))
    )


async def test_a_pipe_gets_plain_lines_with_changes_marked(open_on):
    adapter = await open_on(pipe := io.StringIO())
    await adapter.post(Post("0a", Content("定例", "live")))
    ref = (await adapter.post(Post("0b", said("十時", "はい")))).ref
    await adapter.edit("0c", ref, said("十一時", "はい", "では"))
    await adapter.edit("0d", ref, said("十一時", "はい"))
    assert pipe.getvalue().splitlines() == [
        "定例",
        "live",
        "10:00:00 佐藤: 十時",
        "10:00:01 佐藤: はい",
        "10:00:00 佐藤: 十一時 ✎",
        "10:00:02 佐藤: では",
        "10:00:02 佐藤: ✗",
    ]


async def test_a_pipe_is_utf8_whatever_the_code_page(open_on):
    adapter = await open_on(pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", newline=""))
    await adapter.post(Post("0a", said("はい")))
    assert pipe.buffer.getvalue() == "10:00:00 佐藤: はい\n".encode()


@pytest.mark.parametrize(
    ("stream", "name", "value"), [(Screen, "TERM", "dumb"), (io.StringIO, "FORCE_COLOR", "1")]
)
async def test_only_a_real_terminal_is_redrawn(open_on, monkeypatch, stream, name, value):
    monkeypatch.setenv(name, value)
    adapter = await open_on(output := stream())
    await adapter.edit("0b", (await adapter.post(Post("0a", said("十時")))).ref, said("十一時"))
    assert output.getvalue() == "10:00:00 佐藤: 十時\n10:00:00 佐藤: 十一時 ✎\n"


async def test_a_terminal_is_revised_in_place(open_on):
    adapter = await open_on(screen := Screen())
    first = await adapter.post(Post("0a", said("十時")))
    second = await adapter.post(Post("0b", said("はい", start=1)))
    await adapter.edit("0c", first.ref, said("十一時"))
    assert screen.rows() == ["10:00:00 佐藤: 十一時", "10:00:01 佐藤: はい"]
    await adapter.delete("0d", first.ref)
    await adapter.edit("0e", second.ref, said("まず", "はい"))
    assert screen.rows() == ["10:00:00 佐藤: まず", "10:00:01 佐藤: はい"]


async def test_each_speaker_keeps_a_colour_of_their_own(open_on):
    adapter = await open_on(screen := Screen())
    spoken = tuple(Line("10:00:00", name, "はい") for name in ("佐藤", "鈴木", "高橋", "佐藤"))
    await adapter.post(Post("0a", Content(lines=spoken)))
    colours = re.findall(r"\x1b\[1;(\d+)m", screen.getvalue())
    assert len(set(colours)) == 3 and colours[0] == colours[3]


async def test_a_wrapped_line_that_shrinks_leaves_nothing_behind(open_on):
    adapter = await open_on(screen := Screen())
    receipt = await adapter.post(Post("0a", said("あ" * 30, "はい")))
    assert "".join(screen.rows()).count("あ") == 30
    await adapter.edit("0b", receipt.ref, said("い", "はい"))
    assert screen.rows() == ["10:00:00 佐藤: い", "10:00:01 佐藤: はい"]


async def test_a_line_that_scrolled_away_is_revised_below(open_on):
    adapter = await open_on(screen := Screen())
    receipt = await adapter.post(Post("0a", said("十時", *"あいうえおか")))
    await adapter.edit("0b", receipt.ref, said("十一時", *"あいうえおか"))
    assert screen.rows()[-2:] == ["10:00:06 佐藤: か", "10:00:00 佐藤: 十一時 ✎"]


async def test_two_destinations_do_not_erase_each_other(open_on):
    screen = Screen()
    one, other = await open_on(screen), await open_on(screen)
    receipt = await one.post(Post("0a", said("十時")))
    await other.post(Post("0b", said("はい", start=1)))
    await one.edit("0c", receipt.ref, said("十一時"))
    assert screen.rows()[1:] == ["10:00:01 佐藤: はい", "10:00:00 佐藤: 十一時 ✎"]


async def test_speech_cannot_drive_or_style_the_terminal(open_on):
    adapter = await open_on(screen := Screen())
    await adapter.post(Post("0a", said("\x1b[2Ja\x07b\u202ec", "[red]a[/] :cat:")))
    assert screen.rows() == ["10:00:00 佐藤:  [2Ja b c", "10:00:01 佐藤: [red]a[/] :cat:"]


async def test_a_closed_pipe_needs_a_person(open_on):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError(32, "Broken pipe")

    with pytest.raises(NeedsOperator, match="Broken pipe"):
        await (await open_on(Closed())).post(Post("0a", said("はい")))


async def test_a_full_pipe_does_not_stall_the_event_loop(open_on):
    loop, drained = asyncio.get_running_loop(), threading.Event()

    class Full(io.StringIO):
        def write(self, text):
            loop.call_soon_threadsafe(drained.set)
            assert drained.wait(30)

    await (await open_on(Full())).post(Post("0a", said("はい")))
