"""A homeserver's refusals as the relay's errors. Its own wording is dropped: it can quote us."""

import re

from yarl import URL

from mojiokoshi_adapters.http import seconds
from mojiokoshi_relay.adapter import AdapterError, NeedsOperator, NotSent, RateLimited, Reply, Text

_LONGEST_ADDRESS = 200
NEW_TOKEN = Text(
    "log in again in the page's settings, or run `moji-relay init --config new.toml` and copy its "
    "access_token line"
)


def errcode(reply: Reply) -> str:
    """Gives the reply's Matrix error code. It is empty if there is none, as in a proxy's reply."""
    code = reply.body.get("errcode")
    return code if isinstance(code, str) and re.fullmatch(r"M_[A-Z_]{1,40}", code) else ""


def answered(reply: Reply) -> str:
    status = f"{reply.status} {errcode(reply)}".rstrip()
    return Text("the homeserver answered {status}", status=status)


def is_absent(reply: Reply) -> bool:
    # A proxy's bare 404 must not pass for "this room is not encrypted".
    return reply.status == 404 and errcode(reply) == "M_NOT_FOUND"


def is_forbidden(reply: Reply) -> bool:
    return reply.status == 403 and errcode(reply) == "M_FORBIDDEN"


def is_about_the_request(reply: Reply) -> bool:
    """Tells whether this is a homeserver's 403 that does not blame the account.

    A filter may pick any errcode.
    """
    is_matrix = isinstance(reply.body.get("errcode"), str)
    return reply.status == 403 and is_matrix and account_problem(reply) is None


def stated_wait(reply: Reply) -> float | None:
    header = seconds(reply.headers.get("Retry-After"))
    milliseconds = seconds(reply.body.get("retry_after_ms"))
    # The header rules, but it is rounded up to seconds, too coarse to learn the server's rate from.
    if milliseconds is not None and (header is None or abs(header - milliseconds / 1000) <= 1):
        return milliseconds / 1000
    return header


def check_token_kind(token: str) -> None:
    if token.startswith(("syr_", "mcr_", "mar_")):
        raise NeedsOperator(Text("that is a refresh token, not an access token"), NEW_TOKEN)


def login_refusal(reply: Reply) -> Text:
    """Words why a login got M_FORBIDDEN: the Matrix Authentication Service says only in prose."""
    words = str(reply.body.get("error")).lower()
    if "device limit" in words:
        return Text(
            "the account has as many devices as the homeserver allows; sign one out on its "
            "account page"
        )
    if "policy" in words:
        return Text("a policy of the homeserver bars this login; ask its admin to allow it")
    if "password" in words:
        return Text("wrong user name or password")
    return Text(
        "the homeserver refused the login; if the user name and password are right, ask its admin"
    )


def account_problem(reply: Reply) -> NeedsOperator | None:
    match errcode(reply):
        case "M_USER_LOCKED" | "M_USER_SUSPENDED" | "M_USER_DEACTIVATED":
            return NeedsOperator(
                Text("the Matrix account is locked, suspended or deactivated"),
                Text("ask the homeserver's admin to restore it"),
            )
        case "M_CONSENT_NOT_GIVEN":
            return NeedsOperator(
                Text("the Matrix account has not accepted the homeserver's terms"),
                Text("sign in as it in a Matrix app and accept them"),
            )
        case "M_RESOURCE_LIMIT_EXCEEDED":
            return NeedsOperator(
                Text("the homeserver is over a usage limit, or switched off"),
                Text("tell its admin"),
            )
    return None


def refusal(reply: Reply) -> AdapterError:
    """Gives the error that a reply means, for any request that changed nothing."""
    if reply.status == 429:
        return RateLimited(stated_wait(reply))
    if problem := account_problem(reply):
        return problem
    match reply.status, errcode(reply):
        case 401, "M_MISSING_TOKEN":
            return NeedsOperator(
                Text("the access token does not reach the homeserver"),
                Text("have the proxy before it pass on the Authorization header"),
            )
        case 401, _ if reply.body.get("soft_logout") is True:
            return NeedsOperator(
                Text("the access token has expired"),
                Text(
                    "{log_in}, or ask the homeserver's admin for a token that does not expire",
                    log_in=NEW_TOKEN,
                ),
            )
        case 401, _:
            return NeedsOperator(
                Text("the homeserver does not accept the access token"),
                Text(
                    "{log_in} (a token copied from a chat app expires, or ends when you sign out)",
                    log_in=NEW_TOKEN,
                ),
            )
        case 403, "":
            return NeedsOperator(
                answered(reply),
                Text("ask the admin of the homeserver or the proxy why this account is refused"),
            )
        case 403, _:
            return NeedsOperator(
                answered(reply), Text("ask the homeserver's admin why this account is refused")
            )
        case status, _ if 300 <= status < 400:
            return NeedsOperator(
                Text(
                    "the homeserver redirects to {address}",
                    address=_new_address(reply) or Text("another address"),
                ),
                Text("if that is its new address, set homeserver to it"),
            )
    return NotSent(answered(reply))


def _new_address(reply: Reply) -> str | None:
    """Gives a redirect's address without its log-in, query or fragment, which may be secret."""
    try:
        url = URL(reply.headers.get("Location", ""))
        base = re.split(r"/_matrix|;", url.raw_path)[0]
        address = f"{url.origin()}{base}".rstrip("/")
    except ValueError:
        return None
    is_safe = len(address) <= _LONGEST_ADDRESS and re.fullmatch(r"https?://[!-~]+", address)
    return address if is_safe else None
