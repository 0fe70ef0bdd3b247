"""Requests to one homeserver as one user."""

import json
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import aiohttp

from mojiokoshi_adapters.matrix.errors import (
    account_problem,
    answered,
    check_token_kind,
    errcode,
    is_absent,
    refusal,
    stated_wait,
)
from mojiokoshi_adapters.matrix.settings import parse_homeserver
from mojiokoshi_relay.adapter import (
    ContentRefused,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    RateLimited,
    Reply,
    Text,
    attempt,
)

Json = dict[str, Any]

DEVICE_NAME = "mojiokoshi-relay"

_PLATFORM = Text("the homeserver")


def path(*segments: str) -> str:
    return "/_matrix/client/v3/" + "/".join(quote(segment, safe="") for segment in segments)


def server_of(user: str) -> str:
    return user.partition(":")[2]


def nested(value: object, *names: str) -> Json:
    """Gives the object under these names, or an empty object if something else is there."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def is_relay_device(device_keys: Json) -> bool:
    return nested(device_keys, "unsigned").get("device_display_name") == DEVICE_NAME


async def discover(http: aiohttp.ClientSession, given: str) -> str:
    """Gives the base URL of the client API: `given`, or the URL that it delegates to."""
    reply = await _harmless(http, "GET", f"{given}/_matrix/client/versions")
    if "versions" in reply.body:
        return given
    redirects = 300 <= reply.status < 400
    try:
        base = await _delegate(http, given)
    except NotSent:
        if not redirects:
            raise
        base = None
    if base:
        reply = await _harmless(http, "GET", f"{base}/_matrix/client/versions")
        if "versions" in reply.body:
            return base
    if reply.status >= 500 or reply.status == 429 or 300 <= reply.status < 400:
        raise refusal(reply)
    fix = Text("set homeserver to the one that your Matrix app shows in its settings")
    if reply.status == 403:
        fix = Text("{fix}, and check that no proxy or firewall refuses it", fix=fix)
    raise NeedsOperator(
        Text("no Matrix homeserver answers at that address (HTTP {status})", status=reply.status),
        fix,
    )


async def _delegate(http: aiohttp.ClientSession, given: str) -> str | None:
    reply = await _harmless(http, "GET", f"{given}/.well-known/matrix/client", allow_redirects=True)
    match reply.body:
        case {"m.homeserver": {"base_url": str(url)}}:
            try:
                base = parse_homeserver(url)
            except ValueError:
                return None
            # The token goes unencrypted only where the operator wrote http:// themselves.
            return None if given.startswith("https:") and base.startswith("http:") else base
    if reply.status >= 500:
        raise refusal(reply)
    return None


@dataclass(frozen=True, slots=True)
class Client:
    http: aiohttp.ClientSession
    base: str
    token: str = field(default="", repr=False)

    async def ask(self, method: str, where: str, **options: Any) -> Reply:
        """Makes a request that shows nothing to readers, so a lost reply counts as not sent."""
        headers = self._headers | options.pop("headers", {})
        return await _harmless(self.http, method, self.base + where, headers=headers, **options)

    async def get(self, where: str, **query: str) -> Json:
        return body_of(await self.ask("GET", where, params=query))

    async def post(self, where: str, body: Json) -> Json:
        return body_of(await self.ask("POST", where, json=body))

    async def get_optional(self, where: str, **query: str) -> Json | None:
        reply = await self.ask("GET", where, params=query)
        return None if is_absent(reply) else body_of(reply)

    async def pages(
        self, where: str, cursor: str, size: int = 100, /, **query: str
    ) -> AsyncGenerator[list[Json], None]:
        """Yields pages of events. `cursor` is the field in which a reply names the next page."""
        while True:
            page = await self.get(where, limit=str(size), **query)
            if "chunk" not in page:
                raise NotSent(Text("the homeserver's reply lists no events"))
            yield page["chunk"]
            if page.get(cursor) in (None, query.get("from")):
                return
            query["from"] = page[cursor]

    async def whoami(self) -> Json:
        check_token_kind(self.token)
        identity = await self.get(path("account", "whoami"))
        if "user_id" not in identity:
            raise NotSent(Text("the homeserver's reply names no user"))
        return identity

    async def keys_of(self, *users: str) -> Json:
        """Gives the devices and identities of a server's users; with `failures`, only of some."""
        wanted: Json = {"device_keys": {user: [] for user in users}}
        listing = await self.post(path("keys", "query"), wanted)
        if listing.get("failures") and not listing.get("device_keys"):
            raise NotSent(Text("the homeserver's reply lists no keys"))
        return listing

    async def claim_keys(self, wanted: Json) -> Json:
        reply = await self.post(path("keys", "claim"), {"one_time_keys": wanted})
        # Users of a server that did not answer would look as if they had no keys.
        if reply.get("failures"):
            raise NotSent(Text("the homeserver's reply lists no keys"))
        return reply

    async def upload(self, data: bytes, content_type: str, **query: str) -> str:
        """Uploads a file and gives its mxc:// address. Nobody sees it until an event names it."""
        reply = await self.ask(
            "POST",
            "/_matrix/media/v3/upload",
            params=query,
            data=data,
            headers={"Content-Type": content_type},
        )
        # A server that takes no files must not stop the speech of later meetings.
        if reply.status in (400, 403, 404, 413) and not account_problem(reply):
            raise ContentRefused(Text("{answer} to the file", answer=answered(reply)))
        if not isinstance(uri := body_of(reply).get("content_uri"), str):
            raise NotSent(Text("the homeserver's reply names no file"))
        return uri

    async def put_event(self, where: str, content: Mapping[str, Any], limit: str) -> Reply:
        """Sends an event. Gives the reply if it has an event id, or is a 4xx for `Room` to read."""
        reply = await attempt(
            self.http,
            _PLATFORM,
            "PUT",
            self.base + where,
            headers=self._headers | {"Content-Type": "application/json"},
            data=json.dumps(content, ensure_ascii=False).encode(),
        )
        if reply.status == 429:
            raise RateLimited(stated_wait(reply), limit)
        if reply.status == 413 or errcode(reply) == "M_TOO_LARGE":
            raise ContentRefused(answered(reply))
        if reply.status >= 500 or (reply.status < 300 and "event_id" not in reply.body):
            raise OutcomeUnknown(answered(reply))
        return reply

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


async def _harmless(http: aiohttp.ClientSession, method: str, url: str, **options: Any) -> Reply:
    try:
        return await attempt(http, _PLATFORM, method, url, **options)
    except OutcomeUnknown as error:
        raise NotSent(str(error)) from None


def body_of(reply: Reply) -> Json:
    # A maintenance page can come with a 200.
    if reply.status != 200 or "json" not in reply.headers.get("Content-Type", ""):
        raise refusal(reply)
    return reply.body
