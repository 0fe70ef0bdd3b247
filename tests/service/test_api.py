"""The HTTP client against scripted replies, in virtual time."""

import asyncio
import json
import time
import traceback
import uuid
from email.utils import formatdate
from typing import NamedTuple

import pytest

from mojiokoshi_relay.model.transcript import SessionInfo, Utterance
from mojiokoshi_relay.service import wire
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.errors import ServiceError, ShapeError
from mojiokoshi_relay.service.network import ServiceReply
from mojiokoshi_relay.util.errors import FixNeeded
from tests.service.frames import SATO, START, START_SECONDS, TRACK, utterance

pytestmark = pytest.mark.looptime

KEY = "mjk_live_SECRET"
ENTRY = {"sessionId": "m1", "status": "active", "startedAt": START, "title": "定例"}


class Sent(NamedTuple):
    url: str
    headers: dict
    body: object


class Script:
    """Gives the replies in turn, and the last one from then on."""

    def __init__(self, *replies):
        self.replies = replies
        self.requests = []
        self.times = []
        self.problems = []
        self.key = KEY
        self._began = asyncio.get_running_loop().time()
        self.api = ServiceApi(self, "https://moji.example/", lambda: self.key, self.problems.append)

    async def request(self, method, url, headers, body=None):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(Sent(url, headers, body))
        self.times.append(asyncio.get_running_loop().time() - self._began)
        if isinstance(reply, Exception):
            raise reply
        if callable(reply):
            return await reply()
        if isinstance(reply, ServiceReply):
            return reply
        return ServiceReply(200, {}, json.dumps(reply).encode())

    async def sessions(self, active_only=True):
        return [session async for session in self.api.sessions(active_only)]

    async def token(self):
        return await self.api.tokens("m1").get()

    async def export(self):
        return await self.api.export("m1")

    async def links(self):
        return await self.api.download_links("m1")


def problem(status, code, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": retry_after}
    return ServiceReply(status, headers, json.dumps({"code": code, "detail": KEY}).encode())


OTHER_ENTRY = {"id": "m1", "status": "active", "createdAt": START, "name": "定例", "title": None}


@pytest.mark.parametrize("name", ["data", "sessions", "items"])
@pytest.mark.parametrize("entry", [ENTRY, OTHER_ENTRY])
async def test_every_form_of_the_list(name, entry):
    script = Script({name: [entry], "nextCursor": None})
    assert await script.sessions() == [SessionInfo("m1", True, START_SECONDS, None, "定例", entry)]
    assert script.problems == []


async def test_pages_are_fetched_as_they_are_reached_with_the_current_key():
    script = Script({"data": [ENTRY], "nextCursor": "a&b"}, {"data": [ENTRY]})
    sessions = script.api.sessions(active_only=True)
    await anext(sessions)
    assert len(script.requests) == 1
    script.key = "mended"
    assert len([session async for session in sessions]) == 1
    url = "https://moji.example/v1/sessions?status=active&limit=100"
    assert [(sent.url, sent.headers["Authorization"]) for sent in script.requests] == [
        (url, f"Bearer {KEY}"),
        (f"{url}&cursor=a%26b", "Bearer mended"),
    ]


async def test_a_cursor_that_repeats_is_an_error():
    with pytest.raises(ShapeError, match="nextCursor"):
        await Script({"data": [], "nextCursor": "same"}).sessions()


async def test_a_bad_session_costs_only_itself_and_a_bad_title_only_the_title():
    script = Script({"data": [7, {"status": "active"}, ENTRY | {"title": {"ja": "定例"}}]})
    assert [(each.session_id, each.title) for each in await script.sessions()] == [("m1", "")]
    assert len(script.problems) == 3
    assert "定例" not in str(script.problems)


async def test_a_status_is_needed_only_where_the_query_does_not_give_it():
    script = Script({"data": [{"id": "m2"}, ENTRY | {"status": "ended", "endedAt": START}]})
    assert [each.session_id for each in await script.sessions()] == ["m2"]
    assert script.problems == []
    [ended] = await script.sessions(active_only=False)
    assert (ended.active, ended.ended_at) == (False, START_SECONDS)
    assert "status" not in script.requests[1].url
    assert "missing status" in script.problems[0]


async def test_a_token_is_kept_until_it_is_about_to_expire():
    script = Script({"token": "one"}, {"token": "two"})
    tokens = script.api.tokens("a/b")
    assert await tokens.get() == "one"
    await asyncio.sleep(3500)
    assert (tokens.expired(), await tokens.get()) == (False, "one")
    await asyncio.sleep(50)
    assert (tokens.expired(), await tokens.get(), tokens.expired()) == (True, "two", False)
    first, second = script.requests
    assert first.url == "https://moji.example/v1/sessions/a%2Fb/tokens"
    assert first.body == {"scope": "transcript:read", "ttlSeconds": 3600}
    assert uuid.UUID(first.headers["Idempotency-Key"]) != uuid.UUID(
        second.headers["Idempotency-Key"]
    )


async def test_a_token_expires_while_the_machine_sleeps(monkeypatch):
    tokens = Script({"token": "one"}).api.tokens("m1")
    await tokens.get()
    woken_at = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: woken_at)
    assert tokens.expired()


