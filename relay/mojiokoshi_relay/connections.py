"""The HTTP clients that the whole process shares."""

import os
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import httpx

from mojiokoshi_relay.source.network import http_client, open_socket
from mojiokoshi_relay.source.subscriber import Connect


@dataclass(frozen=True)
class Connections:
    platforms: aiohttp.ClientSession
    service: httpx.AsyncClient
    connect: Connect = open_socket


@asynccontextmanager
async def open_connections() -> AsyncIterator[Connections]:
    _spell_out_proxies()
    async with (
        http_client() as service,
        aiohttp.ClientSession(
            # No cap, or destinations that hang would hold up the others.
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=30, sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Looking for a proxy at each request costs more than the request.
            trust_env=bool(urllib.request.getproxies().keys() - {"no"}),
        ) as platforms,
    ):
        yield Connections(platforms, service)


def _spell_out_proxies() -> None:
    """aiohttp ignores ALL_PROXY and fails on a bare `host:port`. httpx takes both."""
    proxies = urllib.request.getproxies()
    for scheme in ("http", "https"):
        if proxy := proxies.get(scheme) or proxies.get("all"):
            whole = proxy if "://" in proxy else f"http://{proxy}"
            if whole != proxies.get(scheme):
                os.environ[f"{scheme}_proxy"] = whole
