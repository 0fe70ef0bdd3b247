"""Calls an adapter so that its bug, or its hang, costs only its own destination."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from mojiokoshi_relay.adapter import AdapterError, Channel, NeedsOperator, OutcomeUnknown, Receipt
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded, problem_of, unexpected
from mojiokoshi_relay.util.translation import Text

T = TypeVar("T")

_CALL_SECONDS = 60


async def guarded(call: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(_CALL_SECONDS):
            return await call
    except AdapterError:
        raise
    except FixNeeded as error:
        # The store may fail while it is asked for one of the adapter's secrets.
        problem = problem_of(error)
        raise problem.adapter_error(error.retry, **problem.values) from None
    except TimeoutError:
        raise OutcomeUnknown(Text("the platform did not answer in time")) from None
    except Exception as error:
        raise OutcomeUnknown(unexpected(error)) from None


def checked(receipt: object) -> Receipt:
    """Gives the receipt if it is valid. An unstorable value would stop every destination."""
    if (
        isinstance(receipt, Receipt)
        and is_storable(receipt.ref)
        and (receipt.thread is None or is_storable(receipt.thread))
        and isinstance(receipt.wait, int | float)
        and isinstance(receipt.requests, int)
        and isinstance(receipt.channel, Channel | None)
    ):
        return receipt
    raise bad_reply(Text("gave something other than a Receipt with a text as its ref"))


def is_storable(value: object) -> bool:
    return isinstance(value, str) and not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value)


def bad_reply(fault: str) -> NeedsOperator:
    return problems.BAD_REPLY.adapter_error(retry=False, fault=fault)