@pytest.mark.parametrize(("pause", "same"), [(600, True), (3600, False)])
async def test_a_retry_reuses_its_idempotency_key_while_that_token_would_last(pause, same):
    script = Script(ConnectionResetError(), {"token": "one"})
    tokens = script.api.tokens("m1")
    with pytest.raises(ServiceError):
        await tokens.get()
    await asyncio.sleep(pause)
    await tokens.get()
    assert len({sent.headers["Idempotency-Key"] for sent in script.requests}) == (1 if same else 2)
    await asyncio.sleep(3000)
    assert tokens.expired() == same


@pytest.mark.parametrize(
    "export",
    [
        {"speakers": [SATO], "utterances": [utterance(), utterance(stage="partial")]},
        {
            "speakers": [SATO],
            "tracks": [TRACK],
            "utterances": [utterance(speakerId=None, trackId="t1")],
        },
        [utterance(displayName="佐藤")],
        [utterance(speakerName="佐藤")],
    ],
)
async def test_every_form_of_the_export(export):
    script = Script(export)
    assert await script.export() == [
        Utterance("u1", 1, False, "s1", "佐藤", "内緒の話", START_SECONDS)
    ]
    assert script.requests[0].url == "https://moji.example/v1/sessions/m1/transcript?format=json"
    assert script.problems == []


async def test_an_export_needs_only_text_and_time_and_a_bad_entry_costs_only_itself():
    script = Script([{"text": "内緒"}, {"text": "はい\ud800", "startedAt": 1500}])
    assert await script.export() == [
        Utterance(None, None, False, "", "", "はい\ufffd", 1.5, relative=True)
    ]
    surrogate, entry, speaker = script.problems
    assert "lone surrogate" in surrogate
    assert "missing startedAt" in entry
    assert "missing speakerId or displayName in 1" in speaker


async def test_an_unreadable_export_does_not_pass_for_an_empty_one():
    assert await Script([]).export() == []
    with pytest.raises(ShapeError, match=r"no utterance is readable; got \{words: string\}"):
        await Script([{"words": "内緒"}]).export()


async def test_download_links():
    urls = {"csv": "c", "json": "j", "text": "t"}
    script = Script({"urls": urls, "chatgptUrl": "g"})
    assert await script.links() == urls | {"chatgpt": "g"}
    assert script.requests[0].body == {"ttlSeconds": 3600}


@pytest.mark.parametrize("call", [Script.sessions, Script.token, Script.export, Script.links])
@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"result": KEY}, r"missing \w+; got \{result: string\}"),
        (ServiceReply(200, {}, f"<html>{KEY}".encode()), "not JSON"),
        ({"result": "x" * 2000}, "over 1,000 bytes"),
    ],
)
async def test_a_reply_of_no_known_shape(call, reply, expected, monkeypatch):
    monkeypatch.setattr(wire, "MOST_REPLY_BYTES", 1000)
    with pytest.raises(ShapeError, match=expected) as raised:
        await call(Script(reply))
    assert KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("call", [Script.sessions, Script.token, Script.links])
@pytest.mark.parametrize("status", [401, 403])
async def test_a_refused_key_needs_an_operator(call, status):
    with pytest.raises(FixNeeded) as raised:
        await call(Script(problem(status, "unauthorized")))
    assert "/app/guilds/<guildId>/keys" in raised.value.fix
    assert ("transcripts:read" in raised.value.fix) == (call is Script.links)


@pytest.mark.parametrize("code", ["quota_exceeded", "session_ended"])
async def test_the_code_decides_before_the_status(code):
    with pytest.raises(ServiceError) as raised:
        await Script(problem(403, code)).token()
    assert (raised.value.code, raised.value.transient) == (code, False)


@pytest.mark.parametrize(
    ("reply", "status", "code", "transient"),
    [
        (problem(401, "unauthorized"), 401, "unauthorized", False),
        (problem(403, "forbidden"), 403, "forbidden", False),
        (problem(404, KEY), 404, "?", False),
        (problem(429, "quota_exceeded"), 429, "quota_exceeded", False),
        (ServiceReply(301, {"Location": "/elsewhere"}, b""), 301, None, False),
        (problem(500, "internal"), 500, "internal", True),
        (ServiceReply(502, {}, b"<html>"), 502, None, True),
        (OSError(KEY), None, None, True),
        (asyncio.Event().wait, None, None, True),
    ],
)
async def test_a_failed_export(reply, status, code, transient):
    with pytest.raises(ServiceError) as raised:
        await Script(reply).export()
    error = raised.value
    assert (error.status, error.code, error.transient) == (status, code, transient)
    assert KEY not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("4", 4), ("0", 1), (None, 10), ("soon", 10), ("nan", 10), ("inf", 3600), (formatdate(0), 1)],
)
async def test_retry_after_holds_every_call_of_the_key(header, seconds):
    script = Script(problem(429, "rate_limited", header), {"token": "one"})
    with pytest.raises(ServiceError) as raised:
        await script.sessions()
    assert (raised.value.transient, raised.value.retry_after) == (True, seconds)
    await script.token()
    assert script.times[1] == pytest.approx(seconds, abs=0.01)


async def test_no_minute_holds_more_than_120_requests():
    script = Script({"token": "one"})
    await asyncio.gather(*(script.token() for _ in range(300)))
    times = script.times
    assert times[119] == 0
    assert all(later - earlier > 60 for earlier, later in zip(times, times[120:], strict=False))
    assert times[-1] < 130


async def test_eager_listing_leaves_room_for_tokens():
    script = Script({"data": [], "token": "one"})
    for _ in range(70):
        await script.sessions()
    await asyncio.gather(*(script.token() for _ in range(40)))
    assert script.times[-1] == script.times[69] < 60
    assert script.times[69] >= 50
