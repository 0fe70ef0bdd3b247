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
    proxied = _align_proxies()
    async with (
        http_client() as service,
        aiohttp.ClientSession(
            # No cap, or destinations that hang would hold up the others.
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=30, sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Looking for a proxy at each request costs more than the request.
            trust_env=proxied,
        ) as platforms,
    ):
        yield Connections(platforms, service)


def _align_proxies() -> bool:
    """Makes aiohttp read the environment as httpx does. Whether there is any proxy."""
    given, found = urllib.request.getproxies(), False
    for scheme in ("http", "https"):
        # aiohttp ignores ALL_PROXY, and fails on a bare `host:port`.
        if proxy := given.get(scheme) or given.get("all"):
            whole, found = proxy if "://" in proxy else f"http://{proxy}", True
            if whole != given.get(scheme):
                os.environ[f"{scheme}_proxy"] = whole
    if found:
        # With proxies it also reads ~/.netrc, whose log-in then clashes with our tokens.
        os.environ["NETRC"] = os.devnull
    return found
