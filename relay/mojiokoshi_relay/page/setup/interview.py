"""An adapter's interview, answered one question at a time.

`Questions` waits for each answer, so the interview has a thread and an event loop of its own.
"""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.adapter import Interviewer, Login
from mojiokoshi_relay.config.adapters import broken
from mojiokoshi_relay.settings.logins import Logins
from mojiokoshi_relay.util.errors import Problem, RelayError
from mojiokoshi_relay.util.translation import Text

WORK_SECONDS = 120
MOST_QUESTIONS, MOST_THREADS = 200, 8

_MOST_SAID = 50
_threads = threading.BoundedSemaphore(MOST_THREADS)

_BUSY = Problem("earlier set-ups have not ended yet", "wait a minute, or start the relay again")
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
        """A choice of one asks nothing, as in "Try again"."""
        return len(self.options) == 1


class Turn(NamedTuple):
    said: list[str]
    """Since the last answer."""
    then: Question | Mapping[str, Any] | RelayError
    """The next question, or the settings, or why there will be none."""


class Interview:
    def __init__(
        self, name: str, adapter: type[Interviewer], language: str, logins: Logins
    ) -> None:
        if not _threads.acquire(blocking=False):
            raise _BUSY.mistake()
        self._name, self._adapter = name, adapter
        self._turns: asyncio.Queue[Turn] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._asker = _Asker(language, self._hand_over, logins)
        self._task: asyncio.Task[Any] | None = None
        threading.Thread(target=self._run, name="interview", daemon=True).start()

    async def next_turn(self) -> Turn:
        try:
            return await asyncio.wait_for(self._turns.get(), WORK_SECONDS)
        except TimeoutError:
            self.close()
            return Turn([], _TOO_SLOW.error(seconds=WORK_SECONDS))

    def answer(self, answer: str) -> None:
        """For a choice, its index."""
        self._asker.answers.put(answer)

    def close(self) -> None:
        self._asker.closed = True
        self._asker.answers.put("")
        if task := self._task:
            # Its loop may have ended already.
            with suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _run(self) -> None:
        try:
            self._asker.tell(asyncio.run(self._conduct()))
        except RelayError as error:
            self._asker.tell(error)
        except BaseException as error:
            self._asker.tell(broken(self._name, Text("failed while asking"), error))
        finally:
            _threads.release()

    async def _conduct(self) -> Mapping[str, Any]:
        self._task = asyncio.current_task()
        async with open_connections() as connections:
            return dict(await self._adapter.interview(self._asker, connections.platforms))

    def _hand_over(self, turn: Turn) -> None:
        # The relay may have stopped meanwhile.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._turns.put_nowait, turn)


class _Asker:
    """The `Questions` that the adapter is given, in the interview's thread."""

    def __init__(self, language: str, hand_over: Callable[[Turn], None], logins: Logins) -> None:
        self.language, self._hand_over, self._logins = language, hand_over, logins
        self.answers: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.closed = False
        self._said: deque[str] = deque(maxlen=_MOST_SAID)
        self._asked = 0

    def say(self, text: str) -> None:
        self._said.append(str(text))

    def text(self, question: str, default: str | None = None) -> str:
        return self._ask(Question("text", question, default is not None, default or ""))

    def secret(self, question: str, optional: bool = False) -> str:
        return self._ask(Question("secret", question, optional))

    def choose(self, question: str, options: Sequence[str]) -> int:
        return int(self._ask(Question("choice", question, options=tuple(map(str, options)))))

    async def log_in(self, key: object, log_in: Callable[[], Awaitable[Login]]) -> Login:
        return await self._logins.once(key, log_in)

    def tell(self, then: Question | Mapping[str, Any] | RelayError) -> None:
        if not self.closed:
            self._hand_over(Turn(list(self._said), then))
        self._said.clear()

    def _ask(self, question: Question) -> str:
        self._asked += 1
        if self._asked > MOST_QUESTIONS:
            self.tell(_ENDLESS.error(most=MOST_QUESTIONS))
            self.closed = True
        self.tell(question)
        answer = "" if self.closed else self.answers.get()
        if self.closed:
            # An adapter that catches every `Exception` lets this one through.
            raise asyncio.CancelledError
        return answer
