"""A stand-in for the service on a loopback port, in the first of each form in `service/wire.py`."""

import asyncio
import contextlib
import json
from typing import Self

from aiohttp import web

from mojiokoshi_relay.demo.session import Outbox, StandInSession, encode


class StandIn:
    """A server with no secrets, so any API key works, and a session's id is its token."""

    def __init__(self) -> None:
        self.base_url, self.recent_size = "", 20
        self.sessions: dict[str, StandInSession] = {}
        self._sockets: dict[Outbox, web.Request] = {}
        self._listening: dict[Outbox, StandInSession] = {}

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

    def _application(self) -> web.Application:
        app = web.Application()
        app.router.add_get("/v1/subscribe", self._subscribe)
        app.router.add_get("/v1/sessions", self._list)
        app.router.add_post("/v1/sessions/{id}/tokens", self._mint)
        app.router.add_get("/v1/sessions/{id}/transcript", self._export)
        return app

    async def _list(self, request: web.Request) -> web.Response:
        listed = (
            each
            for each in self.sessions.values()
            if each.active or not request.query.get("status")
        )
        return web.json_response({"data": [session.entry() for session in listed]})

    async def _mint(self, request: web.Request) -> web.Response:
        return web.json_response({"token": request.match_info["id"]}, status=201)

    async def _export(self, request: web.Request) -> web.Response:
        return web.json_response(self.sessions[request.match_info["id"]].transcript())

    async def _subscribe(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False, timeout=1)
        await socket.prepare(request)
        outbox: Outbox = asyncio.Queue()
        self._sockets[outbox] = request
        writer = asyncio.create_task(self._write(socket, outbox))
        try:
            await self._converse(socket, outbox)
        finally:
            del self._sockets[outbox]
            if session := self._listening.pop(outbox, None):
                session.detach(outbox)
            outbox.put_nowait(None)
            await writer
        return socket

    async def _converse(self, socket: web.WebSocketResponse, outbox: Outbox) -> None:
        async for frame in socket:
            if token := json.loads(frame.data).get("token"):
                self._listening[outbox] = self.sessions[token]
                self.sessions[token].attach(outbox, self.recent_size)
            else:
                outbox.put_nowait(encode({"type": "pong"}))

    async def _write(self, socket: web.WebSocketResponse, outbox: Outbox) -> None:
        with contextlib.suppress(ConnectionError):
            while (frame := await outbox.get()) is not None:
                await socket.send_frame(
                    frame.encode() if isinstance(frame, str) else frame, web.WSMsgType.TEXT
                )
            await socket.close()
