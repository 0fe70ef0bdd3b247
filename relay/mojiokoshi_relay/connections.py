"""The one HTTP session that the whole process shares."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache

import aiohttp
import certifi

from mojiokoshi_relay.proxies import Proxies
from mojiokoshi_relay.source.network import CONNECT_SECONDS, Network


@dataclass(frozen=True)
class Connections:
    platforms: aiohttp.ClientSession
    service: Network


@asynccontextmanager
async def open_connections() -> AsyncIterator[Connections]:
    proxies = Proxies()
    async with aiohttp.ClientSession(
        # No cap, or servers that hang would hold up the others.
        connector=aiohttp.TCPConnector(limit=0, ssl=_tls()),
        timeout=aiohttp.ClientTimeout(total=30, sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=[proxies.route] if proxies.by_scheme else [],
        # A gateway's cookies and policies can pass the default of 8 KB.
        max_field_size=2**16,
    ) as http:
        yield Connections(http, Network(http, proxies, _tls()))


@cache
def _tls() -> ssl.SSLContext:
    # The system's roots hold a company's own, and certifi's serve a Python that has none.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
