"""The one HTTP session that the whole process shares."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache

import aiohttp
import certifi

from mojiokoshi_relay import proxies
from mojiokoshi_relay.source.network import CONNECT_SECONDS, Network


@dataclass(frozen=True)
class Connections:
    platforms: aiohttp.ClientSession
    service: Network


@asynccontextmanager
async def open_connections() -> AsyncIterator[Connections]:
    proxied = proxies.tell_aiohttp()
    async with aiohttp.ClientSession(
        # No cap, or servers that hang would hold up the others.
        connector=aiohttp.TCPConnector(limit=0, ssl=_tls()),
        timeout=aiohttp.ClientTimeout(total=30, sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        # Looking for a proxy at each request costs more than the request.
        trust_env=proxied,
    ) as http:
        yield Connections(http, Network(http, _tls()))


@cache
def _tls() -> ssl.SSLContext:
    # The system's roots hold a company's own, and certifi's serve a Python that has none.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
