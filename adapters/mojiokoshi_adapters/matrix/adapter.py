"""The Matrix adapter. A request's key is its transaction id, and a ref is an event id."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import aiohttp

from mojiokoshi_adapters.matrix import newcomers, render, retractions
from mojiokoshi_adapters.matrix.client import Client, discover
from mojiokoshi_adapters.matrix.interview import interview
from mojiokoshi_adapters.matrix.privacy import Privacy
from mojiokoshi_adapters.matrix.room import ENCRYPTED, MESSAGE, Room, UnseenEvents, together
from mojiokoshi_adapters.matrix.settings import MatrixSettings, parse_room
from mojiokoshi_relay.adapter import (
    AdapterSettings,
    Channel,
    Content,
    KeepSecret,
    Limit,
    MessageGone,
    MessageLocked,
    MessageReverted,
    NotSent,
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
    _privacy: Privacy
    _opened: Channel
    """The channel as it was opened, without what encryption adds to its name and warnings."""
    _reported: Channel

    def __init__(self, settings: MatrixSettings, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._http = http
        self._keep: KeepSecret = _keep_nothing
        self._swallowed = UnseenEvents()
        self._encrypted_rooms: set[str] = set()
        self._tried_in_clear: dict[str, float] = {}
        """The time of the first try, by key, of each unencrypted post that has had no reply."""

    @classmethod
    async def interview(cls, ask: Questions, http: aiohttp.ClientSession) -> Mapping[str, Any]:
        return await interview(ask, http)

    def keep_secrets_with(self, keep: KeepSecret) -> None:
        self._keep = keep

    async def open(self) -> Channel:
        token = self._settings.access_token.reveal()
        client = Client(self._http, await discover(self._http, self._settings.homeserver), token)
        identity = await client.whoami()
        address, device_id = parse_room(self._settings.room), identity.get("device_id") or ""
        room = await Room.enter(client, identity["user_id"], address, self._swallowed)
        privacy = Privacy(room, device_id, self._keep, self._encrypted_rooms)
        await privacy.refresh()
        await room.check_may_post(ENCRYPTED if privacy.is_encrypted else MESSAGE)
        # Synapse's default, which edits and redactions draw on too.
        limits = (Limit(room.limit, per_second=0.2, burst=10, presumed=True),)
        self._opened = Channel(
            address=f"{room.user} {room.id}",
            name=Text("{room} as {user}", room=await room.name() or address.name, user=room.user),
            post_limits=limits,
            edit_limits=limits,
            replay_seconds=_REPLAY_SECONDS if device_id else _REPLAY_SECONDS_WITHOUT_DEVICE,
        )
        self._room, self._privacy = room, privacy
        self._reported = self._channel()
        return self._reported

    def fullness(self, content: Content) -> float:
        return render.fullness(content)

    async def post(self, post: Post) -> Receipt:
        return await self._post(post, render.message(post))

    async def edit(self, key: str, ref: str, content: Content) -> Receipt:
        return await self._edit(key, ref, await self._original(ref), content)

    async def append(self, key: str, ref: str, content: Content) -> Receipt:
        original = await self._original(ref)
        # Apps show no edit of a message that they cannot decrypt.
        if not self._privacy.is_readable_by_all(original):
            raise MessageLocked(Text("someone who has joined since cannot read the message"))
        return await self._edit(key, ref, original, content)

    async def rewrite(self, key: str, ref: str, content: Content) -> Receipt:
        # Redacting comes first, or each try that a rate limit cuts short would leave one more edit.
        await self._redact(key, edits := await self._room.edits_of(ref, but_for=key))
        try:
            return replace(await self.edit(key, ref, content), requests=len(edits) + 1)
        except MessageLocked as error:
            raise MessageReverted(str(error)) from None

    async def delete(self, key: str, ref: str) -> Receipt:
        # Each edit holds the text too. The original goes last: once it is redacted its edits are
        # no longer listed, and have to be searched for.
        if not await self._room.standing(ref):
            edits, is_complete = await self._room.edits_left_of(ref)
            await self._redact(key, edits)
            if not is_complete:
                raise MessageLocked(Text("the homeserver took too long to list the edits"))
            raise MessageGone(Text("the message was deleted"))
        await self._redact(key, events := [*await self._room.edits_of(ref), ref])
        return Receipt(requests=len(events))

    async def upload(self, post: Post, data: bytes) -> Receipt:
        await self._refresh_for(post.thread)
        uploaded = await self._privacy.upload(post.filename, data)
        return await self._post(post, render.file(post, uploaded, len(data)))

    async def find(self, post: Post, sent_at: float) -> Receipt | None:
        event = await self._room.find(post.key, sent_at)
        if event and await retractions.may_stay(self._room, event):
            return self._receipt(post, event["event_id"])
        return None

    async def inspect(self, refs: Sequence[str], thread: str | None) -> Mapping[str, bool]:
        return await self._room.inspect(refs) if refs else {}

    async def has_newcomers(self, ref: str) -> bool:
        return await newcomers.any_since(self._room, ref)

    async def _redact(self, key: str, event_ids: Sequence[str]) -> None:
        for event_id in event_ids:
            await self._room.redact(key, event_id)

    async def _post(self, post: Post, event: render.Event) -> Receipt:
        has_thread = bool(await self._refresh_for(post.thread)) or post.thread is None
        is_encrypted = self._privacy.is_encrypted
        # This may be a replay of a post that arrived before its header was deleted, or before the
        # room was encrypted: under another event type, a transaction id is a new request.
        if not has_thread or (is_encrypted and post.key in self._tried_in_clear):
            if receipt := await self.find(post, self._tried_in_clear.get(post.key, time.time())):
                return receipt
            if not has_thread:
                raise MessageGone(Text("the thread's header was deleted"))
        if is_encrypted and "url" in event:
            raise NotSent(Text("the room was encrypted while the file was on its way"))
        if not is_encrypted:
            self._note_try_in_clear(post.key)
        event_id = await self._send(post.key, event)
        self._tried_in_clear.pop(post.key, None)
        return self._receipt(post, event_id)

    async def _original(self, ref: str) -> render.Event:
        original = await self._refresh_for(ref)
        # The homeserver would take an edit, and the deleted words would be readable again.
        if not original:
            raise MessageGone(Text("the message was deleted"))
        return original

    async def _edit(self, key: str, ref: str, original: render.Event, content: Content) -> Receipt:
        if original.get("type") == ENCRYPTED or not self._privacy.is_encrypted:
            await self._send(key, render.edit(key, ref, content))
        else:
            # This may be a replay of an edit that arrived before encryption was turned on.
            earlier = await self._room.find_edit(ref, key)
            if not (earlier and await retractions.may_stay(self._room, earlier)):
                raise MessageLocked(Text("the message is from before the room was encrypted"))
        return Receipt(ref, channel=self._if_changed())

    async def _send(self, key: str, content: render.Event) -> str:
        kind, content = await self._privacy.event(content)
        event_id = await self._room.send(key, kind, content)
        if kind == MESSAGE:
            await retractions.check_still_plain(self._room, event_id)
        await retractions.remove_doubles(self._room)
        return event_id

    def _note_try_in_clear(self, key: str) -> None:
        now = time.time()
        replayable = {k: at for k, at in self._tried_in_clear.items() if at > now - _REPLAY_SECONDS}
        self._tried_in_clear = {key: now} | replayable

    async def _refresh_for(self, parent: str | None) -> render.Event | None:
        """Refreshes the room's encryption before a send. Gives `parent`, unless it was deleted."""
        if parent is None:
            await self._privacy.refresh()
            return None
        _, event = await together(self._privacy.refresh(), self._room.standing(parent))
        await self._privacy.follow(event)
        return dict(event) if event else None

    def _receipt(self, post: Post, event_id: str) -> Receipt:
        thread = event_id if post.opens_thread else None
        return Receipt(event_id, thread, channel=self._if_changed())

    def _channel(self) -> Channel:
        privacy = self._privacy
        return replace(
            self._opened,
            name=Text("{name} ({privacy})", name=self._opened.name, privacy=privacy.description),
            warnings=privacy.warnings,
        )

    def _if_changed(self) -> Channel | None:
        before, self._reported = self._reported, self._channel()
        return None if self._reported == before else self._reported


async def _keep_nothing(name: str, value: str) -> None:
    return None
