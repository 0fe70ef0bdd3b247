"""Asks the person at the terminal."""

import sys
from collections.abc import Sequence

import typer

from mojiokoshi_relay.text import label, normalised


class Prompts:
    """The `Questions` that adapters are given."""

    def __init__(self) -> None:
        self.language = "ja"

    def pick(self, japanese: str, english: str) -> str:
        return japanese if self.language == "ja" else english

    def say(self, text: str) -> None:
        print(text)

    def text(self, question: str, default: str | None = None) -> str:
        return self._ask(question, default, hidden=False)

    def secret(self, question: str, optional: bool = False) -> str:
        question += self.pick("（入力は表示されません）", " (it will not show)")
        return self._ask(question, "" if optional else None, hidden=sys.stdin.isatty())

    def choose(self, question: str, options: Sequence[str]) -> int:
        print(f"\n{question}")
        for number, option in enumerate(options, 1):
            print(f"  {number}) {label(option, 200)}")
        answers = {normalised(option).lower(): index for index, option in enumerate(options)}
        answers |= {str(index + 1): index for index in range(len(options))}
        while (answer := self._word(self.pick("番号", "Number"), "1")) not in answers:
            last = len(options)
            print(self.pick(f"1 から {last} の番号を入力してください。", f"Type 1 to {last}."))
        return answers[answer]

    def confirm(self, question: str, default: bool) -> bool:
        answers = dict.fromkeys(("y", "yes", "はい"), True)
        answers |= dict.fromkeys(("n", "no", "いいえ"), False)
        while (answer := self._word(f"{question} (y/n)", "y" if default else "n")) not in answers:
            print(self.pick("y か n を入力してください。", "Type y or n."))
        return answers[answer]

    def _word(self, question: str, default: str) -> str:
        return normalised(self.text(question, default)).lower()

    def _ask(self, question: str, default: str | None, hidden: bool) -> str:
        while True:
            given = typer.prompt(question, default, hide_input=hidden, show_default=bool(default))
            if (answer := str(given).strip() or default) is not None:
                return answer
