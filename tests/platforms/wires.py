"""Proxies on loopback, to stand between the relay and what it talks to."""

import asyncio
import re
from contextlib import suppress

from yarl import URL


class _Server:
    cut = False
    """While set nothing passes, and neither end is told."""
    _tls = None

    async def __aenter__(self):
        self._writers = []
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.hang_up()

    def hang_up(self):
        while self._writers:
            self._writers.pop().transport.abort()

    async def _accept(self, reader, writer):
        self._writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await self._serve(reader, writer)

    async def _splice(self, reader, writer, port, first=b""):
        answers, onward = await asyncio.open_connection("127.0.0.1", port)
        self._writers.append(onward)
        onward.write(self._altered(first))
        await asyncio.gather(self._pipe(reader, onward), self._pipe(answers, writer))

    async def _pipe(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                if not self.cut:
                    writer.write(self._altered(data))
        if not self.cut:
            writer.close()

    def _altered(self, data):
        return data


class Cable(_Server):
    """Leads to a database."""

    def __init__(self, url):
        self._target = URL(url)
        self.refusing = False

    @property
    def url(self):
        return str(self._target.with_port(self.port))

    def mend(self):
        self.hang_up()
        self.cut = self.refusing = False

    async def _serve(self, reader, writer):
        if self.refusing:
            writer.close()
        else:
            await self._splice(reader, writer, self._target.port)


class TlsFront(_Server):
    """Speaks TLS for a server that does not."""

    def __init__(self, port, context):
        self._target, self._tls = port, context
        self.connections = 0

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    async def _serve(self, reader, writer):
        self.connections += 1
        await self._splice(reader, writer, self._target)


class HttpProxy(_Server):
    """Takes every host for loopback. It notes TLS tunnels, but the fakes do not speak TLS."""

    def __init__(self, refusal=None):
        self._refusal = refusal
        self.heads = []
        self.targets = set()
        """The method, host and port of the first request on each connection."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def _serve(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        url = URL(f"//{target}" if method == "CONNECT" else target)
        self.targets.add((method, url.host, url.port))
        self.heads.append(head)
        if self._refusal:
            writer.write(
                b"HTTP/1.1 %d No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n" % self._refusal
            )
            writer.close()
            return
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            head = b""
        await self._splice(reader, writer, url.port, head)

    def _altered(self, data):
        return re.sub(rb"^([A-Z]+ )(?:http|ws)://[^/]+", rb"\1", data)
