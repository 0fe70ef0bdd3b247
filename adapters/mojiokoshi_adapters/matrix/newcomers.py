"""Whether a room has members from whom its history visibility hides earlier events."""

import json

from mojiokoshi_adapters.matrix.client import nested, path
from mojiokoshi_adapters.matrix.room import Room

_READERS = {"invited": ("invite", "join"), "joined": ("join",)}
"""The memberships that may read an event, by history visibility. Other settings hide nothing."""
_MEMBERSHIPS = json.dumps({"types": ["m.room.member"]})


async def any_since(room: Room, event_id: str) -> bool:
    """Tells whether a member has come since the event, in a room that hides it from them.

    A member who left and came back counts. A member who came and has left again does not.
    """
    if (readers := _READERS.get(await room.history_visibility())) is None:
        return False
    where = path("rooms", room.id, "context", event_id)
    context = await room.client.get_optional(where, limit="0", filter=_MEMBERSHIPS)
    if context is None:
        return True  # Nothing tells who was here then.
    events = context.get("events_after", [])
    if "end" in context:
        query = {"dir": "f", "from": context["end"], "filter": _MEMBERSHIPS}
        async for page in room.client.pages(path("rooms", room.id, "messages"), "end", **query):
            events += page
    is_new: dict[str, bool] = {}
    for event in events:
        before = nested(event, "unsigned", "prev_content").get("membership")
        now, user = nested(event, "content").get("membership"), event.get("state_key")
        # A new name or picture is a membership event too.
        is_new[user] = now in readers and (before not in readers or is_new.get(user, False))
    return any(is_new.values())
