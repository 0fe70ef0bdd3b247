"""Chooses a connection's proxy, since each library reads the proxy variables in its own way."""

import os
import re
import urllib.request
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.parse import unquote

from yarl import URL

from mojiokoshi_relay.util import problems

# The log-in runs to the last @, so that a password may hold a bare #, /, ? or @.
_PROXY = re.compile(r"(?:([A-Za-z0-9]+)://)?(?:([^:]*)(?::(.*))?@)?([^@]*)", re.DOTALL)


class Proxies:
    """The proxies that the environment names now. Raises `FixNeeded` if a proxy cannot be used."""

    def __init__(self) -> None:
        given = urllib.request.getproxies()
        exempted = given.get("no", "").replace(",", " ").split()
        if "*" in exempted:
            given = {}
        self.by_scheme = {
            scheme: _usable(proxy)
            for scheme in ("http", "https")
            if (proxy := given.get(scheme) or given.get("all"))
        }
        self._exempt_ranges = _ranges(exempted)
        # The look-up is cached, since it takes longer than a request does.
        self._is_exempt = lru_cache(self._look_up)

    def choose(self, url: URL) -> URL | None:
        proxy = self.by_scheme.get("https" if url.scheme in ("https", "wss") else "http")
        return None if proxy is None or self._is_exempt(url.raw_host, url.port) else proxy

    def _look_up(self, host: str | None, port: int | None) -> bool:
        # As in curl, a name is not resolved to see whether it lies in a range.
        with suppress(ValueError):
            if any(ip_address(host or "") in each for each in self._exempt_ranges):
                return True
        return any(urllib.request.proxy_bypass(each) for each in (host or "", f"{host}:{port}"))


def exempt(host: str) -> None:
    """Adds `host` to NO_PROXY. "*" stands for every host."""
    given = urllib.request.getproxies()
    exempted = given.pop("no", "")
    if given:
        # Any proxy variable hides Windows' and macOS's own settings, so those are copied too.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in given.items()})
        os.environ["no_proxy"] = f"{exempted},{host}"


def _ranges(entries: list[str]) -> list[IPv4Network | IPv6Network]:
    ranges = []
    for entry in entries:
        with suppress(ValueError):
            ranges.append(ip_network(re.sub(r"[][]", "", entry), strict=False))
    return ranges


def _usable(proxy: str) -> URL:
    parts = _PROXY.fullmatch(proxy.strip())
    assert parts, "the pattern fits any text"
    scheme, user, password, place = parts.groups("")
    user, password = unquote(user), unquote(password)
    try:
        url = URL(f"{scheme or 'http'}://{place}")
    except ValueError:
        url = URL()
    # Basic auth allows no colon in a user, and aiohttp and websockets encode only ASCII alike.
    can_log_in = ":" not in user and (user + password).isascii()
    if url.scheme not in ("http", "https") or not url.host or not can_log_in:
        # The error leaves out the URL, which may hold a password.
        raise problems.BAD_PROXY.error()
    return url.origin().with_user(user).with_password(password) if user else url.origin()
