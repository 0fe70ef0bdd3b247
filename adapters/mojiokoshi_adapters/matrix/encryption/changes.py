"""What has changed for a room's keys, in one request whatever the room's size."""

import json
import secrets
from typing import NamedTuple

from mojiokoshi_adapters.matrix.client import Client, Json, nested, path
from mojiokoshi_relay.adapter import NotSent, Text

_STATE = ["m.room.member", "m.room.encryption", "m.room.history_visibility", "m.room.tombstone"]
_NOTHING: Json = {"not_types": ["*"]}
# What changed before the last of these comes as state.
_LATEST_EVENTS = 10


class Position(NamedTuple):
    """A place in the sync stream, to be used once.

    Synapse answers a repeated sync from its cache, without what came since.
    """

    since: str
    nonce: str


class Changes(NamedTuple):
    position: Position
    room: bool
    users: list[str]
    """The users whose devices or identity changed."""
    departure: bool
    """True if someone may have left. Even an invitee who declined may have been passed the key."""


async def changes_since(client: Client, room_id: str, position: Position | None) -> Changes:
    """Gives the changes since `position`. It also drops, unread, the keys that readers sent us."""
    nonce = position.nonce if position else secrets.token_hex(8)
    wanted = {
        "event_fields": ["type", "content.membership"],
        "presence": _NOTHING,
        "account_data": {"not_types": ["*", nonce]},
        "room": {
            "rooms": [room_id] if position else [],
            "state": {"types": _STATE},
            # Any type passes: if a filter passes none of the last 50, Synapse omits the state too.
            "timeline": {"limit": _LATEST_EVENTS},
            "ephemeral": _NOTHING,
            "account_data": _NOTHING,
        },
    }
    query = {"filter": json.dumps(wanted), "timeout": "0", "set_presence": "offline"}
    synced = await client.get(
        path("sync"), **query, **{"since": position.since} if position else {}
    )
    if not isinstance(since := synced.get("next_batch"), str):
        raise NotSent(Text("the homeserver's reply lists no events"))
    room = nested(synced, "rooms", "join", room_id)
    events = [x for part in ("state", "timeline") for x in nested(room, part).get("events", ())]
    has_changed = any(event.get("type") in _STATE for event in events)
    memberships = {
        nested(event, "content").get("membership")
        for event in events
        if event.get("type") == "m.room.member"
    }
    # A limited sync gives only each member's last state, and a leave may lie before that.
    is_limited = nested(room, "timeline").get("limited")
    departures = memberships - {"join"} if is_limited else memberships & {"leave", "ban"}
    return Changes(
        Position(since, nonce),
        has_changed or room_id in nested(synced, "rooms", "leave"),
        nested(synced, "device_lists").get("changed", []),
        bool(departures) or position is None,
    )
