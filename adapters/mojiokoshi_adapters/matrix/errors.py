"""A homeserver's refusals as the relay's errors. Its own wording is dropped: it can quote us."""

import re

from mojiokoshi_adapters.http import Reply, seconds
from mojiokoshi_relay.adapter import AdapterError, NeedsOperator, NotSent, RateLimited


def errcode(reply: Reply) -> str:
    """Empty if the reply is not a Matrix error, as when a proxy gave it."""
    code = reply.body.get("errcode")
    return code if isinstance(code, str) and re.fullmatch(r"M_[A-Z_]{1,40}", code) else ""


def answered(reply: Reply) -> str:
    return f"the homeserver answered {reply.status} {errcode(reply)}".rstrip()


def is_absent(reply: Reply) -> bool:
    # A proxy's bare 404 must not pass for "this room is not encrypted".
    return reply.status == 404 and errcode(reply) == "M_NOT_FOUND"


def is_forbidden(reply: Reply) -> bool:
    return reply.status == 403 and errcode(reply) == "M_FORBIDDEN"


def stated_wait(reply: Reply) -> float | None:
    # The header is rounded up to seconds, too coarse to learn the server's rate from.
    milliseconds = seconds(reply.body.get("retry_after_ms"))
    if milliseconds is not None:
        return milliseconds / 1000
    return seconds(reply.headers.get("Retry-After"))


def refusal(reply: Reply) -> AdapterError:
    """What a reply means, whichever request got it, if that request changed nothing."""
    match reply.status, errcode(reply):
        case 429, _:
            return RateLimited(stated_wait(reply))
        case _, "M_USER_LOCKED" | "M_USER_SUSPENDED" | "M_USER_DEACTIVATED":
            return NeedsOperator(
                "the Matrix account is locked, suspended or deactivated",
                "ask the homeserver's admin to restore it",
            )
        case _, "M_CONSENT_NOT_GIVEN":
            return NeedsOperator(
                "the Matrix account has not accepted the homeserver's terms",
                "sign in as it in a Matrix app and accept them",
            )
        case 401, _:
            return NeedsOperator(
                "the homeserver does not accept the access token",
                "log in again with `moji-relay init --config new.toml`, and copy its access_token "
                "line (a token copied from a chat app expires, or ends when you sign out)",
            )
        case 403, _:
            return NeedsOperator(
                answered(reply), "ask the homeserver's admin why this account is refused"
            )
        case status, _ if 300 <= status < 400:
            return NeedsOperator(
                "the homeserver redirects to another address", "set homeserver to its new address"
            )
    return NotSent(answered(reply))
