"""The demo's stand-in, with the keys, tokens, pages and refusals that the service states."""

import json
import secrets
import time
from typing import Any, NamedTuple

from aiohttp import WSMessage, web
from aiohttp.typedefs import Handler

from mojiokoshi_relay.demo.service import StandIn
from mojiokoshi_relay.demo.session import Outbox, StandInSession, encode
from mojiokoshi_relay.model import Json

_DEFAULT_TTL_SECONDS, _LONGEST_TTL_SECONDS = 3600, 86_400
_LARGEST_PAGE = 100


class Grant(NamedTuple):
    session: StandInSession
    scope: str
    expires_at: float


class Problem(Exception):
    """Becomes an RFC 9457 reply."""

    def __init__(self, status: int, code: str, retry_after: int | None = None) -> None:
        self.response = web.json_response(
            {"type": "about:blank", "title": code, "status": status, "code": code},
            status=status,
            content_type="application/problem+json",
            headers={} if retry_after is None else {"Retry-After": str(retry_after)},
        )


class LinkedSession(StandInSession):
    def __init__(self, session_id, started_at, fields, link):
        super().__init__(session_id, started_at, fields)
        self._link = link

    def overlay_url(self):
        """What `/link` gives: a fresh token each time."""
        return self._link()


class StrictStandIn(StandIn):
    """The options are attributes too, and may be changed while it runs."""

    def __init__(
        self, *, recent_size: int = 20, stores_transcripts: bool = True, exports_live: bool = True
    ) -> None:
        super().__init__()
        self.recent_size = recent_size
        self.stores_transcripts = stores_transcripts
        self.exports_live = exports_live
        self._keys: dict[str, list[StandInSession]] = {}
        self._grants: dict[str, Grant] = {}
        self._minted: dict[tuple[str, str], str] = {}
        self.api_key = self.add_key()

    def _application(self):
        app = super()._application()
        app.middlewares.append(self._answer)
        return app

    def add_key(self) -> str:
        """The key of another Discord server, which sees only its own sessions."""
        key = f"mjk_live_{secrets.token_hex(16)}"
        self._keys[key] = []
        return key

    def start_session(
        self,
        title: str | None,
        key: str | None = None,
        session_id: str | None = None,
        started_at: float | None = None,
        **fields: Any,
    ) -> StandInSession:
        session = LinkedSession(
            session_id or f"ses_{secrets.token_hex(8)}",
            time.time() if started_at is None else started_at,
            fields if title is None else {"title": title, **fields},
            link=lambda: f"{self.base_url}/#token={self._grant(session)}&overlay=1",
        )
        self._keys[key or self.api_key].append(session)
        self.sessions[session.id] = session
        return session

    def _grant(
        self,
        session: StandInSession,
        scope: str = "transcript:read",
        ttl_seconds: int = _DEFAULT_TTL_SECONDS,
    ) -> str:
        token = f"tok_{secrets.token_hex(16)}"
        self._grants[token] = Grant(session, scope, time.time() + ttl_seconds)
        return token

    def _granted(self, token: object, scope: str) -> StandInSession | None:
        grant = self._grants.get(token) if isinstance(token, str) else None
        if grant and grant.scope == scope and time.time() < grant.expires_at:
            return grant.session
        return None

    @web.middleware
    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await self._handle(request, handler)
        except Problem as problem:
            return problem.response

    async def _handle(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        return await handler(request)

    def _key(self, request: web.Request) -> str:
        if (key := _bearer(request)) not in self._keys:
            raise Problem(401, "unauthorized")
        return key

    def _session(self, request: web.Request) -> StandInSession:
        key = self._key(request)
        session = self.sessions.get(request.match_info["id"])
        if session is None or session not in self._keys[key]:
            raise Problem(404, "not_found")
        return session

    async def _list(self, request: web.Request) -> web.Response:
        def place(session: StandInSession) -> tuple[float, str]:
            return session.started_at, session.id

        found = sorted(self._keys[self._key(request)], key=place, reverse=True)
        if status := request.query.get("status"):
            found = [session for session in found if session.active == (status == "active")]
        try:
            limit = min(max(int(request.query.get("limit", 20)), 1), _LARGEST_PAGE)
            if cursor := request.query.get("cursor"):
                last = place(self.sessions[cursor])
                found = [session for session in found if place(session) < last]
        except (ValueError, KeyError):
            raise Problem(400, "invalid_request") from None
        return web.json_response(
            {
                "data": [session.entry() for session in found[:limit]],
                "nextCursor": found[limit - 1].id if len(found) > limit else None,
            }
        )

    async def _mint(self, request: web.Request) -> web.Response:
        session = self._session(request)
        body = _object(await request.read())
        if body.get("scope") != "transcript:read":
            raise Problem(400, "invalid_request")
        if not session.active:
            raise Problem(409, "session_ended")
        attempt = session.id, request.headers.get("Idempotency-Key") or secrets.token_hex()
        if attempt not in self._minted:
            self._minted[attempt] = self._grant(session, ttl_seconds=_ttl(body))
        return web.json_response({"token": self._minted[attempt]}, status=201)

    async def _export(self, request: web.Request) -> web.Response:
        session = (
            self._granted(_bearer(request), "transcript:read")
            or self._granted(request.query.get("token"), "transcript:download")
            or self._session(request)
        )
        if session.id != request.match_info["id"]:
            raise Problem(403, "forbidden")
        if not self.stores_transcripts:
            raise Problem(404, "not_found")
        if session.active and not self.exports_live:
            raise Problem(409, "conflict")
        # The relay reads no other format, so the stand-in writes no other.
        if request.query.get("format") != "json":
            raise Problem(400, "invalid_request")
        return web.json_response(session.transcript())

    async def _converse(self, socket, outbox):
        session = None
        async for frame in socket:
            message = self._received(frame)
            if session is None:
                if (session := self._greet(message, outbox)) is None:
                    break
                self._listening[outbox] = session
            elif message.get("type") == "ping":
                outbox.put_nowait(encode({"type": "pong"}))
            else:
                outbox.put_nowait(error_frame("invalid_message", fatal=False))

    def _received(self, frame: WSMessage) -> Json:
        return _object(frame.data) if isinstance(frame.data, str) else {}

    def _greet(self, hello: Json, outbox: Outbox) -> StandInSession | None:
        session = self._granted(hello.get("token"), "transcript:read")
        if hello.get("type") != "hello":
            code = "invalid_message"
        elif hello.get("protocolVersion") != 1:
            code = "protocol_version_unsupported"
        elif session is None:
            code = "unauthorized"
        elif not session.active:
            code = "session_ended"
        else:
            session.attach(outbox, self.recent_size)
            return session
        outbox.put_nowait(error_frame(code, fatal=True))
        return None


def error_frame(code: str, fatal: bool) -> str:
    return encode({"type": "error", "code": code, "fatal": fatal, "message": code})


def _bearer(request: web.Request) -> str:
    scheme, _, credential = request.headers.get("Authorization", "").partition(" ")
    return credential if scheme == "Bearer" else ""


def _object(raw: str | bytes) -> Json:
    try:
        value = json.loads(raw)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _ttl(body: Json) -> int:
    seconds = body.get("ttlSeconds", _DEFAULT_TTL_SECONDS)
    if not isinstance(seconds, int) or not 0 < seconds <= _LONGEST_TTL_SECONDS:
        raise Problem(400, "invalid_request")
    return seconds
