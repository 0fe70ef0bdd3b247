"""The stand-in's sessions, reached without a network so that they can run in virtual time."""

import asyncio
import json
from collections import defaultdict
from email.utils import formatdate

from websockets.datastructures import Headers
from websockets.http11 import Response
from yarl import URL

from mojiokoshi_relay.demo.session import StandInSession
from mojiokoshi_relay.service.network import ServiceReply
from tests.platforms.stand_in import error_frame


class Service:
    def __init__(self, clock, recent_size=20, stores_transcripts=True, exports_live=True):
        self.clock, self.recent_size = clock, recent_size
        self.stores_transcripts, self.exports_live = stores_transcripts, exports_live
        self.sessions = {}
        self.unlisted = set()
        self.links = {}
        """By token: the session, or None once it has expired."""
        self.asked = []
        """Each HTTP request's URL and credential."""
        self.reachable = self.takes_sockets = True
        self.connections = self.ahead = 0
        self.refuses = lambda url: None
        self.held_until = 0
        """A socket takes until then to connect."""
        self.read = defaultdict(list)
        """By utterance id: each revision that was read from a socket, and when."""
        self.heard_live = set()
        """The ids of the utterances that were first read outside a snapshot."""

    def start_session(self, title="Weekly"):
        name = f"ses{len(self.sessions) + 1}"
        self.sessions[name] = StandInSession(name, self.clock() + self.ahead, {"title": title})
        return self.sessions[name]

    def link(self, session, host="moji.kaitoranma.com"):
        self.links[token := f"TOKEN{len(self.links)}"] = session
        return f"https://{host}/#token={token}&overlay=1"

    def expire_links(self):
        self.links = dict.fromkeys(self.links)

    def drop_sockets(self):
        for session in self.sessions.values():
            session.close_sockets()

    def send_error(self, session, code):
        for outbox in session.outboxes:
            outbox.put_nowait(error_frame(code, fatal=True))
        session.close_sockets()

    async def connect(self, url, direct=False):
        if not (self.reachable and self.takes_sockets):
            raise OSError
        await asyncio.sleep(self.held_until - self.clock())
        self.connections += 1
        return _Socket(self)

    async def request(self, method, url, headers, body=None):
        if not self.reachable:
            raise ConnectionRefusedError
        self.asked.append((url, headers["Authorization"]))
        if status := self.refuses(url := URL(url)):
            return ServiceReply(status, {}, b'{"code": "invalid_request"}')
        status, answer = self._answer(url)
        return ServiceReply(status, {"Date": self.date()}, json.dumps(answer).encode())

    def date(self):
        return formatdate(self.clock() + self.ahead, usegmt=True)

    def _answer(self, url):
        _, _, _, *rest = url.path.split("/")
        if not rest:
            active_only = "status" in url.query
            listed = [
                session.entry()
                for session in reversed(self.sessions.values())
                if (session.active or not active_only) and session.id not in self.unlisted
            ]
            return 200, {"data": listed}
        session = self.sessions[rest[0]]
        if rest[1] == "tokens":
            return 201, {"token": session.id}
        if self.stores_transcripts and (self.exports_live or not session.active):
            return 200, session.transcript()
        return 404, {"code": "not_found"}


class _Socket:
    def __init__(self, service):
        self._service, self._outbox, self._session = service, asyncio.Queue(), None
        self.response = Response(101, "Switching Protocols", Headers(Date=service.date()))

    async def send(self, frame):
        message = json.loads(frame)
        if message["type"] == "ping":
            self._outbox.put_nowait('{"type":"pong"}')
            return
        self._session = (self._service.sessions | self._service.links)[message["token"]]
        if self._session is None:
            self._outbox.put_nowait(error_frame("unauthorized", fatal=True))
        elif self._session.active:
            self._session.attach(self._outbox, self._service.recent_size)
        else:
            self._outbox.put_nowait(error_frame("session_ended", fatal=True))

    async def recv(self, decode):
        if (frame := await self._outbox.get()) is None:
            raise EOFError
        message = json.loads(frame)
        if (said := message.get("utterance")) and not self._service.read[said["utteranceId"]]:
            self._service.heard_live.add(said["utteranceId"])
        for said in filter(None, [message.get("utterance"), *message.get("recent", ())]):
            self._service.read[said["utteranceId"]].append(
                (said["revision"], self._service.clock())
            )
        return frame

    async def close(self):
        self._outbox.put_nowait(None)
        if self._session:
            self._session.detach(self._outbox)
