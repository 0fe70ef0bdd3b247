"""The real command on a pseudo-terminal."""

import asyncio
import contextlib
import os
import pty
import re
import sys

from tests.harness import eventually

# The terminal must become the process's own, or Ctrl-C would be no signal.
_MAIN = """
import fcntl, signal, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
from mojiokoshi_relay.cli import main
main()
"""


class Terminal:
    def __init__(self, child, keyboard):
        self._child, self._keyboard = child, keyboard
        self._received = b""
        self._answered, self.pid = 0, child.pid

    @property
    def written(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._keyboard, 65536):
                self._received += chunk
        return self._received.decode(errors="replace")

    def rows(self):
        """What stands on the screen now."""
        rows, at = [""], 0
        for piece in re.findall(r"\x1b\[[\d;?]*[A-Za-z]|[^\r]", self.written):
            if piece == "\n":
                at += 1
                rows += [""] * (at == len(rows))
            elif piece == "\x1b[1A":
                at -= 1
            elif piece == "\x1b[2K":
                rows[at] = ""
            elif len(piece) == 1:
                rows[at] += piece
        return [row.rstrip() for row in rows if row]

    async def answer(self, question, keys):
        def asked():
            fresh = self.written[self._answered :]
            return question in fresh and fresh.endswith(": ")

        await eventually(asked)
        self._answered = len(self.written)
        os.write(self._keyboard, keys.encode())

    async def close(self):
        """As its window does. Returns when the process has ended."""
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), self._keyboard)
        await asyncio.wait_for(self._child.wait(), 30)

    async def status(self):
        # A terminal that nobody reads fills up, and stops its writer.
        await eventually(lambda: self.written and self._child.returncode is not None, seconds=60)
        return self._child.returncode


@contextlib.asynccontextmanager
async def on_a_terminal(folder, *arguments):
    keyboard, screen = pty.openpty()
    os.set_blocking(keyboard, False)
    ours = ("MOJI_RELAY_", "TTY_", "FORCE_COLOR")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _MAIN, *arguments),
        cwd=folder,
        env=inherited | {"TERM": "xterm", "COLUMNS": "100", "LINES": "40"},
        stdin=screen,
        stdout=screen,
        stderr=screen,
        start_new_session=True,
    )
    try:
        yield Terminal(child, keyboard)
    finally:
        if child.returncode is None:
            child.kill()
        await child.wait()
        os.close(keyboard)
        os.close(screen)
