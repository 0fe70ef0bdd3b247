"""What a refusal from Discord means. Its wording can quote us, so only numbers are kept."""

from dataclasses import dataclass

from mojiokoshi_adapters.discord.settings import COPY_URL
from mojiokoshi_adapters.http import seconds
from mojiokoshi_relay.adapter import (
    AdapterError,
    ContentRefused,
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    RateLimited,
    Reply,
    Text,
)

FORUM_NEEDS_THREAD = 220001
NOT_A_FORUM = 220003
UNKNOWN_CHANNEL = 10003
THREAD_ARCHIVED = 50083
THREAD_CLOSED = {THREAD_ARCHIVED, 160005}

_UNKNOWN_MESSAGE = 10008
_UNKNOWN_WEBHOOK = 10015
_TAG_REQUIRED = 40067
_WRONG_TOKEN = 50027
_INVALID_FORM = 50035
_TOO_MANY_THREADS = 160006
_TOO_MANY_EDITS = {20022, 30046}
_SLOW_DOWN = {20016, 20028, 20029, 130000, *_TOO_MANY_EDITS}
_NO_ACCESS = {50001, 50013}
_AUTOMOD = {200000, 200001, 240000}
_BAD_CONTENT = {30015, 50006, _INVALID_FORM, 50109}
_TOO_LARGE = {40005, 50045}

# The longest wait that the limit which posts and edits share can ask for.
_CHANNEL_WINDOW_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Asked:
    """The facts about a request on which the meaning of its refusal depends."""

    method: str
    in_forum_post: bool
    """True in a thread that we opened, false in one that the user named."""
    channel_limit: str | None
    ip_limit: str


def error_code(reply: Reply) -> int:
    code = reply.body.get("code")
    return code if isinstance(code, int) else 0


def failure(reply: Reply, asked: Asked) -> AdapterError:
    code = error_code(reply)
    answer = f"HTTP {reply.status}"
    if code:
        answer = Text("{answer}, code {code}", answer=answer, code=code)
    if reply.status == 429 or code in _SLOW_DOWN:
        return _rate_limited(reply, asked)
    if known := _about_the_place(reply, asked):
        return known
    if reply.status >= 500:
        return OutcomeUnknown(Text("Discord failed ({answer})", answer=answer))
    if asked.method in ("POST", "PATCH"):
        if code in _AUTOMOD:
            return ContentRefused(
                Text("Discord's AutoMod blocked the message ({answer})", answer=answer)
            )
        if reply.status == 413 or code in _TOO_LARGE:
            return ContentRefused(
                Text("the file or message is too large for Discord ({answer})", answer=answer)
            )
        if code in _BAD_CONTENT:
            return ContentRefused(Text("Discord refused the message ({answer})", answer=answer))
    # A code that we do not know may have nothing to do with the content. Trying again loses none.
    if reply.status == 408 or code == NOT_A_FORUM or (reply.status == 400 and code):
        return NotSent(Text("Discord did not take the request ({answer})", answer=answer))
    return NeedsOperator(
        Text("the request was refused by Discord or on the way there ({answer})", answer=answer),
        Text("check webhook_url, and that no proxy or firewall blocks Discord"),
    )


def _rate_limited(reply: Reply, asked: Asked) -> RateLimited:
    in_body = seconds(reply.body.get("retry_after"))
    wait = seconds(reply.headers.get("Retry-After")) if in_body is None else in_body
    code, scope = error_code(reply), reply.headers.get("X-RateLimit-Scope")
    if code in _TOO_MANY_EDITS:
        return RateLimited(wait)
    is_global = reply.body.get("global") or "X-RateLimit-Global" in reply.headers
    # Cloudflare blocks the whole address, and answers with none of the API's fields.
    from_cloudflare = in_body is None and not code and not scope
    if is_global or scope == "global" or from_cloudflare:
        return RateLimited(wait, asked.ip_limit)
    its_own_limit = code in _SLOW_DOWN or (wait or 0) > _CHANNEL_WINDOW_SECONDS
    # If posts are limited too, the next one will be told so.
    if asked.method == "GET" or (asked.method != "POST" and its_own_limit):
        return RateLimited(wait)
    return RateLimited(wait, asked.channel_limit)


def _about_the_place(reply: Reply, asked: Asked) -> AdapterError | None:
    code = error_code(reply)
    fields = reply.body.get("errors")
    invalid = fields if code == _INVALID_FORM and isinstance(fields, dict) else {}
    # Discord restricts an address that keeps calling a dead webhook, hence no retry.
    if code == _UNKNOWN_WEBHOOK:
        return NeedsOperator(
            Text("the Discord webhook was deleted, or never existed"),
            Text(
                "create one under Edit Channel > Integrations > Webhooks and set webhook_url to it"
            ),
            retry=False,
        )
    # Code 0 is Discord's own answer to a path it lacks. A proxy's 404 has no code, and may pass.
    no_such_path = reply.status == 404 and reply.body.get("code") == 0
    if code == _WRONG_TOKEN or "webhook_id" in invalid or no_such_path:
        return NeedsOperator(Text("Discord says that webhook_url is wrong"), COPY_URL, retry=False)
    if code == _UNKNOWN_MESSAGE:
        return MessageGone(Text("the message was deleted"))
    if code == UNKNOWN_CHANNEL and asked.in_forum_post:
        return MessageGone(Text("the forum post was deleted"))
    if code == UNKNOWN_CHANNEL or "thread_id" in invalid:
        return NeedsOperator(
            Text("the Discord thread was deleted, or is not in the webhook's channel"),
            Text("set thread_id to a thread of that channel, or remove it (from webhook_url too)"),
        )
    if code in THREAD_CLOSED and (asked.method != "POST" or asked.in_forum_post):
        return MessageLocked(Text("the Discord thread is locked"))
    if code in THREAD_CLOSED:
        return NeedsOperator(
            Text("the Discord thread is locked"), Text("ask a moderator to unlock it")
        )
    if code == _TOO_MANY_THREADS:
        return NotSent(Text("the Discord server has too many active threads: close some"))
    if code == _TAG_REQUIRED:
        return NeedsOperator(
            Text("the Discord forum requires a tag on every post"),
            Text(
                "stop requiring tags in the forum's settings, or set thread_id to an existing post"
            ),
        )
    if code in _NO_ACCESS:
        return NeedsOperator(
            Text("the Discord webhook may not write there"),
            Text(
                "check the permissions of the channel and the thread, or use another channel's "
                "webhook"
            ),
        )
    return None
