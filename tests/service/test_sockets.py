"""The client and the stand-in together, on real loopback sockets."""

import asyncio
import contextlib
import logging
import os
from base64 import b64encode
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from standardwebhooks import Webhook
from structlog.testing import capture_logs
from websockets.exceptions import WebSocketException

from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.demo.sample import SAMPLE, TITLE, play
from mojiokoshi_relay.service import network as network_module
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.errors import ServiceError
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import subscribe
from mojiokoshi_relay.util.errors import FixNeeded
from tests.platforms.service import leave
from tests.service.listener import Recorder, until

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def no_proxy_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def api(service, network):
    return ServiceApi(network, service.base_url, lambda: service.api_key, pytest.fail)


async def listen(url, tokens, listener=None):
    async with open_connections() as connections:
        return await subscribe(url, tokens, listener or Recorder(), connections.service.connect)


@contextlib.asynccontextmanager
async def listening(service, session, tokens=None):
    """Ends the session afterwards, and waits for the subscriber to see that."""
    heard = Recorder()
    tokens = tokens or Link.parse(session.overlay_url())
    async with asyncio.timeout(60), asyncio.TaskGroup() as group:
        heard.task = group.create_task(listen(service.subscribe_url, tokens, heard))
        await until(lambda: heard.welcomes)
        yield heard
        session.end()


async def test_the_sample_meeting_arrives_as_the_export_has_it(service, api):
    session = service.start_session(TITLE)
    async with listening(service, session, api.tokens(session.id)) as heard:
        await play(session, SAMPLE, speed=200)
    assert heard.task.result() is Stop.ENDED
    newest = {speech.utterance_id: speech for speech in heard.speech}.values()
    expected = [(turn.speaker, turn.refined or turn.text) for turn in SAMPLE]
    for speeches in (sorted(newest, key=lambda s: s.started_at), await api.export(session.id)):
        assert [(speech.speaker, speech.text) for speech in speeches] == expected
    assert all(speech.first_seen_at for speech in heard.speech)
    assert (heard.problems, heard.drops) == ([], [])
    [upgrade] = service.calls("subscribe")
    assert service.received[0]["token"] not in str(upgrade)
    assert "Sec-WebSocket-Extensions" not in upgrade.headers


async def test_after_an_outage_recent_holds_the_latest_and_the_token_is_reused(service, api):
    service.recent_size = 2
    session = service.start_session("定例")
    async with listening(service, session, api.tokens(session.id)) as heard:
        service.refuse_sockets()
        service.drop_sockets()
        for text in "一二三":
            session.say("佐藤", text)
        leave(session, "佐藤")
        await until(lambda: any(call.status == 503 for call in service.calls("subscribe")))
        service.refuse_sockets(False)
        await session.subscribed()
    assert heard.welcomes == [(session.id, []), (session.id, ["二", "三"])]
    assert (len(heard.drops), len(service.calls("tokens"))) == (1, 1)


async def test_bad_frames_leave_the_socket_open(service):
    session = service.start_session("定例")
    async with listening(service, session) as heard:
        for frame in ("{", b"\xff\xfe", {"type": "caption"}):
            service.send_raw(session, frame)
        session.say("佐藤", "あ" * 700_000)
        session.say("佐藤", "はい")
    assert [speech.text for speech in heard.speech] == ["はい"]
    assert (len(heard.problems), heard.drops) == (4, [])


async def test_an_oversized_frame_is_reported_and_what_follows_is_recovered(service, monkeypatch):
    monkeypatch.setattr(network_module, "MOST_FRAME_BYTES", 10_000)
    session = service.start_session("定例")
    async with listening(service, session) as heard:
        service.send_raw(session, "x" * 10_001)
        session.say("佐藤", "はい")
        await until(lambda: len(heard.welcomes) == 2)
    assert heard.welcomes[1] == (session.id, ["はい"])
    assert [problem[:13] for problem in heard.problems] == ["message: over"]


async def test_a_normal_close_code_does_not_stop_us_but_an_error_does(service):
    session = service.start_session("定例")
    async with listening(service, session) as heard:
        session.close_sockets()
        await session.subscribed()
        service.send_error(session, "superseded")
    assert (heard.task.result(), len(heard.drops)) == (Stop.SUPERSEDED, 1)


