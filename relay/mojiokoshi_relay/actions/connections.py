"""The connections that the whole process shares: to the platforms, and to the service."""

import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import aiohttp
import certifi
from aiohttp.connector import Connection

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.network import CONNECT_SECONDS, IDLE_SECONDS, Network
from mojiokoshi_relay.service.parsing import ReportUnreadable
from mojiokoshi_relay.store import adapter_state
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.network_errors import diagnose
from mojiokoshi_relay.util.proxies import Proxies


@dataclass(frozen=True)
class Connections:
    platforms: aiohttp.ClientSession
    service: Network

    def api(self, keys: SourceKeys, report: ReportUnreadable) -> ServiceApi:
        return ServiceApi(self.service, keys.base_url, keys.key, report, None, keys.subscribe_url)


@asynccontextmanager
async def open_connections() -> AsyncIterator[Connections]:
    proxies = Proxies()
    async with aiohttp.ClientSession(
        connector=_Connector(proxies),
        timeout=aiohttp.ClientTimeout(total=30, sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=[_diagnosing],
        # A gateway's cookies and policies can pass the default of 8 KB.
        max_field_size=2**16,
    ) as http:
        # aiohttp repeats a GET, PUT or DELETE whose connection drops, and the answer to the repeat
        # would hide what the first did. It has no public switch.
        http._retry_connection = False
        async with aclosing(Network(proxies, _tls())) as network:
            yield Connections(http, network)


async def kept_secret(store: SideConnection, adapter: str, name: str, new: str) -> str | None:
    """Looks up an adapter's secret, as its `KeepSecret` outside the relay. It stores nothing.

    The relay may run on a different store from the one that this process sees.
    """
    return await store.run(adapter_state.look_up, adapter, name)


class _Connector(aiohttp.TCPConnector):
    """Chooses each request's proxy. A middleware cannot, since a request's own would replace it."""

    def __init__(self, proxies: Proxies) -> None:
        # No cap, or servers that hang would hold up the others.
        super().__init__(limit=0, ssl=_tls(), keepalive_timeout=IDLE_SECONDS)
        self._proxies = proxies

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **options: Any) -> Connection:
        req.proxy = self._proxies.choose(req.url)
        return await super().connect(req, *args, **options)


async def _diagnosing(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    try:
        response = await send(request)
        # Without a tunnel, the proxy's refusal comes as if it were the server's reply.
        if response.status == 407 and request.proxy:
            response.close()
            raise aiohttp.ClientHttpProxyError(response.request_info, (), status=407)
    except (aiohttp.ClientError, OSError) as error:
        diagnose(error, proxied=request.proxy is not None)
        raise
    return response


@cache
def _tls() -> ssl.SSLContext:
    # The system's roots hold a company's own, and certifi's serve a Python that has none.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
