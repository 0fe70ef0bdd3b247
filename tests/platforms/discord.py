"""A fake Discord on loopback, built from Discord's documentation: the server and its fixtures."""

import json
import math
import re
import time
from dataclasses import dataclass, field

import pytest
from aiohttp import web

from tests.platforms import discord_rules
from tests.platforms.discord_room import Channel, DiscordRoom
from tests.platforms.discord_rules import Refusal, Window, invalid

_PATH = re.compile(
    r"/api(/v(?P<version>\d+))?/webhooks/(?P<id>\d+)/(?P<token>[\w.-]+)"
    r"(/messages/(?P<message>\d+))?"
)
_USER_AGENT = re.compile(r"DiscordBot \([^\s,]+, [^\s)]+\)")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    at: float
    """When it arrived, by the fake's clock."""
    body: dict | None = None
    files: dict = field(default_factory=dict)
    status: int | None = None
    """None while it is held, and for good if its reply was dropped."""
    code: int | None = None


class FakeDiscord:
    """Use as `async with FakeDiscord() as discord`. `check_schemas=False` is faster."""

    def __init__(self, check_schemas=True, clock=time.monotonic):
        self.check_schemas = check_schemas
        self.clock = clock
        self.requests = []
        self._rooms = {}
        self._per_address = Window(50, 1)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**25)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        for room in self._rooms.values():
            room.hang = False
        await self._runner.cleanup()

    def room(self, limited=False, *, forum=False, channel=None):
        """A fresh webhook, on a channel of its own unless `channel` is another room's."""
        room = DiscordRoom(self, channel or Channel(forum), limited)
        self._rooms[room.webhook_id] = room
        return room

    async def _handle(self, incoming):
        request = Request(incoming.method, incoming.path, dict(incoming.query), self.clock())
        await _read_body(incoming, request)
        self.requests.append(request)
        path = _PATH.fullmatch(incoming.path)
        fault = None
        if room := path and self._rooms.get(path["id"]):
            room.requests.append(request)
            fault = await room.fault_for(request.method)
        if fault and fault.status:
            request.status = fault.status
            return fault.response()
        try:
            _admit(incoming, path, room)
            response = self._serve(request, path["message"], room)
        except Refusal as refusal:
            request.code = refusal.body.get("code")
            # The default version is 6, which states its waits in milliseconds.
            if "retry_after" in refusal.body and int(path["version"] or 6) < 8:
                refusal.body["retry_after"] *= 1000
            response = web.json_response(
                refusal.body, status=refusal.status, headers=refusal.headers
            )
        if room and room.limited and (request.method != "GET" or path["message"]):
            response.headers.update(_announced(room.window, self.clock()))
        if not fault:
            request.status = response.status
        elif incoming.transport:
            incoming.transport.abort()
        return response

    def _serve(self, request, message_id, room):
        if room.limited:
            self._spend(room, request.method, message_id)
        thread = request.query.get("thread_id")
        if thread is not None and not thread.isdecimal():
            raise invalid("thread_id", "Value is not snowflake.")
        match request.method, bool(message_id):
            case "GET", False:
                ids = {"id": room.webhook_id, "channel_id": room.channel.id, "guild_id": "1"}
                return web.json_response({**ids, "name": "Captions", "token": room.token})
            case "POST", False:
                message = room.create(self._checked(request), request.files, thread)
                if request.query.get("wait") != "true":
                    return web.Response(status=204)
            case "GET", True:
                message = room.find(message_id, thread)
            case "PATCH", True:
                message = room.find(message_id, thread, "PATCH")
                room.update(message, self._checked(request), request.files)
            case "DELETE", True:
                del room.channel.messages[room.find(message_id, thread, "DELETE").id]
                return web.Response(status=204)
            case _:
                raise Refusal(405, 0, "405: Method Not Allowed")
        ids = {"id": message.id, "channel_id": message.thread or room.channel.id}
        return web.json_response({**ids, "content": message.content, "flags": message.flags})

    def _spend(self, room, method, message_id):
        now, windows = self.clock(), {"global": self._per_address}
        # Whether reading a message draws on the webhook's bucket is not known: the worse is taken.
        if method != "GET" or message_id:
            windows["user"] = room.window
        if method != "GET":
            windows["shared"] = room.channel.window
        for scope, window in windows.items():
            window.check(now, scope)
        for window in windows.values():
            window.spend(now)

    def _checked(self, request):
        if not isinstance(request.body, dict):
            raise invalid("body", "Expected a JSON object, sent as JSON or as payload_json.")
        edit = request.method == "PATCH"
        if self.check_schemas:
            discord_rules.check_schema(request.body, edit=edit)
        discord_rules.check_body(request.body, request.files, edit=edit)
        return request.body


async def _read_body(incoming, request):
    text = ""
    if incoming.content_type == "application/json":
        text = await incoming.read()
    elif incoming.content_type == "multipart/form-data":
        async for part in await incoming.multipart():
            if part.name == "payload_json":
                text = await part.read()
            elif part.name == f"files[{len(request.files)}]" and part.filename:
                request.files[part.filename] = bytes(await part.read())
    try:
        request.body = json.loads(text)
    except ValueError:
        request.body = None


def _admit(incoming, path, room):
    if not _USER_AGENT.match(incoming.headers.get("User-Agent", "")):
        raise Refusal(403, 40333, "internal network error")
    if not path:
        raise Refusal(404, 0, "404: Not Found")
    if not room or room.deleted:
        raise Refusal(404, 10015, "Unknown Webhook")
    if path["token"] != room.token:
        raise Refusal(401, 50027, "Invalid Webhook Token")


def _announced(window, now):
    remaining, after = window.remaining(now), math.ceil(window.reset_after(now) * 1000) / 1000
    return {
        "X-RateLimit-Limit": str(window.limit),
        "X-RateLimit-Remaining": str(remaining),
        "X-RateLimit-Reset": f"{time.time() + after:.3f}",
        "X-RateLimit-Reset-After": f"{after:.3f}",
        "X-RateLimit-Bucket": "the-same-for-every-webhook",
    }


@pytest.fixture
async def discord():
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture
async def discord_room(discord):
    return discord.room()
