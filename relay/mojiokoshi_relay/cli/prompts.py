"""Asks the person at the terminal."""

import os
import sys
from collections.abc import Sequence

import typer

from mojiokoshi_relay.util.text import normalised, short_name
from mojiokoshi_relay.util.translation import Text, translated

_YES = ("y", "yes", "はい")


def at_a_terminal() -> bool:
    """Tells whether a person can be asked. In the background, reading would stop the process."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    try:
        return sys.platform == "win32" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True


def is_yes(typed: str) -> bool:
    return normalised(typed).lower() in _YES


def confirmed(question: str) -> bool:
    """Asks a yes-or-no question. Anything but a yes is a no."""
    print(f"{question} (y/n) [n]: ", end="", file=sys.stderr, flush=True)
    return is_yes(sys.stdin.buffer.readline().decode(errors="replace").strip())


class Prompts:
    """Asks questions at the terminal. Each blocks the event loop, which has no other work."""

    def __init__(self) -> None:
        self.language = "ja"

    def say(self, text: str) -> None:
        print(self._words(text))

    async def text(self, question: str, default: str | None = None) -> str:
        return self._ask(question, default, hidden=False)

    async def secret(self, question: str, optional: bool = False) -> str:
        question = Text("{question} (it will not show)", question=question)
        return self._ask(question, "" if optional else None, hidden=sys.stdin.isatty())

    async def choose(self, question: str, options: Sequence[str]) -> int:
        print(f"\n{self._words(question)}")
        options = list(map(self._words, options))
        for number, option in enumerate(options, 1):
            print(f"  {number}) {short_name(option, 200)}")
        answers = {normalised(option).lower(): index for index, option in enumerate(options)}
        answers |= {str(index + 1): index for index in range(len(options))}
        while (answer := self._word(Text("Number"), "1")) not in answers:
            self.say(Text("Type 1 to {last}.", last=len(options)))
        return answers[answer]

    def confirm(self, question: str, default: bool) -> bool:
        answers = dict.fromkeys(_YES, True)
        answers |= dict.fromkeys(("n", "no", "いいえ"), False)
        question = f"{self._words(question)} (y/n)"
        while (answer := self._word(question, "y" if default else "n")) not in answers:
            self.say(Text("Type y or n."))
        return answers[answer]

    def _words(self, text: str) -> str:
        return translated(text, self.language)

    def _word(self, question: str, default: str) -> str:
        return normalised(self._ask(question, default, hidden=False)).lower()

    def _ask(self, question: str, default: str | None, hidden: bool) -> str:
        question = self._words(question)
        while True:
            given = typer.prompt(question, default, hide_input=hidden, show_default=bool(default))
            if (answer := str(given).strip() or default) is not None:
                return answer
