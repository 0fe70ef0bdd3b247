"""What the real adapters announce, learned by opening each on a fake of its platform."""

import asyncio
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer

from mojiokoshi_relay.adapter import Adapter, Channel
from mojiokoshi_relay.config import Destination
from mojiokoshi_relay.config.load import parse
from tests.platforms.discord import FakeDiscord
from tests.platforms.slack import FakeSlack

CHANNELS = 20
_ROOMS = [f"!room{number}:localhost" for number in range(CHANNELS)]


class Opening(NamedTuple):
    destination: Destination
    adapter: Adapter
    channel: Channel


@cache
def openings(platform: str) -> list[Opening]:
    """Channels of one Slack workspace, of one Matrix user, or on Discord from one address."""
    return asyncio.run({"slack": _slack, "discord": _discord, "matrix": _matrix}[platform]())


async def _slack() -> list[Opening]:
    async with FakeSlack() as slack:
        first = slack.room()
        others = [slack.room(workspace=first.workspace) for _ in range(CHANNELS - 1)]
        return await _open([room.settings() for room in (first, *others)])


async def _discord() -> list[Opening]:
    async with FakeDiscord() as discord:
        return await _open([discord.room().settings() for _ in range(CHANNELS)])


async def _matrix() -> list[Opening]:
    async def answer(request: web.Request) -> web.Response:
        if "/state/" in request.path:
            return web.json_response({"errcode": "M_NOT_FOUND"}, status=404)
        identity = {"user_id": "@relay:localhost", "device_id": "RELAY"}
        return web.json_response({"versions": ["v1.12"], "joined_rooms": _ROOMS, **identity})

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.port}"
        keys = {"adapter": "matrix", "homeserver": url, "access_token": "token"}
        return await _open([keys | {"room": room} for room in _ROOMS])


async def _open(tables: list[dict[str, Any]]) -> list[Opening]:
    named = {f"out{number}": table for number, table in enumerate(tables)}
    config = parse({"language": "en", "timezone": "UTC", "destinations": named}, Path())
    opened = []
    async with aiohttp.ClientSession() as http:
        for destination in config.destinations.values():
            adapter = destination.adapter(http)
            opened.append(Opening(destination, adapter, await adapter.open()))
    return opened
