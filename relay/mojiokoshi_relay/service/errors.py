"""What the service refused or sent wrongly, in words that quote no speech and no secret."""

import json
import math
import re
import time
from email.utils import parsedate_to_datetime
from typing import Self

from yarl import URL

from mojiokoshi_relay.util.errors import RelayError
from mojiokoshi_relay.util.translation import Text

_UNSTATED_WAIT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 3600
_DAY_SECONDS = 86_400
_LONGEST_ADDRESS = 200
_MOST_KEYS = 20
_WORD = re.compile(r"(?!mjk_|whsec_)[A-Za-z_][A-Za-z_.-]{0,39}[0-9]{0,2}")
_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array"}


class ServiceError(RelayError):
    """A request failed. `status` is None if no reply came, and `code` if the reply had none."""

    def __init__(
        self,
        text: str,
        *,
        code: str | None = None,
        status: int | None = None,
        retry_after: float | None = None,
        transient: bool = False,
    ) -> None:
        super().__init__(text)
        self.code = code
        self.status = status
        self.retry_after = retry_after
        self.transient = transient


class ShapeError(RelayError):
    """The service sent something of no form that we know. The text holds no value."""

    @classmethod
    def of(cls, what: str, fault: str, arrived: object) -> Self:
        return cls(
            about(what, Text("{fault}; got {outline}", fault=fault, outline=_outline(arrived)))
        )


def about(what: str, fault: str) -> Text:
    """Words an error for something that arrived but cannot be read."""
    return Text("{what}: {fault}", what=what, fault=fault)


def failed(request: str, why: str) -> Text:
    """Words an error for a request that was refused, or got no reply."""
    return Text("{request}: {why}", request=request, why=why)


def word(text: object) -> str:
    """Gives `text` if it looks like a key, type or code, else "?": it may be speech or a secret."""
    return text if isinstance(text, str) and _WORD.fullmatch(text) else "?"


def _outline(value: object, depth: int = 2) -> str:
    """Gives a value's keys and types, such as `{text: string, speaker: {id: number}}`."""
    if not isinstance(value, dict):
        return _JSON_TYPES.get(type(value), "null")
    if not depth:
        return "object"
    keys = [f"{word(key)}: {_outline(value[key], depth - 1)}" for key in list(value)[:_MOST_KEYS]]
    return "{" + ", ".join(keys + ["…"] * (len(value) > _MOST_KEYS)) + "}"


def refusal(
    what: str, status: int, retry_after: str | None, body: bytes, location: str | None = None
) -> ServiceError:
    """Makes the error for a reply that is no success.

    Only the code of an RFC 9457 problem is kept, since its prose may quote the request.
    """
    code = _code(body)
    answer = f"{status} {code}" if code else status
    text = failed(what, Text("the service answered {answer}", answer=answer))
    if code == "quota_exceeded":
        return ServiceError(
            Text("{answer}; its daily limit lasts until 00:00 UTC", answer=text),
            code=code,
            status=status,
            retry_after=_DAY_SECONDS - time.time() % _DAY_SECONDS,
        )
    if 300 <= status < 400:
        text = redirected(text, location, "base_url", cut_at="/v1/sessions")
    limited = code == "rate_limited" or status == 429
    transient = limited or status == 408 or status >= 500
    wait = stated_wait(retry_after) or (_UNSTATED_WAIT_SECONDS if limited else None)
    return ServiceError(
        text, code=code, status=status, retry_after=wait if transient else None, transient=transient
    )


def redirected(answer: str, location: str | None, setting: str, cut_at: str = "") -> Text:
    """Words the error for a 3xx, without the log-in, query or fragment, which may hold a secret."""
    try:
        url = URL(location or "")
        path = url.raw_path.partition(";")[0]
        address = f"{url.origin()}{path.partition(cut_at)[0] if cut_at else path}".rstrip("/")
    except ValueError:
        address = ""
    if len(address) > _LONGEST_ADDRESS or not re.fullmatch(r"(http|ws)s?://[!-~]+", address):
        return Text("{answer}; check {setting}", answer=answer, setting=setting)
    return Text(
        "{answer} and redirects to {address}; if that is its new address, correct {setting}",
        answer=answer,
        address=address,
        setting=setting,
    )


def stated_wait(header: str | None) -> float | None:
    """Gives a `Retry-After` in seconds: never so few as to spin, nor so many as to hang."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            # Proxies in front of the service may give a date.
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError, OSError):
            return None
    return None if math.isnan(seconds) else min(max(seconds, 1), _LONGEST_WAIT_SECONDS)


def _code(body: bytes) -> str | None:
    try:
        problem = json.loads(body.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return word(problem["code"]) if isinstance(problem, dict) and problem.get("code") else None
