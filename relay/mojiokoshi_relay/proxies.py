"""Which proxy a connection takes. The libraries each read the variables in a way of their own."""

import os
import urllib.request
from functools import lru_cache

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from yarl import URL

from mojiokoshi_relay.problems import NeedsOperator


class Proxies:
    """As the environment has them now. Raises `NeedsOperator` if one cannot be used."""

    def __init__(self) -> None:
        given = urllib.request.getproxies()
        if "*" in given.get("no", "").replace(",", " ").split():
            given = {}
        self.by_scheme = {
            scheme: _usable(proxy)
            for scheme in ("http", "https")
            if (proxy := given.get(scheme) or given.get("all"))
        }
        # The answer takes longer than a request does.
        self._is_exempt = lru_cache(_is_exempt)

    def choose(self, url: URL) -> URL | None:
        proxy = self.by_scheme.get("https" if url.scheme in ("https", "wss") else "http")
        return None if proxy is None or self._is_exempt(url.raw_host, url.port) else proxy

    async def route(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        """A middleware for aiohttp."""
        request.proxy = self.choose(request.url)
        return await send(request)


def exempt(host: str) -> None:
    """Adds to NO_PROXY. "*" stands for every host."""
    given = urllib.request.getproxies()
    exempted = given.pop("no", "")
    if given:
        # Once any is in the environment, those of Windows' and macOS's own settings are ignored.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in given.items()})
        os.environ["no_proxy"] = f"{exempted},{host}"


def _is_exempt(host: str | None, port: int | None) -> bool:
    return any(urllib.request.proxy_bypass(each) for each in (host or "", f"{host}:{port}"))


def _usable(proxy: str) -> URL:
    try:
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
    except ValueError:
        url = URL()
    # What HTTP's basic log-in cannot carry, or the two libraries would encode differently.
    can_log_in = ":" not in (url.user or "") and f"{url.user}{url.password}".isascii()
    if url.scheme not in ("http", "https") or not url.host or not can_log_in:
        # Not the URL, which may hold a password.
        raise NeedsOperator(
            "the proxy settings cannot be used",
            "write HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as http://host:port, and NO_PROXY as host "
            "names with commas between them, then start the relay again",
        )
    return url.origin().with_user(url.user).with_password(url.user and (url.password or ""))
