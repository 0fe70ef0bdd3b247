"""The stand-in service, with the faults that a test asks for and a record of what it was sent."""

import base64
import json
import math
import secrets
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp
import pytest
from aiohttp import web
from standardwebhooks import Webhook

from mojiokoshi_relay.demo.session import encode, rfc3339
from mojiokoshi_relay.service.link import subscribe_url
from tests.platforms.stand_in import Problem, StrictStandIn, _object, _ttl, error_frame

CALLS = {"sessions", "tokens", "transcript", "downloads", "subscribe"}


@dataclass
class Request:
    call: str
    """The last part of the path: one of `CALLS`."""
    method: str
    path: str
    query: dict
    headers: dict
    body: object
    at: float
    status: int | None = None
    """None while unanswered (a socket: while open), and if the reply was lost."""


@dataclass
class _Failure:
    times: float
    status: int | None
    code: str
    retry_after: int | None


class ScriptedService(StrictStandIn):
    """Where `session` may be left out, a fault strikes every session."""

    def __init__(self, requests_per_minute=120, **options):
        super().__init__(**options)
        self.requests_per_minute, self._calls = requests_per_minute, defaultdict(deque)
        self.webhook_secret = "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
        self.requests = []
        self.received = []
        """The messages that clients sent on their sockets."""
        self._failures = {}
        self._revoked = set()

    @property
    def subscribe_url(self):
        return subscribe_url(self.base_url)

    def calls(self, call):
        assert call in CALLS
        return [request for request in self.requests if request.call == call]

    def drop_sockets(self, session=None):
        """As a network does: no close frame, and frames not yet written are lost."""
        for each in [session] if session else self.sessions.values():
            for outbox in list(each.outboxes):
                each.detach(outbox)
                if transport := self._sockets[outbox].transport:
                    transport.abort()

    def refuse_sockets(self, refuse=True):
        """New sockets get 503, until this is called with False. Open ones stay."""
        self.fail("subscribe", 503, times=math.inf if refuse else 0)

    def send_raw(self, session, frame):
        """One text frame: a dict as JSON, and str or bytes as they are."""
        for outbox in session.outboxes:
            outbox.put_nowait(json.dumps(frame) if isinstance(frame, dict) else frame)

    def send_error(self, session, code, fatal=True):
        self.send_raw(session, error_frame(code, fatal))
        if fatal:
            session.close_sockets()

    def fail(self, call, status=500, code="internal", *, times=1, retry_after=None):
        """Fails the next `times` calls. With `status=None` they take effect but get no reply."""
        assert call in CALLS
        self._failures[call] = _Failure(times, status, code, retry_after)

    def mend(self):
        """Undoes `fail`, `refuse_sockets` and `revoke_key`."""
        self._failures.clear()
        self._revoked.clear()

    def revoke_key(self, key=None):
        self._revoked.add(key or self.api_key)

    def rotate_key(self, key=None):
        """Revokes a key, and returns a new one for the same Discord server."""
        key, new = key or self.api_key, self.add_key()
        self._keys[new] = self._keys[key]
        self.revoke_key(key)
        if key == self.api_key:
            self.api_key = new
        return new

    def expire_tokens(self):
        self._grants.clear()

    def webhook(self, event, session=None, *, secret=None, webhook_id=None, sent_at=None):
        """The body and the signed headers of one delivery."""
        sent_at = time.time() if sent_at is None else sent_at
        webhook_id = webhook_id or f"msg_{secrets.token_hex(8)}"
        data = {"session": session.entry()} if session else {}
        body = encode({"type": event, "createdAt": rfc3339(sent_at), "data": data})
        signer = Webhook(secret or self.webhook_secret)
        return body.encode(), {
            "content-type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": str(int(sent_at)),
            "webhook-signature": signer.sign(
                webhook_id, datetime.fromtimestamp(int(sent_at), UTC), body
            ),
        }

    async def send_webhook(self, url, event="session.started", session=None, **signing):
        """Returns the status of the answer."""
        body, headers = self.webhook(event, session, **signing)
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=15)) as http,
            http.post(url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            return response.status

    async def _answer_or_fail(self, request, handler, call):
        failure = self._failures.get(call)
        if failure is None or failure.times <= 0:
            return await handler(request)
        failure.times -= 1
        if failure.status is not None:
            raise Problem(failure.status, failure.code, failure.retry_after)
        await handler(request)
        request.transport.abort()
        return None

    async def _handle(self, request, handler):
        raw = await request.read()
        logged = Request(
            call=request.path.rpartition("/")[2],
            method=request.method,
            path=request.path,
            query=dict(request.query),
            headers=dict(request.headers),
            body=json.loads(raw) if raw else None,
            at=time.time(),
        )
        self.requests.append(logged)
        try:
            response = await self._answer_or_fail(request, handler, logged.call)
        except Problem as problem:
            response = problem.response
        if response is None:
            return web.Response()
        logged.status = response.status
        return response

    def _key(self, request):
        calls, now = self._calls[key := super()._key(request)], time.monotonic()
        while calls and calls[0] <= now - 60:
            calls.popleft()
        if len(calls) >= self.requests_per_minute:
            raise Problem(429, "rate_limited", math.ceil(calls[0] + 60 - now))
        calls.append(now)
        if key in self._revoked:
            raise Problem(401, "unauthorized")
        return key

    def _application(self):
        app = super()._application()
        app.router.add_post("/v1/sessions/{id}/downloads", self._downloads)
        return app

    async def _downloads(self, request):
        session = self._session(request)
        if not self.stores_transcripts:
            raise Problem(404, "not_found")
        token = self._grant(session, "transcript:download", _ttl(_object(await request.read())))
        url = f"{self.base_url}/v1/sessions/{session.id}/transcript?token={token}"
        urls = {name: f"{url}&format={name}" for name in ("csv", "json", "text")}
        return web.json_response({"urls": urls, "chatgptUrl": f"{url}&open=chatgpt"}, status=201)

    def _received(self, frame):
        self.received.append(message := super()._received(frame))
        return message


def leave(session, speaker):
    track = session._present.pop(speaker)
    session.send({"type": "track_closed", "trackId": track["trackId"]})
    session.send({"type": "speaker_removed", "speakerId": track["speakerId"]})


@pytest.fixture
async def service():
    async with ScriptedService() as running:
        yield running
