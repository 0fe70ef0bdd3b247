"""Draws demo.svg from a run of the real demo: `.venv/bin/python docs/draw_demo.py`. Unix only."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import time
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

COLUMNS = 74
CELL, ROW, MARGIN = 8, 24, 20
LAST_FRAME_SECONDS = 5
FONTS = "'BIZ UDGothic','Osaka-Mono','Noto Sans Mono CJK JP','MS Gothic',monospace"

Frames = list[tuple[float, list[str]]]


def record() -> Frames:
    """The screen's rows, with their colour codes, after each change."""
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "COLUMNS": str(COLUMNS), "LINES": "40", "TZ": "Asia/Tokyo"}
    demo = subprocess.Popen(
        [sys.executable, "-m", "mojiokoshi_relay", "demo"], stdout=theirs, env=os.environ | env
    )
    os.close(theirs)
    frames: Frames = []
    written = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            written += chunk
            if written.endswith(b"\n"):
                frames.append((time.monotonic(), screen(written.decode())))
    if demo.wait():
        sys.exit("the demo failed")
    return [(at - frames[0][0], rows) for at, rows in frames]


def screen(written: str) -> list[str]:
    rows = ["$ moji-relay demo"]
    for piece in re.findall(r"\x1b\[1A\x1b\[2K|.*\n", written):
        if piece.endswith("\n"):
            rows.append(piece.rstrip())
        else:
            rows.pop()
    return rows


def drawn(row: str, number: int) -> str:
    spans, column = [], 0
    for text, style, _ in Text.from_ansi(row).render(Console()):
        if words := text.strip():
            x = MARGIN + CELL * (column + len(text) - len(text.lstrip()))
            look = style.get_html_style(MONOKAI).replace("color:", "fill:") if style else ""
            # A fixed length keeps the columns, whichever font the reader has.
            spans.append(
                f'<text x="{x}" y="{MARGIN + ROW * number + 16}" style="{look.split(";")[0]}"'
                f' textLength="{CELL * cell_len(words)}">{escape(words)}</text>'
            )
        column += cell_len(text)
    return "".join(spans)


def picture(frames: Frames) -> str:
    """It loops, starting at the last frame, which is also all that a still viewer shows."""
    total = frames[-1][0] + LAST_FRAME_SECONDS
    ends = [at for at, _ in frames[1:]] + [total]
    lives: dict[tuple[str, int], tuple[float, float]] = {}
    for (start, rows), end in zip(frames, ends, strict=True):
        for number, row in enumerate(rows):
            lives[row, number] = lives.get((row, number), (start,))[0], end
    groups = [
        f'<g opacity="{int(end == total)}">{drawn(row, number)}<animate attributeName="opacity"'
        f' calcMode="discrete" values="0;1;0" keyTimes="0;{start / total:.4f};{end / total:.4f}"'
        f' dur="{total:.1f}s" begin="-{frames[-1][0] + 0.5:.1f}s" repeatCount="indefinite"/></g>'
        for (row, number), (start, end) in lives.items()
    ]
    width, height = CELL * COLUMNS + 2 * MARGIN, ROW * len(frames[-1][1]) + 2 * MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="16" fill="#d9d9d9">'
        '<rect width="100%" height="100%" rx="8" fill="#16181d"/>'
    )
    return "\n".join([head, *groups, "</svg>\n"])


if __name__ == "__main__":
    Path(__file__).with_name("demo.svg").write_text(picture(record()), encoding="utf-8")