async def test_an_old_link_and_an_ended_session(service, api):
    session = service.start_session("定例")
    expired = Link.parse(session.overlay_url())
    service.expire_tokens()
    link = Link.parse(session.overlay_url())
    session.end()
    for tokens, stop in [
        (expired, Stop.UNAUTHORIZED),
        (link, Stop.ENDED),
        (api.tokens(session.id), Stop.ENDED),
    ]:
        assert await listen(link.subscribe_url, tokens) is stop


async def test_cancelling_closes_the_socket(service):
    session = service.start_session("定例")
    async with listening(service, session) as heard:
        heard.task.cancel()
        await until(lambda: not session.outboxes)
    assert heard.drops == []


async def test_a_key_pages_through_its_own_sessions_newest_first(service, api):
    sessions = [service.start_session(str(n), started_at=1.7e9 + n) for n in range(205)]
    sessions[-1].end()
    service.start_session("another server's", key=service.add_key())
    assert [each.title async for each in api.sessions(True)] == [
        str(n) for n in reversed(range(204))
    ]
    assert len(service.calls("sessions")) == 3
    assert not (await anext(api.sessions(False))).active


async def test_a_revoked_key_is_refused_and_its_successor_sees_the_same(service, api):
    session = service.start_session("定例")
    service.revoke_key()
    with pytest.raises(FixNeeded):
        await listen(service.subscribe_url, api.tokens(session.id))
    service.rotate_key()
    assert set(await api.download_links(session.id)) == {"csv", "json", "text", "chatgpt"}


async def test_the_stand_in_limits_a_key(service, api):
    service.requests_per_minute = 1
    session = service.start_session("定例")
    await api.export(session.id)
    with pytest.raises(ServiceError, match="429 rate_limited") as raised:
        await api.export(session.id)
    assert 0 < raised.value.retry_after <= 60


@pytest.mark.parametrize("option", ["stores_transcripts", "exports_live"])
async def test_a_link_can_export_unless_the_server_refuses(service, option):
    session = service.start_session("定例")
    session.say("佐藤", "はい")
    link = Link.parse(session.overlay_url())
    async with open_connections() as connections:
        api = ServiceApi(connections.service, link.base_url, lambda: link.token, pytest.fail)
        assert len(await api.export(session.id)) == 1
        setattr(service, option, False)
        with pytest.raises(ServiceError) as raised:
            await api.export(session.id)
    assert not raised.value.transient


async def test_no_secret_or_speech_is_logged_at_debug_level(service, api, caplog):
    caplog.set_level(logging.DEBUG)
    session = service.start_session("定例")
    service.fail("tokens", status=None)
    with capture_logs() as events:
        async with listening(service, session, api.tokens(session.id)) as heard:
            session.say("佐藤", "confidential")
            service.send_raw(session, '{"text": "confidential"')
            service.send_raw(session, {"type": "error", "code": "x", "message": "confidential"})
    assert [call.status for call in service.calls("tokens")] == [None, 201]
    assert events
    logged = f"{caplog.text} {events} {heard.problems}"
    for secret in (service.api_key, service.received[0]["token"], "confidential", "hello"):
        assert secret not in logged


@pytest.fixture
async def proxy():
    """Records each request line and refuses it, so nothing is forwarded anywhere."""
    asked = []

    async def refuse(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode().split(" HTTP")[0])
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", asked


@pytest.mark.parametrize(("variable", "scheme"), [("HTTPS_PROXY", "http://"), ("ALL_PROXY", "")])
async def test_both_kinds_of_connection_use_the_proxy(
    service, proxy, monkeypatch, variable, scheme
):
    address, asked = proxy
    monkeypatch.setenv(variable, scheme + address)
    host = urlsplit(service.base_url).netloc
    link = Link(f"https://{host}", "token")
    async with open_connections() as connections:
        with pytest.raises(ServiceError):
            await ServiceApi(connections.service, link.base_url, lambda: "key", pytest.fail).export(
                "m1"
            )
    async with asyncio.TaskGroup() as group:
        task = group.create_task(listen(link.subscribe_url, link))
        await until(lambda: len(asked) >= 2)
        task.cancel()
    assert set(asked) == {f"CONNECT {host}"}


