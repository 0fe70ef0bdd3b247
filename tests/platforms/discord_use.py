"""Shorthands for pointing the Discord adapter at a room of the fake."""

from mojiokoshi_adapters.discord import DiscordAdapter
from mojiokoshi_relay.adapter import Content, Line, Post

HEADER = Post("0a", Content("定例", "live"), opens_thread=True)


def said(text):
    return Content(lines=(Line("10:00:00", "佐藤", text),))


def speech(text="はい", thread=None):
    return Post("0b", said(text), thread)


def build(http, url, **more):
    return DiscordAdapter(DiscordAdapter.Settings(webhook_url=url, **more), http)


async def opened(http, url, **more):
    adapter = build(http, url, **more)
    await adapter.open()
    return adapter
