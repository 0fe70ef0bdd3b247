"""When to ping, reconnect and stop. The service states these rules, except where marked."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from mojiokoshi_relay.util.translation import Text
from mojiokoshi_relay.util.waiting import backoff

PING_SECONDS = 15
SILENCE_SECONDS = 10
STABLE_SECONDS = 10
RATE_LIMITED_SECONDS = 30
# Our choice: the service names no limit, and pings begin only after `welcome`.
WELCOME_SECONDS = 15


class Stop(StrEnum):
    """Why a subscription is over."""

    ENDED = "ended"
    UNAUTHORIZED = "unauthorized"
    QUOTA_EXCEEDED = "quota_exceeded"
    SUPERSEDED = "superseded"
    PROTOCOL_VERSION_UNSUPPORTED = "protocol_version_unsupported"
    INVALID_MESSAGE = "invalid_message"
    REFUSED = "refused"
    """The service would not mint a token."""

    @property
    def fix(self) -> str:
        return _FIXES[self]


_FIXES = {
    Stop.UNAUTHORIZED: (
        Text(
            "check that the API key may read this session, and start the relay again; or, for a "
            "link, join with a new one"
        )
    ),
    Stop.QUOTA_EXCEEDED: Text("wait: the service's daily limit resets at 00:00 UTC"),
    Stop.SUPERSEDED: Text("if the meeting is still going on, start the relay again"),
    Stop.PROTOCOL_VERSION_UNSUPPORTED: Text("upgrade mojiokoshi-relay"),
    Stop.INVALID_MESSAGE: Text("upgrade mojiokoshi-relay"),
    Stop.REFUSED: Text("run `moji-relay check`"),
}


@dataclass(frozen=True, slots=True)
class Retry:
    cause: str
    at_least_seconds: float = 0


_ALWAYS_STOP = {
    "session_ended": Stop.ENDED,
    "unauthorized": Stop.UNAUTHORIZED,
    "quota_exceeded": Stop.QUOTA_EXCEEDED,
    "superseded": Stop.SUPERSEDED,
    "protocol_version_unsupported": Stop.PROTOCOL_VERSION_UNSUPPORTED,
}


def after_error(code: str, fatal: bool, token_expired: bool = False) -> Stop | Retry | None:
    """Gives what an `error` on the socket calls for. None means to read on."""
    if code == "unauthorized" and token_expired:
        return Retry("the token expired")
    if code in _ALWAYS_STOP:
        return _ALWAYS_STOP[code]
    if not fatal:
        return None
    if code == "invalid_message":
        return Stop.INVALID_MESSAGE
    if code == "rate_limited":
        return Retry("the service is limiting us", RATE_LIMITED_SECONDS)
    # Stated: an unknown code is handled as `internal` is. Assumed: that means a backoff.
    return Retry("the service reported a fatal error")


def after_refused_token(code: str | None) -> Stop:
    known = {"quota_exceeded": Stop.QUOTA_EXCEEDED, "session_ended": Stop.ENDED}
    return known.get(code or "", Stop.REFUSED)


class Backoff:
    def __init__(self, chance: Callable[[], float] = random.random) -> None:
        self._chance = chance
        self._failures = 0

    def next_wait(self, welcomed_seconds: float = 0) -> float:
        """Gives the seconds to wait after a connection that lived this long past its `welcome`."""
        if welcomed_seconds >= STABLE_SECONDS:
            self._failures = 0
        self._failures += 1
        return backoff(self._failures, 0.5, 30) * (1 - 0.5 * self._chance())
