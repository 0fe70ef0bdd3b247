"""Looks at what an encrypted room shows, and at the keys that the relay has published."""

import json

from tests.platforms.matrix_room import V3


async def reads(app, room, strict=True):
    """For each event, its speech or why there is none. It is handed all, even after leaving."""
    return [
        each.get("error") or each["event"]["content"]["body"].removeprefix("10:00:00 佐藤: ")
        for each in await app.decrypt(room, await room.raw_events(), strict)
    ]


async def sessions(room):
    """Each event's Megolm session, numbered from 0."""
    ids = [event["content"]["session_id"] for event in await room.raw_events()]
    return [list(dict.fromkeys(ids)).index(each) for each in ids]


def sent_in_clear(room, *words):
    sent = b"".join(request.path.encode() + request.body for request in room.requests)
    forms = {word: (word, json.dumps(word).strip('"')) for word in words}
    return [word for word in words if any(form.encode() in sent for form in forms[word])]


async def published(user):
    listing = await user.call("POST", f"{V3}/keys/query", {"device_keys": {user.id: []}})
    return {part: listing[part].get(user.id) or None for part in ("device_keys", "master_keys")}