@pytest.mark.parametrize("exempt", ["127.0.0.1", "example.com, {}", "localhost,*"])
async def test_no_proxy_exempts_both(service, proxy, monkeypatch, exempt):
    address, asked = proxy
    monkeypatch.setenv("ALL_PROXY", f"http://{address}")
    monkeypatch.setenv("NO_PROXY", exempt.format(urlsplit(service.base_url).netloc))
    session = service.start_session("定例")
    async with open_connections() as connections:
        api = ServiceApi(
            connections.service, service.base_url, lambda: service.api_key, pytest.fail
        )
        async with listening(service, session, api.tokens(session.id)):
            assert asked == []


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_both_log_in_to_a_proxy_or_begin_tls_with_it(service, monkeypatch, scheme):
    heard = []

    async def note(reader, writer):
        heard.append(await (reader.readuntil(b"\r\n\r\n") if scheme == "http" else reader.read(1)))
        writer.close()

    async with await asyncio.start_server(note, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:p%40ss@127.0.0.1:{port}/")
        link = Link(service.base_url.replace("http", "https"), "token")
        async with open_connections() as connections:
            with pytest.raises(OSError):
                await connections.service.request("POST", link.base_url, {})
            with pytest.raises((OSError, WebSocketException)):
                await connections.service.connect(link.subscribe_url)
    expected = (
        b"Proxy-Authorization: Basic " + b64encode(b"me:p@ss") if scheme == "http" else b"\x16"
    )
    assert [expected in each for each in heard] == [True, True]


@pytest.mark.parametrize(
    "form", ["socks5://me:hidden@{}", "http://{}:x", "http://me:秘密@{}", "http://a%3Ab:hidden@{}"]
)
async def test_an_unusable_proxy_needs_an_operator(proxy, monkeypatch, form):
    monkeypatch.setenv("ALL_PROXY", form.format(proxy[0]))
    with pytest.raises(FixNeeded, match="proxy") as raised:
        async with open_connections():
            pass
    assert "hidden" not in str(raised.value)


async def test_a_request_keeps_its_escapes_and_follows_no_redirect(network):
    asked = []

    async def redirect(request):
        asked.append((request.raw_path, request.content_type, await request.json()))
        return web.Response(status=307, headers={"Location": "/elsewhere"})

    async with RawTestServer(redirect) as server:
        url = f"{server.make_url('/')}a%2Fb?cursor=a%26b"
        assert (await network.request("POST", url, {}, {"n": 1})).status == 307
    assert asked == [("/a%2Fb?cursor=a%26b", "application/json", {"n": 1})]


async def test_keys_take_turns_on_one_connection(network):
    async def answer(request):
        transports.add(request.transport)
        return web.Response(text=request.headers.get("Authorization", "none"))

    transports = set()
    async with RawTestServer(answer) as server:
        for headers in ({"Authorization": "a"}, {"Authorization": "b"}, {}):
            reply = await network.request("GET", str(server.make_url("/")), headers)
            assert reply.body.decode() == headers.get("Authorization", "none")
    assert len(transports) == 1


async def test_no_request_waits_for_another_and_a_burst_leaves_few_connections(network):
    async def answer(request):
        transports.append(request.transport)
        await until(lambda: len(transports) == 20)
        return web.Response()

    transports = []
    async with RawTestServer(answer) as server:
        url = str(server.make_url("/"))
        replies = await asyncio.gather(*(network.request("GET", url, {}) for _ in range(20)))
        assert {reply.status for reply in replies} == {200}
        await until(lambda: sum(not each.is_closing() for each in transports) == 8)


async def test_a_reply_is_read_no_further_than_its_limit(network, monkeypatch):
    monkeypatch.setattr(network_module, "MOST_REPLY_BYTES", 1000)
    release = asyncio.Event()

    async def unfinished(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"x" * 1001)
        await release.wait()
        return response

    async with RawTestServer(unfinished) as server:
        assert len((await network.request("GET", str(server.make_url("/")), {})).body) == 1001
        release.set()


async def test_the_scripted_webhook_verifies(service):
    session = service.start_session("定例")

    async def receive(request):
        event = Webhook(service.webhook_secret).verify(await request.read(), dict(request.headers))
        assert event["data"]["session"]["sessionId"] == session.id
        return web.Response(status=204)

    async with RawTestServer(receive) as server:
        assert await service.send_webhook(server.make_url("/"), "session.started", session) == 204
