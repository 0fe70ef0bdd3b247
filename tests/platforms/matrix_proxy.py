"""A loopback proxy that stands before the homeserver and fails on request."""

import asyncio
import json
import time
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL


@dataclass
class Request:
    at: float
    """By `time.monotonic`."""
    method: str
    path: str
    body: bytes = field(repr=False)
    status: int | None = None
    """None until it is answered, and for good if it never is."""

    @property
    def is_send(self):
        """A post, an edit or a redaction."""
        return self.method == "PUT" and "/rooms/" in self.path


@dataclass
class Fault:
    status: int | None
    """None forwards the request and loses its reply."""
    body: dict | str = ""
    headers: dict | None = None
    after: int = 0
    times: int = 1
    path: str | None = None
    """Strikes requests whose path holds this. By default it strikes sends."""
    hold: bool = False
    about: str = ""
    """Strikes only requests whose body holds this."""

    def strikes(self, request):
        if self.about.encode() not in request.body:
            return False
        if not self.times or not (self.path in request.path if self.path else request.is_send):
            return False
        if self.after:
            self.after -= 1
            return False
        self.times -= 1
        return True


class Proxy:
    def __init__(self, upstream):
        self.upstream = upstream
        self.requests = []
        self.faults = []
        self.down = False
        self.hang = False
        self.seconds_to_appear = 0
        """For this long after it was sent, asking for an event gives 404."""
        self._hidden_until = {}

    async def start(self):
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self):
        await self._runner.cleanup()
        await self._http.close()

    async def _handle(self, incoming):
        body = await incoming.content.read()
        request = Request(time.monotonic(), incoming.method, incoming.path, body)
        self.requests.append(request)
        while self.hang:
            await asyncio.sleep(0.02)
        if self.down:
            fault = Fault(503, "<h1>Service Unavailable</h1>")
        elif request.at < self._hidden_until.get(request.path.partition("/event/")[2], 0):
            fault = Fault(404, {"errcode": "M_NOT_FOUND", "error": "Event not found."})
        else:
            fault = next((fault for fault in self.faults if fault.strikes(request)), None)

        if fault is None:
            response = await self._forward(incoming, body)
            if self.seconds_to_appear and request.is_send and response.status == 200:
                event_id = json.loads(response.body)["event_id"]
                self._hidden_until[event_id] = time.monotonic() + self.seconds_to_appear
        elif fault.status is None:
            await self._forward(incoming, body)
            if fault.hold:
                await asyncio.Future()  # Cancelled when the client goes away.
            incoming.transport.close()
            return web.Response()
        elif isinstance(fault.body, dict):
            response = web.json_response(fault.body, status=fault.status, headers=fault.headers)
        else:
            response = web.Response(
                text=fault.body,
                status=fault.status,
                headers={"Content-Type": "text/html", **(fault.headers or {})},
            )
        request.status = response.status
        return response

    async def _forward(self, incoming, body):
        async with self._http.request(
            incoming.method,
            URL(self.upstream + incoming.raw_path, encoded=True),
            data=body or None,
            headers=_only(incoming.headers, "Authorization", "Content-Type"),
        ) as reply:
            return web.Response(
                status=reply.status,
                body=await reply.read(),
                headers=_only(reply.headers, "Content-Type", "Retry-After"),
            )


def _only(headers, *names):
    return {name: headers[name] for name in names if name in headers}
