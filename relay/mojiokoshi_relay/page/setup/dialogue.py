"""An interview as a row of steps, any of which can be answered again."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mojiokoshi_relay.page.setup.interview import Interview, Question
from mojiokoshi_relay.settings import problems, typed
from mojiokoshi_relay.util.errors import RelayError
from mojiokoshi_relay.util.translation import Text

_Key = tuple[str, str]


@dataclass
class AskedQuestion:
    question: Question
    said: list[str]
    trouble: list[str] = field(default_factory=list)
    """What the adapter said before it asked this question again."""


class Dialogue:
    def __init__(self, begin: Callable[[], Interview]) -> None:
        self._begin = begin
        self._interview: Interview | None = None
        self._answers: dict[_Key, str] = {}
        """The answers by question. A choice is kept as its text, since the options may change."""
        self.steps: list[AskedQuestion] = []
        """The questions so far. The last is being asked, unless there is an outcome."""
        self.outcome: Mapping[str, Any] | RelayError | None = None
        self.last_words: list[str] = []

    def suggested(self, question: Question) -> str:
        """Gives the earlier answer to a question, or else its default. Never gives a secret."""
        if question.kind == "secret":
            return ""
        return self._answers.get(_key(question), question.default)

    def keeps_secret(self, question: Question) -> bool:
        """Tells whether a blank answer stands for a secret that was given before."""
        return question.kind == "secret" and bool(self._answers.get(_key(question)))

    async def start(self) -> None:
        self.close()
        self._interview = interview = self._begin()
        self.steps, self.outcome = [], None
        await self._listen(interview)

    async def answer(self, at: int, given: str, drops_secret: bool = False) -> None:
        """Answers the step with that index. For a choice, `given` is the option's index."""
        question = self.steps[at].question
        answer = self._understood(question, given.strip(), drops_secret)
        if question.kind != "choice" and answer != self._answers.get(_key(question)):
            # The new answer may be another address, to which no earlier secret must be sent.
            self._forget_secrets(but_for=self.steps[:at])
        self._answers[_key(question)] = answer
        if self.outcome is None and at == len(self.steps) - 1:
            await self._give(answer)
        else:
            await self.repeat(through=question)

    async def repeat(self, through: Question | None = None) -> None:
        """Gives the known answers to a new interview, since an interview cannot go back.

        It stops after `through`, or at a question that has no answer or is asked a second time.
        """
        await self.start()
        given: set[_Key] = set()
        while self.outcome is None and _key(asked := self.steps[-1].question) not in given:
            given.add(_key(asked))
            answer = asked.options[0] if asked.only_waits else self._answers.get(_key(asked))
            if answer is None or answer not in (asked.options or [answer]):
                return
            await self._give(answer)
            if through and _key(asked) == _key(through):
                return

    def close(self) -> None:
        if self._interview:
            self._interview.close()

    def _understood(self, question: Question, given: str, drops_secret: bool) -> str:
        if question.kind == "choice":
            if given not in map(str, range(len(question.options))):
                raise problems.NOT_A_CHOICE.mistake(what=question.text)
            return question.options[int(given)]
        if len(given) > typed.LONGEST_ANSWER:
            raise problems.OVERLONG.mistake(what=question.text, most=typed.LONGEST_ANSWER)
        is_kept = self.keeps_secret(question) and not drops_secret
        answer = given or (self._answers[_key(question)] if is_kept else question.default)
        if not (answer or question.optional):
            raise problems.LEFT_BLANK.mistake(what=question.text)
        return answer

    async def _give(self, answer: str) -> None:
        assert self._interview
        options = self.steps[-1].question.options
        self._interview.answer(str(options.index(answer)) if options else answer)
        await self._listen(self._interview)

    async def _listen(self, interview: Interview) -> None:
        said, then = await interview.next_turn()
        keys = [_key(each.question) for each in self.steps]
        if isinstance(then, Question) and _key(then) in keys:
            return self._ask_again(keys.index(_key(then)), then, said)
        # A wait that is over is no step to go back to.
        if self.steps and self.steps[-1].question.only_waits:
            said = self.steps.pop().said + said
        if isinstance(then, Question):
            self.steps.append(AskedQuestion(then, said))
        else:
            self.last_words, self.outcome = said, then

    def _ask_again(self, at: int, question: Question, said: list[str]) -> None:
        earlier, *later = self.steps[at:]
        for step in (earlier, *later):
            if step.question.kind == "secret":
                self._answers.pop(_key(step.question), None)
        if question.options and all(each.question.only_waits for each in later):
            # The last choice led only back here, so an option that is new takes its place.
            self._answers.pop(_key(question), None)
            if len(new := set(question.options) - set(earlier.question.options)) == 1:
                self._answers[_key(question)] = new.pop()
        news = [each for each in said if each not in earlier.said]
        self.steps[at:] = [AskedQuestion(question, earlier.said, news)]

    def _forget_secrets(self, but_for: list[AskedQuestion]) -> None:
        kept = {_key(each.question) for each in but_for}
        self._answers = {k: v for k, v in self._answers.items() if k[0] != "secret" or k in kept}


def is_link(said: str) -> bool:
    """Tells whether a text is only a URL written in an adapter's code, and so holds no name."""
    is_literal = isinstance(said, Text) and not said.values
    return is_literal and re.fullmatch(r"https://[!-~]+", said) is not None


def _key(question: Question) -> _Key:
    return question.kind, question.text
