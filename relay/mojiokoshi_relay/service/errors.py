"""Why an HTTP call to the service failed, and whether to make it again."""

import math
import re
import time
from email.utils import parsedate_to_datetime

from yarl import URL

from mojiokoshi_relay.service.parsing import ShapeError, decode, word
from mojiokoshi_relay.util.errors import AdapterError

_UNSTATED_WAIT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 3600
_DAY_SECONDS = 86_400
_LONGEST_ADDRESS = 200


class ServiceError(AdapterError):
    """`status` is None if no reply came, and `code` if the reply had none."""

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


def refusal(
    what: str, status: int, retry_after: str | None, body: bytes, location: str | None = None
) -> ServiceError:
    """Only the code of an RFC 9457 problem is kept: its prose may quote the request."""
    code = _code(body)
    text = f"{what}: the service answered {status}" + (f" {code}" if code else "")
    if code == "quota_exceeded":
        return ServiceError(
            f"{text}; its daily limit lasts until 00:00 UTC",
            code=code,
            status=status,
            retry_after=_DAY_SECONDS - time.time() % _DAY_SECONDS,
        )
    if 300 <= status < 400:
        text += redirect(location, "base_url", cut_at="/v1/sessions")
    limited = code == "rate_limited" or status == 429
    transient = limited or status == 408 or status >= 500
    wait = stated_wait(retry_after) or (_UNSTATED_WAIT_SECONDS if limited else None)
    return ServiceError(
        text, code=code, status=status, retry_after=wait if transient else None, transient=transient
    )


def redirect(location: str | None, setting: str, cut_at: str = "") -> str:
    """How to end the text for a 3xx. A log-in, query or fragment could hold a secret."""
    try:
        url = URL(location or "")
        path = url.raw_path.partition(";")[0]
        address = f"{url.origin()}{path.partition(cut_at)[0] if cut_at else path}".rstrip("/")
    except ValueError:
        address = ""
    if len(address) > _LONGEST_ADDRESS or not re.fullmatch(r"(http|ws)s?://[!-~]+", address):
        return f"; check {setting}"
    return f" and redirects to {address}; if that is its new address, correct {setting}"


def stated_wait(header: str | None) -> float | None:
    """The seconds of a `Retry-After`: never so few as to spin, nor so many as to hang for good."""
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
        problem = decode(body, "problem", lambda _: None)
    except ShapeError:
        return None
    return word(problem["code"]) if isinstance(problem, dict) and problem.get("code") else None
