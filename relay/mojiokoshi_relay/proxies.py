"""The proxy variables, read in one way for every kind of connection."""

import os
import urllib.request
from urllib.parse import urlsplit

from yarl import URL

from mojiokoshi_relay.problems import NeedsOperator


def proxy_for(socket_url: str) -> str | None:
    parts = urlsplit(socket_url)
    proxy = _by_scheme().get("https" if parts.scheme == "wss" else "http")
    return None if not proxy or urllib.request.proxy_bypass(parts.netloc) else proxy


def tell_aiohttp() -> bool:
    """Puts them in the environment in the form that it reads. Whether there is any proxy."""
    given, proxies = urllib.request.getproxies(), _by_scheme()
    for scheme, proxy in proxies.items():
        if proxy != given.get(scheme):
            os.environ[f"{scheme}_proxy"] = proxy
    if proxies:
        # With proxies it also reads ~/.netrc, whose log-in then clashes with our tokens.
        os.environ["NETRC"] = os.devnull
    return bool(proxies)


def unusable() -> NeedsOperator:
    # The libraries' own errors quote the proxy's URL, with its password.
    return NeedsOperator(
        "the proxy settings cannot be used",
        "write HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as http://host:port, and NO_PROXY as host "
        "names with commas between them, then start the relay again",
    )


def _by_scheme() -> dict[str, str]:
    """Both aiohttp and websockets ignore ALL_PROXY, and fail on a bare `host:port`."""
    given = urllib.request.getproxies()
    if given.get("no") == "*":
        return {}
    chosen = {scheme: given.get(scheme) or given.get("all") for scheme in ("http", "https")}
    return {scheme: _whole(proxy) for scheme, proxy in chosen.items() if proxy}


def _whole(proxy: str) -> str:
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        url = URL(proxy)
    except ValueError:
        raise unusable() from None
    if url.scheme not in ("http", "https") or not url.host:
        raise unusable()
    return proxy
