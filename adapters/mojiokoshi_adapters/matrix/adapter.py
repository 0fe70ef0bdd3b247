"""The adapter. A request's key is its transaction id, and a ref is an event id."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import aiohttp

from mojiokoshi_adapters.matrix import render
from mojiokoshi_adapters.matrix.client import Client, discover
from mojiokoshi_adapters.matrix.interview import interview
from mojiokoshi_adapters.matrix.room import Room, together
from mojiokoshi_adapters.matrix.settings import MatrixSettings, parse_room
from mojiokoshi_relay.adapter import (
    AdapterSettings,
    Channel,
    Content,
    Limit,
    MessageGone,
    Post,
    Questions,
    Receipt,
    Text,
)

# Synapse keeps a device's transaction ids for 24 hours, and others for at least 30 minutes.
_REPLAY_SECONDS = 23 * 3600
_REPLAY_SECONDS_WITHOUT_DEVICE = 25 * 60


class MatrixAdapter:
    Settings: ClassVar[type[AdapterSettings]] = MatrixSettings

    _room: Room

    def __init__(self, settings: MatrixSettings, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._http = http
        self._swallowed: Counter[str] = Counter()

    @classmethod
    async def interview(cls, ask: Questions, http: aiohttp.ClientSession) -> Mapping[str, Any]:
        return await interview(ask, http)

    async def open(self) -> Channel:
        token = self._settings.access_token.reveal()
        client = Client(self._http, await discover(self._http, self._settings.homeserver), token)
        identity = await client.whoami()
        address = parse_room(self._settings.room)
        self._room = room = await Room.enter(client, identity["user_id"], address, self._swallowed)
        # Synapse's default, which edits and redactions draw on too.
        limits = (Limit(room.limit, per_second=0.2, burst=10, presumed=True),)
        has_device = identity.get("device_id")
        return Channel(
            address=f"{room.user} {room.id}",
            name=Text("{room} as {user}", room=await room.name() or address.name, user=room.user),
            post_limits=limits,
            edit_limits=limits,
            replay_seconds=_REPLAY_SECONDS if has_device else _REPLAY_SECONDS_WITHOUT_DEVICE,
        )

    def fullness(self, content: Content) -> float:
        return render.fullness(content)

    async def post(self, post: Post) -> Receipt:
        return await self._send(post, render.message(post))

    async def edit(self, key: str, ref: str, content: Content) -> Receipt:
        # The homeserver would take the edit, and the deleted words would be readable again.
        if not await self._may_add_to(ref):
            raise MessageGone(Text("the message was deleted"))
        await self._room.send(key, render.edit(key, ref, content))
        return Receipt(ref)

    async def rewrite(self, key: str, ref: str, content: Content) -> Receipt:
        # First, or each try that a rate limit cuts short would leave one more edit to redact.
        await self._redact(key, edits := await self._room.edits_of(ref, but_for=key))
        await self.edit(key, ref, content)
        return Receipt(ref, requests=len(edits) + 1)

    async def delete(self, key: str, ref: str) -> Receipt:
        # Each edit holds the text too. The original goes last: once it is redacted its edits are
        # no longer listed, and have to be searched for.
        if not await self._room.stands(ref):
            await self._redact(key, await self._room.edits_left_of(ref))
            raise MessageGone(Text("the message was deleted"))
        await self._redact(key, events := [*await self._room.edits_of(ref), ref])
        return Receipt(requests=len(events))

    async def upload(self, post: Post, data: bytes) -> Receipt:
        await self._room.check_usable()  # The file is plain text too, even with no event for it.
        uri = await self._room.client.upload(post.filename, data)
        return await self._send(post, render.file(post, uri, len(data)))

    async def find(self, post: Post, sent_at: float) -> Receipt | None:
        event_id = await self._room.find(post.key, sent_at)
        return _receipt(post, event_id) if event_id else None

    async def inspect(self, refs: Sequence[str], thread: str | None) -> Mapping[str, bool]:
        return await self._room.inspect(refs) if refs else {}

    async def _redact(self, key: str, event_ids: Sequence[str]) -> None:
        for event_id in event_ids:
            suffix = hashlib.sha256(event_id.encode()).hexdigest()[:16]
            await self._room.redact(f"{key}-{suffix}", event_id)

    async def _send(self, post: Post, event: render.Event) -> Receipt:
        if await self._may_add_to(post.thread):
            return _receipt(post, await self._room.send(post.key, event))
        # This may be a replay of a post that arrived before its header was deleted.
        if receipt := await self.find(post, time.time()):
            return receipt
        raise MessageGone(Text("the thread's header was deleted"))

    async def _may_add_to(self, parent: str | None) -> bool:
        """Raises if the room is unusable. False if `parent` was deleted."""
        if parent is None:
            await self._room.check_usable()
            return True
        _, stands = await together(self._room.check_usable(), self._room.stands(parent))
        return bool(stands)


def _receipt(post: Post, event_id: str) -> Receipt:
    return Receipt(event_id, thread=event_id if post.opens_thread else None)
