"""What the adapters' interviews share."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from mojiokoshi_relay.adapter import NotSent, Questions, RateLimited, Text

T = TypeVar("T")


async def patiently(ask: Questions, call: Callable[[], Awaitable[T]]) -> T:
    """Offers to repeat a call after a fault that may pass, so that no answer has to be retyped."""
    while True:
        try:
            return await call()
        except RateLimited as error:
            minutes = int((error.seconds or 0) // 60) + 1
            wait = Text("Too many attempts. Wait {minutes} min before the next.", minutes=minutes)
        except NotSent as error:
            wait = Text("That did not go through: {why}. Your answers are kept.", why=str(error))
        await ask.choose(wait, [Text("Try again")])
