"""A stand-in for the service on a loopback port. It speaks the first of each assumed form."""

import asyncio
import contextlib
import json
import secrets
import time
from typing import Any, NamedTuple, Self

from aiohttp import WSMessage, web
from aiohttp.typedefs import Handler

from mojiokoshi_relay.demo.session import Json, Outbox, StandInSession, encode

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


class StandIn:
    """The options are attributes too, and may be changed while it runs."""

    def __init__(
        self, *, recent_size: int = 20, stores_transcripts: bool = True, exports_live: bool = True
    ) -> None:
        self.recent_size = recent_size
        self.stores_transcripts = stores_transcripts
        self.exports_live = exports_live
        self.base_url = ""
        self.sessions: dict[str, StandInSession] = {}
        self._keys: dict[str, list[StandInSession]] = {}
        self._grants: dict[str, Grant] = {}
        self._minted: dict[tuple[str, str], str] = {}
        self._sockets: dict[Outbox, web.Request] = {}
        self.api_key = self.add_key()

    def _application(self) -> web.Application:
        app = web.Application(middlewares=[self._answer])
        app.router.add_get("/v1/subscribe", self._subscribe)
        app.router.add_get("/v1/sessions", self._list)
        app.router.add_post("/v1/sessions/{id}/tokens", self._mint)
        app.router.add_get("/v1/sessions/{id}/transcript", self._export)
        return app

    async def __aenter__(self) -> Self:
        self._runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.base_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        for request in self._sockets.values():
            if request.transport:
                request.transport.close()
        await self._runner.cleanup()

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
        session: StandInSession = StandInSession(
            session_id or f"ses_{secrets.token_hex(8)}",
            key or self.api_key,
            time.time() if started_at is None else started_at,
            fields if title is None else {"title": title, **fields},
            link=lambda: f"{self.base_url}/#token={self._grant(session)}&overlay=1",
        )
        self._keys[session.key].append(session)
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

    async def _subscribe(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False, timeout=1)
        await socket.prepare(request)
        outbox: Outbox = asyncio.Queue()
        self._sockets[outbox] = request
        writer = asyncio.create_task(self._write(socket, outbox))
        session = None
        try:
            async for frame in socket:
                message = self._received(frame)
                if session is None:
                    if (session := self._greet(message, outbox)) is None:
                        break
                elif message.get("type") == "ping":
                    outbox.put_nowait(encode({"type": "pong"}))
                else:
                    outbox.put_nowait(error_frame("invalid_message", fatal=False))
        finally:
            del self._sockets[outbox]
            if session:
                session.detach(outbox)
            outbox.put_nowait(None)
            await writer
        return socket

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

    async def _write(self, socket: web.WebSocketResponse, outbox: Outbox) -> None:
        with contextlib.suppress(ConnectionError):
            while (frame := await outbox.get()) is not None:
                await socket.send_frame(
                    frame.encode() if isinstance(frame, str) else frame, web.WSMsgType.TEXT
                )
            await socket.close()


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
