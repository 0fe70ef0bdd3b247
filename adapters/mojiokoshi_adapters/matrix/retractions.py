"""Takes back events of ours that should not stand, since Matrix has no conditional send."""

import json
from contextlib import suppress

from mojiokoshi_adapters.matrix.client import Json, nested, path
from mojiokoshi_adapters.matrix.room import MESSAGE, Room
from mojiokoshi_relay.adapter import AdapterError, MessageLocked, NotSent, OutcomeUnknown, Text

_ENCRYPTION = "m.room.encryption"


async def check_still_plain(room: Room, event_id: str) -> None:
    """Redacts an event that was just sent in clear, if encryption was turned on meanwhile."""
    try:
        taken_back = await room.is_encrypted() and await _take_back(room, event_id)
    except AdapterError as error:
        # The event stands, so its request must be replayed rather than made anew.
        raise OutcomeUnknown(str(error)) from None
    if taken_back:
        raise NotSent(Text("the room was encrypted while the message was on its way"))


async def may_stay(room: Room, found: Json) -> bool:
    """Tells whether the event of a request whose reply was lost counts as sent.

    If it does not, the event has been redacted.
    """
    event_id = found["event_id"]
    if redaction := nested(found, "unsigned", "redacted_because"):
        # An event that a moderator deleted counts as sent. An event that we took back does not.
        return bool(redaction.get("sender") != room.user)
    is_exposed = found.get("type") == MESSAGE and await _follows_encryption(room, event_id)
    if is_exposed and await _take_back(room, event_id):
        return False
    with suppress(ValueError):
        room.swallowed.events.remove(event_id)
    return True


async def remove_doubles(room: Room) -> None:
    """Redacts events that were given up for lost but did appear. Call it after a later send."""
    unseen = room.swallowed.events
    # The send itself did not fail, and the next one goes on with the rest.
    with suppress(AdapterError):
        for event_id in list(unseen):
            event = await room.client.get_optional(path("rooms", room.id, "event", event_id))
            # Redacting a redaction would undo nothing.
            if event and event.get("type") != "m.room.redaction":
                await _take_back(room, event_id)
            unseen.remove(event_id)


async def _follows_encryption(room: Room, event_id: str) -> bool:
    where, only = path("rooms", room.id, "context", event_id), json.dumps({"types": [_ENCRYPTION]})
    context = await room.client.get(where, limit="0", filter=only)
    return any(event.get("type") == _ENCRYPTION for event in context.get("state", ()))


async def _take_back(room: Room, event_id: str) -> bool:
    """Redacts an event. Gives False if the account may not redact, so that the event stays."""
    try:
        await room.redact("stray", event_id)
    except MessageLocked:
        return False
    return True
