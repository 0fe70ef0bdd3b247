"""One room: joining it, checking that we may write there, and sending and reading its events."""

import asyncio
import hashlib
import json
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from mojiokoshi_adapters.http import by_their_clock
from mojiokoshi_adapters.matrix.client import Client, Json, body_of, nested, path
from mojiokoshi_adapters.matrix.errors import (
    answered,
    errcode,
    is_about_the_request,
    is_absent,
    is_forbidden,
    refusal,
)
from mojiokoshi_adapters.matrix.render import KEY_FIELD
from mojiokoshi_adapters.matrix.settings import RoomAddress
from mojiokoshi_relay.adapter import (
    AdapterError,
    ContentRefused,
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    Reply,
    Text,
)

MESSAGE, ENCRYPTED = "m.room.message", "m.room.encrypted"
MEGOLM = "m.megolm.v1.aes-sha2"

# A search reaches this much further, since a clock can be corrected after a post.
_MARGIN_SECONDS = 900
# A homeserver of several processes can answer 404 for an event that it has just taken.
_WAITS_TO_APPEAR = (0.25, 0.5, 0.75, 1, 1.5)
# Synapse holds each send of a shadow-banned account for 1 to 10 s.
_SUSPICIOUS_SECONDS = 0.9
_INSPECT_SECONDS = 30
_INSPECT_PAGE = 500


class Member(NamedTuple):
    state: str
    """The membership, such as "join", "invite" or "leave"."""
    event_id: str


class _NotShown(NeedsOperator, OutcomeUnknown):
    """A sent event did not appear. The relay parks the destination, and looks again later."""


@dataclass(slots=True)
class UnseenEvents:
    """The requests whose events did not appear in time. This record outlives an opening."""

    tries: Counter[str] = field(default_factory=Counter)
    events: list[str] = field(default_factory=list)
    """The ids that the events got: made up under a shadow ban, or real on a slow homeserver."""


