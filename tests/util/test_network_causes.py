"""A failed connection names its cause and a fix, whoever made it. No request is repeated."""

import asyncio
import os
import socket
import ssl
from base64 import b64encode
from datetime import UTC, datetime

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from structlog.testing import capture_logs
from yarl import URL

from mojiokoshi_relay.actions import connections as connections_module
from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.adapter import NeedsOperator, NotSent, OutcomeUnknown, attempt
from mojiokoshi_relay.service import network as network_module
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.errors import ServiceError
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.subscriber import subscribe
from mojiokoshi_relay.util.proxies import Proxies
from tests.platforms import discord_use
from tests.platforms.matrix_use import build, key, opened, said, speech, texts
from tests.platforms.wires import HttpProxy, TlsFront
from tests.service.listener import Recorder, until

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "SSL_CERT_FILE":
            monkeypatch.delenv(name)
    connections_module._tls.cache_clear()
    yield
    connections_module._tls.cache_clear()


@pytest.fixture
def closed_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return authority


def serving(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    return context


async def socket_failure(network, url):
    link = Link(url, "token")
    with capture_logs() as events:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(
                subscribe(link.subscribe_url, link, Recorder(), network.connect)
            )
            await until(lambda: events)
            task.cancel()
    return events[0]["cause"]


async def failures(url):
    """What an adapter, the service's API and its socket say. All three will try again."""
    async with open_connections() as connections:
        with pytest.raises(NotSent) as adapter:
            await attempt(connections.platforms, "Slack", "POST", f"{url}/hidden")
        with pytest.raises(ServiceError) as api:
            await ServiceApi(connections.service, url, lambda: "hidden", pytest.fail).export("m")
        assert api.value.transient
        told = [str(adapter.value), str(api.value), await socket_failure(connections.service, url)]
    assert not any("hidden" in text or "://" in text for text in told)
    return told


async def assert_all_say(url, *phrases):
    for text in await failures(url):
        assert all(phrase in text for phrase in phrases), text


@pytest.mark.parametrize("proxied", [False, True])
async def test_a_private_ca(closed_port, monkeypatch, proxied):
    context = serving(trustme.CA().issue_cert("127.0.0.1"))
    async with TlsFront(closed_port, context) as front, HttpProxy() as proxy:
        if proxied:
            monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        await assert_all_say(front.url, "not trusted", "set SSL_CERT_FILE")
        monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
        await assert_all_say(front.url, "not trusted", "names no readable file")


async def test_an_expired_certificate_and_one_for_another_host(trusted, closed_port):
    past = {
        "not_before": datetime(2020, 1, 1, tzinfo=UTC),
        "not_after": datetime(2021, 1, 1, tzinfo=UTC),
    }
    for certificate, cause in [
        (trusted.issue_cert("127.0.0.1", **past), "has expired"),
        (trusted.issue_cert("example.org"), "for another host"),
    ]:
        async with TlsFront(closed_port, serving(certificate)) as front:
            await assert_all_say(front.url, cause)


async def test_https_to_a_plain_port(service):
    await assert_all_say(service.base_url.replace("http:", "https:"), "meant for https")


async def test_a_refused_connection(closed_port, monkeypatch):
    url = f"https://127.0.0.1:{closed_port}"
    await assert_all_say(url, "connection was refused", "check the address")
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hidden@127.0.0.1:{closed_port}")
    await assert_all_say(url, "proxy cannot be reached", "refused", "HTTPS_PROXY")


async def test_a_host_whose_several_addresses_all_refuse(closed_port, monkeypatch):
    places = [("127.0.0.1", closed_port), ("127.0.0.2", closed_port)]
    found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", place) for place in places]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    await assert_all_say(f"https://localhost:{closed_port}", "connection was refused")


async def test_a_name_that_does_not_resolve(closed_port, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "hidden")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    url = f"https://localhost:{closed_port}"
    await assert_all_say(url, "does not resolve", "spelling")
    monkeypatch.setenv("HTTPS_PROXY", f"http://localhost:{closed_port}")
    await assert_all_say(url, "proxy cannot be reached", "does not resolve")


async def test_a_time_out(monkeypatch):
    for module in connections_module, network_module:
        monkeypatch.setattr(module, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        await assert_all_say(f"https://127.0.0.1:{silent.getsockname()[1]}", "timed out", "check")


@pytest.mark.parametrize(
    ("scheme", "status", "fix"),
    [("https", 407, "password"), ("http", 407, "password"), ("https", 403, "allow the host")],
)
async def test_a_proxy_that_refuses(closed_port, monkeypatch, scheme, status, fix):
    async with HttpProxy(refusal=status) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("//", "//me:hidden@"))
        await assert_all_say(f"{scheme}://127.0.0.1:{closed_port}", f"proxy answered {status}", fix)


@pytest.mark.parametrize(
    ("written", "meant"),
    [(f"hidden{c}1", f"hidden{c}1") for c in ("#", "/", "?", "@", ":", "[", "%z", "://", " ", "+")]
    + [("12#hidden", "12#hidden"), ("hidden%23%25", "hidden#%")],
)
async def test_any_password_reaches_the_proxy(closed_port, monkeypatch, written, meant):
    async with HttpProxy(refusal=407) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", f"//me:{written}@"))
        await failures(f"https://127.0.0.1:{closed_port}")
    login = b"Basic " + b64encode(f"me:{meant}".encode()) + b"\r\n"
    assert [login in head for head in proxy.heads] == [True] * 3


@pytest.mark.parametrize(
    ("no_proxy", "host", "exempt"),
    [
        ("127.0.0.0/8", "127.1.2.3", True),
        ("example.org, 127.0.0.1/24", "127.0.0.9", True),
        ("127.0.0.0/24", "127.0.1.1", False),
        ("::1", "[::1]", True),
        ("[::1]", "[::1]", True),
        ("::/127", "[::1]", True),
        ("[::]/127", "[::1]", True),
        ("fd00::/8,0.0.0.0/0", "[::1]", False),
        ("127.0.0.0/99,/", "127.0.0.1", False),
        ("127.0.0.0/8", "localhost", False),
    ],
)
def test_no_proxy_takes_ranges(monkeypatch, no_proxy, host, exempt):
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (Proxies().choose(URL(f"https://{host}")) is None) == exempt


async def test_every_matrix_request_takes_https_proxy_unless_in_a_range(
    matrix_room, trusted, monkeypatch
):
    context = serving(trusted.issue_cert("127.0.0.1"))
    port = URL(matrix_room.proxy.url).port
    async with TlsFront(port, context) as front, HttpProxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        async with open_connections() as connections:
            adapter = await opened(matrix_room, connections.platforms, homeserver=front.url)
            receipt = await adapter.post(speech("十時"))
            await adapter.edit(key(), receipt.ref, said("十一時"))
        assert (tunnels := len(proxy.heads)) == front.connections
        monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
        async with open_connections() as connections:
            adapter = await opened(matrix_room, connections.platforms, homeserver=front.url)
            await adapter.post(speech("はい"))
        assert len(proxy.heads) == tunnels
    assert await texts(matrix_room) == ["十一時", "はい"]


async def test_a_request_with_its_own_middleware_still_takes_the_proxy(closed_port, monkeypatch):
    async with HttpProxy(refusal=502) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        async with open_connections() as connections:
            url = f"http://127.0.0.1:{closed_port}"
            reply = await attempt(connections.platforms, "Slack", "PUT", url, middlewares=())
    assert reply.status == 502


async def test_a_redirect_names_the_new_address_and_no_secret(matrix_room, closed_port):
    new = f"https://127.0.0.1:{closed_port}/moved"

    async def moved(request):
        location = f"{new.replace('//', '//me:hidden@')}{request.path}?key=hidden#hidden"
        return web.Response(status=301, headers={"Location": location})

    async with RawTestServer(moved) as server, open_connections() as connections:
        old = str(server.make_url("")).rstrip("/")
        with pytest.raises(NeedsOperator) as matrix:
            await build(matrix_room, connections.platforms, homeserver=old).open()
        with pytest.raises(ServiceError) as api:
            await ServiceApi(connections.service, old, lambda: "key", pytest.fail).export("m")
        on_socket = await socket_failure(connections.service, old)
    assert str(matrix.value) == f"the homeserver redirects to {new}"
    assert f"redirects to {new}; " in str(api.value) and "base_url" in str(api.value)
    assert f"redirects to {new}/" in on_socket and "subscribe_url" in on_socket
    assert "hidden" not in f"{api.value} {on_socket}"


@pytest.mark.parametrize(
    "location", ["/login", "ftp://localhost", "http://[", "http://a/" + "a" * 300]
)
async def test_an_unfit_redirect_is_not_quoted(matrix_room, http, service, location):
    adapter = await opened(matrix_room, http)
    matrix_room.fail_next(301, headers={"Location": location}, times=2, path="/")
    with pytest.raises(NeedsOperator, match=r"redirects to another address$"):
        await adapter.post(speech("はい"))
    matrix_room.fail_next(301, headers={"Location": location}, path="/v1/sessions")
    async with open_connections() as connections:
        api = ServiceApi(connections.service, matrix_room.proxy.url, lambda: "key", pytest.fail)
        with pytest.raises(ServiceError, match=r"301; check base_url$"):
            await api.export("m")


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
async def test_no_request_is_repeated(method):
    asked = []

    async def drop_the_second(request):
        asked.append(request.method)
        if len(asked) % 2 == 0:
            request.transport.close()
        return web.Response()

    async with RawTestServer(drop_the_second) as server, open_connections() as connections:
        url = str(server.make_url("/"))
        await attempt(connections.platforms, "Slack", method, url)
        with pytest.raises(OutcomeUnknown, match="connection was closed"):
            await attempt(connections.platforms, "Slack", method, url)
        await connections.service.request(method, url, {})
        with pytest.raises(OSError):
            await connections.service.request(method, url, {})
    assert asked == [method] * 4


async def test_a_discord_delete_whose_reply_is_lost_is_sent_once(http, discord_room):
    adapter = await discord_use.opened(http, discord_room.url)
    receipt = await adapter.post(discord_use.speech())
    discord_room.drop_next_reply(method="DELETE")
    with pytest.raises(OutcomeUnknown):
        await adapter.delete(key(), receipt.ref)
    assert [request.method for request in discord_room.requests].count("DELETE") == 1


async def test_a_connection_is_reused_unless_closed_or_about_to_be(http):
    transports = []

    async def note(request):
        transports.append(request.transport)
        return web.Response()

    async with RawTestServer(note) as server:

        async def is_reused(after):
            await asyncio.sleep(after)
            await attempt(http, "Slack", "GET", server.make_url("/"))
            return transports[-1] in transports[:-1]

        assert [await is_reused(0), await is_reused(0)] == [False, True]
        transports[-1].close()
        assert [await is_reused(0.1), await is_reused(4.5)] == [False, False]
