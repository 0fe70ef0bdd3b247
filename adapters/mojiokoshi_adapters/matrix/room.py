"""One room: getting in, whether we may write there, and its events."""

import asyncio
import json
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from mojiokoshi_adapters.http import Reply
from mojiokoshi_adapters.matrix.client import Client, Json, body_of, path
from mojiokoshi_adapters.matrix.errors import answered, errcode, is_absent, is_forbidden, refusal
from mojiokoshi_adapters.matrix.render import KEY_FIELD
from mojiokoshi_adapters.matrix.settings import RoomAddress
from mojiokoshi_relay.adapter import ContentRefused, MessageGone, NeedsOperator, NotSent

_CLOCK_SKEW_SECONDS = 900


@dataclass(frozen=True, slots=True)
class Room:
    client: Client
    user: str
    id: str

    @classmethod
    async def enter(cls, client: Client, user: str, address: RoomAddress) -> "Room":
        room_id, via = await _resolve(client, address)
        room = cls(client, user, room_id)
        if not await room._is_joined():  # Joins have a rate limit of their own.
            await room._join(via)
        await together(room.check_usable(), room._check_may_post())
        return room

    @property
    def limit(self) -> str:
        """The name of the budget that all of this user's rooms share."""
        return f"matrix {self.user}"

    async def name(self) -> str | None:
        name = (await self._state("m.room.name") or {}).get("name")
        return name if isinstance(name, str) and name.isprintable() else None

    async def check_usable(self) -> None:
        """Homeservers take plain text for an encrypted or abandoned room without a word."""
        encryption, tombstone = await together(
            self._state("m.room.encryption"), self._state("m.room.tombstone")
        )
        if encryption is not None:
            raise NeedsOperator(
                "the room is end-to-end encrypted, and the relay sends only plain text",
                "create a room with encryption off (it cannot be turned off later), "
                f"invite {self.user} and set room to it",
            )
        if tombstone:
            raise NeedsOperator(
                "the room was upgraded, and a new room replaces it",
                f"invite {self.user} to the new room and set room to its address",
            )

    async def stands(self, event_id: str) -> bool:
        event = await self._event(event_id)
        return event is not None and "redacted_because" not in event.get("unsigned", {})

    async def send(self, key: str, content: Json) -> str:
        where = path("rooms", self.id, "send", "m.room.message", key)
        reply = await self.client.put_event(where, content, self.limit)
        if reply.status == 400 and errcode(reply):
            parent = content.get("m.relates_to", {}).get("event_id")
            if parent and await self._event(parent) is None:
                raise MessageGone("the homeserver no longer has the message")
            raise ContentRefused(answered(reply))
        return await self._event_id(reply, "post")

    async def redact(self, transaction: str, event_id: str) -> None:
        where = path("rooms", self.id, "redact", event_id, transaction)
        await self._event_id(await self.client.put_event(where, {}, self.limit), "delete messages")

    async def edits_of(self, event_id: str) -> list[str]:
        """Our edits that are not redacted, oldest first."""
        room, event = quote(self.id, safe=""), quote(event_id, safe="")
        where = f"/_matrix/client/v1/rooms/{room}/relations/{event}/m.replace"
        newest_first = [
            edit["event_id"]
            async for page in self.client.pages(where, "next_batch")
            for edit in page
            if edit.get("sender") == self.user
        ]
        return newest_first[::-1]

    async def find(self, key: str, sent_at: float) -> str | None:
        ours = json.dumps({"senders": [self.user], "types": ["m.room.message"]})
        oldest = (sent_at - _CLOCK_SKEW_SECONDS) * 1000
        where = path("rooms", self.id, "messages")
        async for page in self.client.pages(where, "end", dir="b", filter=ours):
            for event in page:
                # Redaction strips our field, but the sending device still sees its transaction id.
                transaction = event.get("unsigned", {}).get("transaction_id")
                if key in (event.get("content", {}).get(KEY_FIELD), transaction):
                    return str(event["event_id"])
            if page and page[-1]["origin_server_ts"] < oldest:
                break
        return None

    async def _event(self, event_id: str) -> Json | None:
        event = await self.client.get_optional(path("rooms", self.id, "event", event_id))
        # An event that we may not see is a 404 too.
        if event is None and not await self._is_joined():
            raise self._not_in_room()
        return event

    async def _event_id(self, reply: Reply, action: str) -> str:
        if reply.status < 300:
            return str(reply.body["event_id"])
        if is_forbidden(reply):
            raise self._may_not(action) if await self._is_joined() else self._not_in_room()
        raise refusal(reply)

    async def _state(self, kind: str, **query: str) -> Json | None:
        reply = await self.client.ask(
            "GET", path("rooms", self.id, "state", kind, ""), params=query
        )
        if is_forbidden(reply):
            raise self._not_in_room()
        return None if is_absent(reply) else body_of(reply)

    async def _is_joined(self) -> bool:
        return self.id in (await self.client.get(path("joined_rooms"))).get("joined_rooms", ())

    async def _join(self, via: list[str]) -> None:
        # server_name is what servers older than Matrix 1.12 call via.
        query = [(name, server) for server in via for name in ("via", "server_name")]
        reply = await self.client.ask("POST", path("join", self.id), params=query, json={})
        if is_forbidden(reply):
            raise self._not_in_room()
        if reply.status in (400, 404) and errcode(reply):
            raise NeedsOperator(
                "the homeserver cannot find the room",
                f"invite {self.user} to it, and set room to the link from the room's Share button",
            )
        body_of(reply)

    async def _check_may_post(self) -> None:
        levels = await self._state("m.room.power_levels") or {}
        needed = levels.get("events", {}).get("m.room.message", levels.get("events_default", 0))
        ours = levels.get("users", {}).get(self.user, levels.get("users_default", 0))
        # Old rooms may give levels as strings; the first post will tell.
        if not (isinstance(ours, int) and isinstance(needed, int)) or ours >= needed:
            return
        # From room version 12, creators outrank every level and are not listed among them.
        creation = await self._state("m.room.create", format="event") or {}
        content = creation.get("content", {})
        creators = (creation.get("sender"), *content.get("additional_creators", ()))
        version = str(content.get("room_version"))
        if self.user not in creators or (version.isdecimal() and int(version) < 12):
            raise self._may_not("post")

    def _not_in_room(self) -> NeedsOperator:
        return NeedsOperator(
            f"{self.user} is not in the room",
            f"invite it: /invite {self.user} (if it was banned, lift the ban first)",
        )

    def _may_not(self, action: str) -> NeedsOperator:
        return NeedsOperator(
            f"{self.user} may not {action} in the room",
            "raise its power level in the room's settings, under Roles & Permissions",
        )


async def together(*reads: Awaitable[Any]) -> list[Any]:
    """Like `gather`, but no read is left running, and the first one's failure is the one raised."""
    results = await asyncio.gather(*reads, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


async def _resolve(client: Client, address: RoomAddress) -> tuple[str, list[str]]:
    """The room's id, and servers through which to join it."""
    if address.name.startswith("!"):
        server = address.name.partition(":")[2]
        return address.name, [*address.via, *([server] if server else [])]
    reply = await client.ask("GET", path("directory", "room", address.name))
    if reply.status in (400, 404) and errcode(reply):
        raise NeedsOperator(
            f"no room has the address {address.name}",
            "check its spelling, or set room to the link from the room's Share button",
        )
    found = body_of(reply)
    if "room_id" not in found:
        raise NotSent("the homeserver's reply names no room")
    return found["room_id"], [*address.via, *found.get("servers", [])[:3]]
