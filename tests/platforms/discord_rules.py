"""What the fake Discord refuses: bad bodies and too many requests."""

import json
import math
from collections import deque
from functools import cache

from jsonschema import Draft202012Validator

from tests.platforms.base import SHARED
from tests.platforms.discord_text import SUPPRESS_EMBEDS, SUPPRESS_NOTIFICATIONS

SPECIFICATION = SHARED / "platforms" / "data" / "discord-webhook-openapi.json"
FILE_BYTES = 10 * 2**20

_EDIT_FIELDS = {"content", "allowed_mentions", "flags", "attachments"}
_POST_FIELDS = _EDIT_FIELDS | {"thread_name"}


class Refusal(Exception):
    def __init__(self, status, code, message, headers=None, **more):
        self.status = status
        self.headers = headers or {}
        self.body = {"message": message, **({} if code is None else {"code": code}), **more}


def invalid(field, why):
    errors = {field: {"_errors": [{"code": "INVALID", "message": why}]}}
    return Refusal(400, 50035, "Invalid Form Body", errors=errors)


def too_many(wait, scope, code=None):
    headers = {"Retry-After": str(math.ceil(wait)), "X-RateLimit-Scope": scope}
    if scope == "global":
        headers["X-RateLimit-Global"] = "true"
    body = {"retry_after": math.ceil(wait * 1000) / 1000, "global": scope == "global"}
    return Refusal(429, code, "You are being rate limited.", headers, **body)


class Window:
    """At most `limit` requests in any `seconds`."""

    def __init__(self, limit, seconds):
        self.limit = limit
        self.seconds = seconds
        self._times = deque()

    def remaining(self, now):
        while self._times and self._times[0] <= now - self.seconds:
            self._times.popleft()
        return self.limit - len(self._times)

    def reset_after(self, now):
        return self._times[0] + self.seconds - now if self._times else 0

    def check(self, now, scope):
        if not self.remaining(now):
            raise too_many(self.reset_after(now), scope)

    def spend(self, now):
        self._times.append(now)


def check_body(body, files, *, edit):
    # Discord ignores a field that it does not know, which would hide a typing error of ours.
    for field in body.keys() - (_EDIT_FIELDS if edit else _POST_FIELDS):
        raise invalid(field, "The fake does not take this field here.")
    if len(body.get("content") or "") > 2000:
        raise invalid("content", "Must be 2000 or fewer in length.")
    if "thread_name" in body and not 1 <= len(body["thread_name"].strip()) <= 100:
        raise invalid("thread_name", "Must be between 1 and 100 in length.")
    if (body.get("flags") or 0) & ~(SUPPRESS_EMBEDS | (0 if edit else SUPPRESS_NOTIFICATIONS)):
        raise invalid("flags", "This flag cannot be set here.")
    if len(files) > 10:
        raise Refusal(400, 30015, "Maximum number of attachments in a message reached")
    if any(len(data) > FILE_BYTES for data in files.values()):
        raise Refusal(413, 40005, "Request entity too large")
    if any(int(listed["id"]) >= len(files) for listed in body.get("attachments") or []):
        raise invalid("attachments", "Attachment data not found.")
    if not (files or (body.get("content") or "").strip()):
        raise Refusal(400, 50006, "Cannot send an empty message")


def check_schema(body, *, edit):
    if validator := _validator(edit):
        for error in validator.iter_errors(body):
            raise invalid(str(error.path[0]) if error.path else "body", error.message)


@cache
def _validator(edit):
    if not SPECIFICATION.exists():
        return None
    components = json.loads(SPECIFICATION.read_text(encoding="utf-8"))["components"]
    name = "IncomingWebhookUpdateRequestPartial" if edit else "IncomingWebhookRequestPartial"
    return Draft202012Validator({"$ref": f"#/components/schemas/{name}", "components": components})
