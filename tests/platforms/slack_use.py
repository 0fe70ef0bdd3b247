"""Shorthands for pointing the Slack adapter at a room of the fake."""

from mojiokoshi_adapters.slack import SlackAdapter
from mojiokoshi_relay.adapter import Content, Line


def unopened(room, http, commands=False, **changes):
    table = room.settings(commands) | changes
    del table["adapter"]
    return SlackAdapter(SlackAdapter.Settings.model_validate(table), http)


async def opened(room, http, commands=False, **changes):
    adapter = unopened(room, http, commands, **changes)
    await adapter.open()
    return adapter


def said(text, speaker="佐藤"):
    return Content(lines=(Line("10:00:00", speaker, text),))
