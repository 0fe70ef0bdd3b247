"""An interview as a row of steps, along which one can go back."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mojiokoshi_relay.app.settings import problems, typed
from mojiokoshi_relay.app.setup.interview import Interview, Question
from mojiokoshi_relay.util.errors import AdapterError
from mojiokoshi_relay.util.translation import Text


@dataclass
class Step:
    question: Question
    said: list[str]
    trouble: list[str] = field(default_factory=list)
    """What was said before it was asked again."""
    answer: str = field(default="", repr=False)
    """For a choice, the option's text: a list may have changed by the time it is given again."""


class Dialogue:
    def __init__(self, begin: Callable[[], Interview]) -> None:
        self._begin = begin
        self._interview: Interview | None = None
        self._typed: dict[str, str] = {}
        self.steps: list[Step] = []
        """The last is being asked, unless there is an outcome."""
        self.outcome: Mapping[str, Any] | AdapterError | None = None
        self.last_words: list[str] = []

    @property
    def suggested(self) -> str:
        """What was answered to this question before, unless that was a secret."""
        question = self.steps[-1].question
        return self._typed.get(question.text, question.default)

    async def start(self) -> None:
        self.close()
        self._interview = interview = self._begin()
        self.steps, self.outcome = [], None
        await self._listen(interview)

    async def answer(self, given: str) -> None:
        """For a choice, its index."""
        assert self._interview
        step = self.steps[-1]
        question, given = step.question, given.strip()
        if question.kind == "choice":
            if given not in map(str, range(len(question.options))):
                raise problems.NOT_A_CHOICE.mistake(what=question.text)
        elif len(given) > typed.LONGEST_ANSWER:
            raise problems.OVERLONG.mistake(what=question.text, most=typed.LONGEST_ANSWER)
        elif not (given := given or question.default) and not question.optional:
            raise problems.LEFT_BLANK.mistake(what=question.text)
        step.answer = question.options[int(given)] if question.kind == "choice" else given
        if question.kind != "secret":
            self._typed[question.text] = step.answer
        self._interview.answer(given)
        await self._listen(self._interview)

    async def back(self) -> bool:
        """False if there is no earlier question.

        An interview only goes forward, so a new one is given the answers that came before.
        """
        if not (answered := self.steps[: None if self.outcome is not None else -1]):
            return False
        await self.start()
        for earlier in answered[:-1]:
            if self.outcome is not None or (step := self.steps[-1]).trouble:
                break
            asked, answer = step.question, earlier.answer
            if not _is_same(asked, earlier.question) or answer not in (asked.options or [answer]):
                break
            await self.answer(str(asked.options.index(answer)) if asked.options else answer)
        return True

    def close(self) -> None:
        if self._interview:
            self._interview.close()

    async def _listen(self, interview: Interview) -> None:
        said, then = await interview.next_turn()
        if not isinstance(then, Question):
            self.last_words, self.outcome = said, then
            return
        for at, earlier in enumerate(self.steps):
            if _is_same(earlier.question, then):
                news = [each for each in said if each not in earlier.said]
                self.steps[at:] = [Step(then, earlier.said, news)]
                return
        self.steps.append(Step(then, said))


def is_link(said: str) -> bool:
    """Only an address that stands alone in an adapter's source, and so holds nobody's name."""
    is_literal = isinstance(said, Text) and not said.values
    return is_literal and re.fullmatch(r"https://[!-~]+", said) is not None


def _is_same(one: Question, other: Question) -> bool:
    return (one.kind, one.text) == (other.kind, other.text)
