"""An adapter's interview, answered one question at a time."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.adapter import Interviewer, Login
from mojiokoshi_relay.config.adapters import broken_adapter
from mojiokoshi_relay.settings.logins import Logins
from mojiokoshi_relay.util.errors import Problem, RelayError
from mojiokoshi_relay.util.translation import Text

WORK_SECONDS = 120
MOST_QUESTIONS = 200

_MOST_SAID = 50

_TOO_SLOW = Problem("the platform has not answered in {seconds} seconds", "try again later")
_ENDLESS = Problem("the set-up has asked {most} questions", "start it again")


class Question(NamedTuple):
    kind: Literal["text", "secret", "choice"]
    text: str
    optional: bool = False
    default: str = ""
    options: tuple[str, ...] = ()

    @property
    def only_waits(self) -> bool:
        """Tells whether this is a choice of one option, such as "Try again", which asks nothing."""
        return len(self.options) == 1


class Turn(NamedTuple):
    said: list[str]
    """What the adapter has said since the last answer."""
    then: Question | Mapping[str, Any] | RelayError
    """The next question, or the settings, or why there will be none."""


class Interview:
    """Runs an adapter's interview as a task. It is also the `Questions` that the adapter asks."""

    def __init__(
        self, name: str, adapter: type[Interviewer], language: str, logins: Logins
    ) -> None:
        self.language, self._logins = language, logins
        self._turns: asyncio.Queue[Turn] = asyncio.Queue()
        self._answers: asyncio.Queue[str] = asyncio.Queue()
        self._said: deque[str] = deque(maxlen=_MOST_SAID)
        self._asked = 0
        self._task = asyncio.create_task(self._conduct(name, adapter), name="interview")

    async def next_turn(self) -> Turn:
        try:
            return await asyncio.wait_for(self._turns.get(), WORK_SECONDS)
        except TimeoutError:
            self.close()
            return Turn([], _TOO_SLOW.error(seconds=WORK_SECONDS))

    def answer(self, answer: str) -> None:
        """Answers the last question. The answer to a choice is its index."""
        self._answers.put_nowait(answer)

    def close(self) -> None:
        self._task.cancel()

    def say(self, text: str) -> None:
        self._said.append(str(text))

    # These count a question even if it is never awaited, or a loop of them would never yield.
    def text(self, question: str, default: str | None = None) -> Coroutine[Any, Any, str]:
        return self._ask(
            self._counted(Question("text", question, default is not None, default or ""))
        )

    def secret(self, question: str, optional: bool = False) -> Coroutine[Any, Any, str]:
        return self._ask(self._counted(Question("secret", question, optional)))

    def choose(self, question: str, options: Sequence[str]) -> Coroutine[Any, Any, int]:
        asked = self._counted(Question("choice", question, options=tuple(map(str, options))))

        async def index() -> int:
            return int(await self._ask(asked))

        return index()

    async def log_in(self, key: object, log_in: Callable[[], Awaitable[Login]]) -> Login:
        return await self._logins.once(key, log_in)

    async def _conduct(self, name: str, adapter: type[Interviewer]) -> None:
        try:
            async with open_connections() as connections:
                settings = dict(await adapter.interview(self, connections.platforms))
        except RelayError as error:
            self._end_turn(error)
        except (Exception, SystemExit) as error:
            self._end_turn(broken_adapter(name, Text("failed while asking"), error))
        else:
            self._end_turn(settings)

    def _counted(self, question: Question) -> Question:
        self._asked += 1
        if self._asked > MOST_QUESTIONS:
            self._end_turn(_ENDLESS.error(most=MOST_QUESTIONS))
            # An adapter that catches every `Exception` lets this one through.
            raise asyncio.CancelledError
        return question

    async def _ask(self, question: Question) -> str:
        self._end_turn(question)
        return await self._answers.get()

    def _end_turn(self, then: Question | Mapping[str, Any] | RelayError) -> None:
        self._turns.put_nowait(Turn(list(self._said), then))
        self._said.clear()