@dataclass(slots=True)
class Room:
    client: Client
    user: str
    id: str
    swallowed: UnseenEvents
    _sends_arrive: bool = False
    """Whether the last send is believed to have reached the room."""

    @classmethod
    async def enter(
        cls, client: Client, user: str, address: RoomAddress, swallowed: UnseenEvents
    ) -> "Room":
        room_id, via = await _resolve(client, address)
        room = cls(client, user, room_id, swallowed)
        if not await room._is_joined():  # Joins have a rate limit of their own.
            await room._join(via)
        return room

    @property
    def limit(self) -> str:
        """Gives the name of the budget that all of this user's rooms share."""
        return f"matrix {self.user}"

    async def name(self) -> str:
        """Gives the room's name, or else its main address, as the set-up's list shows it."""
        name = shown_name(nested(await self._state("m.room.name")).get("name"))
        return name or shown_name(nested(await self._state("m.room.canonical_alias")).get("alias"))

    async def encryption(self, was_on: bool) -> Json | None:
        """Gives the encryption settings, or None if it is off. Raises if the room is unusable.

        Homeservers take plain text for an encrypted or abandoned room without a word.
        """
        encryption, tombstone = await together(
            self._state("m.room.encryption"), self._state("m.room.tombstone")
        )
        if (was_on or encryption is not None) and nested(encryption).get("algorithm") != MEGOLM:
            raise NeedsOperator(
                Text("the room's encryption was taken off, or is of a kind that the relay lacks"),
                Text("create a new room, invite {user} and set room to it", user=self.user),
            )
        if tombstone:
            raise NeedsOperator(
                Text("the room was upgraded, and a new room replaces it"),
                Text("invite {user} to the new room and set room to its address", user=self.user),
            )
        return nested(encryption) or None

    async def is_encrypted(self) -> bool:
        return await self._state("m.room.encryption") is not None

    async def check_may_post(self, kind: str) -> None:
        levels = await self._state("m.room.power_levels") or {}
        needed = levels.get("events", {}).get(kind, levels.get("events_default", 0))
        ours = levels.get("users", {}).get(self.user, levels.get("users_default", 0))
        try:
            # Old rooms may give levels as strings.
            if int(ours) >= int(needed):
                return
        except (TypeError, ValueError):
            return
        # From room version 12, creators outrank every level and are not listed among them.
        creation = await self._state("m.room.create", format="event") or {}
        content = creation.get("content", {})
        creators = (creation.get("sender"), *content.get("additional_creators", ()))
        version = str(content.get("room_version"))
        if self.user not in creators or (version.isdecimal() and int(version) < 12):
            raise NeedsOperator(
                Text("{user} may not post in the room", user=self.user),
                Text("raise its power level in the room's settings, under Roles & Permissions"),
            )

    async def history_visibility(self) -> str:
        state = await self._state("m.room.history_visibility") or {}
        return str(state.get("history_visibility", "shared"))

    async def members(self) -> dict[str, Member]:
        """Gives the room's members by user id, including those who have left."""
        reply = await self.client.ask("GET", path("rooms", self.id, "members"))
        if is_forbidden(reply):
            raise self._not_in_room()
        if "chunk" not in body_of(reply):
            raise NotSent(Text("the homeserver's reply lists no events"))
        members = {
            event["state_key"]: Member(event["content"].get("membership"), event["event_id"])
            for event in reply.body["chunk"]
        }
        # Once we are out, the list is as it was when we left.
        if self.user not in members or members[self.user].state != "join":
            raise self._not_in_room()
        return members

    async def standing(self, event_id: str) -> Json | None:
        """Gives the event, unless it was deleted."""
        event = await self._event(event_id)
        return None if event is None or _is_redacted(event) else event

    async def inspect(self, event_ids: Sequence[str]) -> dict[str, bool]:
        """Tells which events still exist, reading on from the first until the call's time is up."""
        deadline = asyncio.get_running_loop().time() + _INSPECT_SECONDS
        first, wanted = event_ids[0], set(event_ids)
        where = path("rooms", self.id, "context", first)
        reply = await self.client.ask("GET", where, params={"limit": "0", "filter": self._ours})
        if is_absent(reply) or is_forbidden(reply):
            await self._check_joined()
            return {first: True}  # Out of our sight is not deleted.
        context = body_of(reply)
        if "event" not in context:
            raise NotSent(Text("the homeserver's reply names no event"))
        standing: dict[str, bool] = {}

        def note(events: list[Json]) -> None:
            for event in events:
                if event.get("event_id") in wanted:
                    standing[event["event_id"]] = not _is_redacted(event)

        standing[first] = not _is_redacted(context["event"])
        note(context.get("events_after", []))
        if len(standing) == len(wanted) or "end" not in context:
            return standing
        pages = self._after(context)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline), aclosing(pages):
                async for page in pages:
                    note(page)
                    if len(standing) == len(wanted):
                        break
        return standing

    async def send(self, key: str, kind: str, content: Json) -> str:
        # Synapse would answer an encrypted try with the event that a try in clear has made.
        transaction = f"{key}-encrypted" if kind == ENCRYPTED else key
        where = path("rooms", self.id, "send", kind, transaction)
        reply = await self._put(where, content)
        if reply.status < 300:
            return str(reply.body["event_id"])
        if reply.status == 400 and errcode(reply):
            if parent_id := content.get("m.relates_to", {}).get("event_id"):
                parent = await self._event(parent_id)
                if parent is None:
                    raise MessageGone(Text("the homeserver no longer has the message"))
                if errcode(reply) == "M_UNKNOWN" and _is_new(parent):
                    raise NotSent(Text("the homeserver does not know the message yet"))
            raise ContentRefused(answered(reply))
        if is_about_the_request(reply):
            # A filter's refusal looks just like a lack of rights.
            await self._check_joined()
            await self.check_may_post(kind)
            raise ContentRefused(Text("{answer} to the content", answer=answered(reply)))
        raise refusal(reply)

    async def redact(self, key: str, event_id: str) -> None:
        transaction = f"{key}-{hashlib.sha256(event_id.encode()).hexdigest()[:16]}"
        reply = await self._put(path("rooms", self.id, "redact", event_id, transaction), {})
        if is_about_the_request(reply):
            await self._check_joined()
            raise MessageLocked(Text("{user} may not delete messages in the room", user=self.user))
        if reply.status >= 300:
            raise refusal(reply)

    async def edits_of(self, event_id: str, but_for: str = "") -> list[str]:
        """Gives our unredacted edits of an event, oldest first, but not the one keyed `but_for`."""
        return [x["event_id"] for x in await self._edits(event_id) if _key_of(x) != but_for][::-1]

    async def find_edit(self, event_id: str, key: str) -> Json | None:
        return next((x for x in await self._edits(event_id) if _key_of(x) == key), None)

    async def edits_left_of(self, event_id: str) -> tuple[list[str], bool]:
        """Gives the edits of a redacted event, and whether there was time to find them all."""
        where = path("rooms", self.id, "context", event_id)
        context = await self.client.get_optional(where, limit="0", filter=self._ours) or {}
        events: list[Json] = context.get("events_after", [])
        if not (is_complete := "end" not in context):
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(_INSPECT_SECONDS),
                    aclosing(self._after(context)) as pages,
                ):
                    async for page in pages:
                        events += page
                is_complete = True
        relation = {"rel_type": "m.replace", "event_id": event_id}
        return [
            x["event_id"] for x in events if x.get("content", {}).get("m.relates_to") == relation
        ], is_complete

    async def find(self, key: str, sent_at: float) -> Json | None:
        dated = await self.client.ask("GET", path("account", "whoami"))
        oldest = (by_their_clock(sent_at, dated) - _MARGIN_SECONDS) * 1000
        where = path("rooms", self.id, "messages")
        async for page in self.client.pages(where, "end", dir="b", filter=self._ours):
            for event in page:
                if _key_of(event) == key:
                    return event
            if page and page[-1]["origin_server_ts"] < oldest:
                break
        return None

    @property
    def _ours(self) -> str:
        return json.dumps({"senders": [self.user], "types": [MESSAGE, ENCRYPTED]})

    async def _edits(self, event_id: str) -> list[Json]:
        """Gives our edits of an event, newest first."""
        room, event = quote(self.id, safe=""), quote(event_id, safe="")
        where = f"/_matrix/client/v1/rooms/{room}/relations/{event}/m.replace"
        return [
            edit
            async for page in self.client.pages(where, "next_batch")
            for edit in page
            if edit.get("sender") == self.user
        ]

    def _after(self, context: Json) -> AsyncGenerator[list[Json], None]:
        query = {"dir": "f", "from": context["end"], "filter": self._ours}
        return self.client.pages(path("rooms", self.id, "messages"), "end", _INSPECT_PAGE, **query)

    async def _put(self, where: str, content: Json) -> Reply:
        """Sends an event, and looks for it if in doubt: a shadow ban answers with a made-up id."""
        # After a lost reply, the made-up id comes at once, from the server's cache.
        arrived, self._sends_arrive = self._sends_arrive, False
        began = time.monotonic()
        # That cache would go on answering so after the ban is lifted.
        fresh = f"-{count}" if (count := self.swallowed.tries[where]) else ""
        reply = await self.client.put_event(where + fresh, content, self.limit)
        if reply.status >= 300 or (arrived and time.monotonic() - began < _SUSPICIOUS_SECONDS):
            self._sends_arrive = arrived
            return reply
        try:
            event = await self._event(str(reply.body["event_id"]))
        except AdapterError:
            return reply  # The send itself did not fail. The next one is looked for.
        if event is None:
            self.swallowed.tries[where] += 1
            self.swallowed.events.append(str(reply.body["event_id"]))
            raise _NotShown(
                Text(
                    "the homeserver takes messages but does not show them: the account seems to "
                    "be shadow-banned"
                ),
                Text("ask the homeserver's admin to lift the shadow ban on {user}", user=self.user),
            )
        self._sends_arrive = True
        return reply

    async def _event(self, event_id: str) -> Json | None:
        """Fetches an event. Gives None only after a wait, as an id does not tell how new it is."""
        where = path("rooms", self.id, "event", event_id)
        if (event := await self.client.get_optional(where)) is not None:
            return event
        await self._check_joined()  # An event that we may not see is a 404 too.
        for wait in _WAITS_TO_APPEAR:
            await asyncio.sleep(wait)
            if (event := await self.client.get_optional(where)) is not None:
                return event
        return None

    async def _state(self, kind: str, **query: str) -> Json | None:
        reply = await self.client.ask(
            "GET", path("rooms", self.id, "state", kind, ""), params=query
        )
        if is_forbidden(reply):
            raise self._not_in_room()
        return None if is_absent(reply) else body_of(reply)

    async def _is_joined(self) -> bool:
        return self.id in (await self.client.get(path("joined_rooms"))).get("joined_rooms", ())

    async def _check_joined(self) -> None:
        if not await self._is_joined():
            raise self._not_in_room()

    async def _join(self, via: list[str]) -> None:
        # server_name is what servers older than Matrix 1.12 call via.
        query = [(name, server) for server in via for name in ("via", "server_name")]
        reply = await self.client.ask("POST", path("join", self.id), params=query, json={})
        if is_forbidden(reply):
            raise self._not_in_room()
        if reply.status in (400, 404) and errcode(reply):
            raise NeedsOperator(
                Text("the homeserver cannot find the room"),
                Text(
                    "invite {user} to it, and set room to the link from the room's Share button",
                    user=self.user,
                ),
            )
        body_of(reply)

    def _not_in_room(self) -> NeedsOperator:
        return NeedsOperator(
            Text("{user} is not in the room", user=self.user),
            Text(
                "invite it: /invite {user} (if it was banned, lift the ban first)", user=self.user
            ),
        )


def shown_name(given: object) -> str:
    """Gives a room's name with spaces for unprintable characters, such as a full-width space.

    Anyone can name a room, and the name goes to a terminal.
    """
    name = given if isinstance(given, str) else ""
    return "".join(c if c.isprintable() else " " for c in name).strip()


def _key_of(event: Json) -> str | None:
    # Redaction strips our field, but the sending device still sees its transaction id.
    transaction = str(nested(event, "unsigned").get("transaction_id", ""))
    return nested(event, "content").get(KEY_FIELD) or transaction.partition("-")[0] or None


def _is_redacted(event: Json) -> bool:
    return "redacted_because" in event.get("unsigned", {})


def _is_new(event: Json) -> bool:
    age = event.get("unsigned", {}).get("age")
    return isinstance(age, int) and age < sum(_WAITS_TO_APPEAR) * 1000


async def together(*reads: Awaitable[Any]) -> list[Any]:
    """Awaits all `reads`, leaving none running, and raises the first failure in their order."""
    results = await asyncio.gather(*reads, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


async def _resolve(client: Client, address: RoomAddress) -> tuple[str, list[str]]:
    """Gives the room's id, and servers through which to join it."""
    if address.name.startswith("!"):
        server = address.name.partition(":")[2]
        return address.name, [*address.via, *([server] if server else [])]
    reply = await client.ask("GET", path("directory", "room", address.name))
    if reply.status in (400, 404) and errcode(reply):
        raise NeedsOperator(
            Text("no room has the address {address}", address=address.name),
            Text("check its spelling, or set room to the link from the room's Share button"),
        )
    found = body_of(reply)
    if "room_id" not in found:
        raise NotSent(Text("the homeserver's reply names no room"))
    return found["room_id"], [*address.via, *found.get("servers", [])[:3]]
