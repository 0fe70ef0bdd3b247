"""Listens to one session: says hello, pings, and reconnects until there is a reason to stop."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

import structlog
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode

from mojiokoshi_relay.model.transcript import Utterance
from mojiokoshi_relay.service import reconnect, wire
from mojiokoshi_relay.service.errors import (
    ServiceError,
    ShapeError,
    about,
    redirected,
    stated_wait,
    word,
)
from mojiokoshi_relay.service.frames import Ended, Event, FrameReader, Welcomed
from mojiokoshi_relay.service.network import Socket
from mojiokoshi_relay.service.reconnect import Backoff, Retry, Stop
from mojiokoshi_relay.util.network_errors import diagnosis
from mojiokoshi_relay.util.translation import Text

log = structlog.get_logger()

Connect = Callable[[str], Awaitable[Socket]]

_PING = json.dumps({"type": "ping"})
_CAUGHT_UP_SECONDS = 0.01
_NETWORK_ERRORS = (OSError, EOFError, WebSocketException)


class Listener(Protocol):
    """Receives a session's events.

    The socket is not read during a call. Whatever a call raises ends the subscription.
    """

    async def welcomed(self, session_id: str | None, recent: Sequence[Utterance]) -> None:
        """Takes the `welcome` with which each connection begins."""

    async def heard(self, utterance: Utterance) -> None:
        """Takes a final or refined revision, which may be a repeat or out of order."""

    def named(self, speaker_id: str, display_name: str) -> None:
        """Takes every name that a speaker uses, whether or not they speak under it."""

    def dropped(self, last_heard_at: float) -> None:
        """Notes that a socket was lost after its `welcome`. A reconnect follows."""

    def rejected(self, problem: str) -> None:
        """Notes that something from the service could not be used. The text is safe to keep."""


class Tokens(Protocol):
    async def get(self) -> str:
        """Gives a session token, minted afresh if the last token is about to expire."""

    def expired(self) -> bool:
        """Tells whether the last token is too old, so that `get` would give another."""


async def subscribe(
    url: str,
    tokens: Tokens,
    listener: Listener,
    connect: Connect,
    clock: Callable[[], float] = time.time,
) -> Stop:
    """Listens to a session, and gives why it stopped. Raises `FixNeeded` if the key is refused."""
    reader = FrameReader(listener.rejected, listener.named)
    backoff = Backoff()
    while True:
        connection = _Connection(reader, tokens, listener, clock)
        outcome = await connection.run(url, connect)
        if isinstance(outcome, Stop):
            return outcome
        wait = max(backoff.next_wait(connection.welcomed_seconds), outcome.at_least_seconds)
        log.warning("reconnecting to the service", cause=outcome.cause, in_seconds=round(wait, 1))
        await asyncio.sleep(wait)


class _Connection:
    """One attempt, from getting a token to the socket's close."""

    def __init__(
        self, reader: FrameReader, tokens: Tokens, listener: Listener, clock: Callable[[], float]
    ) -> None:
        self._reader = reader
        self._tokens = tokens
        self._listener = listener
        self._clock = clock
        self._loop_time = asyncio.get_running_loop().time
        self._welcome = asyncio.Event()
        self._welcomed_at = 0.0
        self._last_heard_at = 0.0
        self._alive = False
        self._busy = False
        self._given_up: Retry | None = None
        self.welcomed_seconds = 0.0

    async def run(self, url: str, connect: Connect) -> Stop | Retry:
        token = await self._token()
        if isinstance(token, Stop | Retry):
            return token
        try:
            socket = await connect(url)
        except _NETWORK_ERRORS as error:
            return _failed_connect(error)
        watchdog = asyncio.create_task(self._watch(socket))
        try:
            outcome = await self._listen(socket, token)
            if isinstance(outcome, Retry) and self._welcome.is_set():
                self.welcomed_seconds = self._loop_time() - self._welcomed_at
                self._listener.dropped(self._last_heard_at)
            return outcome
        finally:
            watchdog.cancel()
            await socket.close()

    async def _token(self) -> str | Stop | Retry:
        try:
            return await self._tokens.get()
        except ShapeError as error:
            self._listener.rejected(str(error))
            return Retry(str(error))
        except ServiceError as error:
            if error.transient:
                return Retry(str(error), error.retry_after or 0)
            stop = reconnect.after_refused_token(error.code)
            if stop is Stop.REFUSED:
                self._listener.rejected(str(error))
            return stop

    async def _listen(self, socket: Socket, token: str) -> Stop | Retry:
        hello = {"type": "hello", "protocolVersion": wire.PROTOCOL_VERSION, "token": token}
        # If the service has closed already, its reason may still be waiting to be read.
        with contextlib.suppress(*_NETWORK_ERRORS):
            await socket.send(json.dumps(hello))
        while True:
            asked_at = self._loop_time()
            try:
                # Undecoded, because websockets would close the socket over invalid UTF-8.
                frame = await socket.recv(decode=False)
            except _NETWORK_ERRORS as error:
                return self._lost(error)
            self._alive = True
            now = self._clock()
            # A frame that was already waiting may be old: dating it now could hide a gap.
            if self._loop_time() - asked_at > _CAUGHT_UP_SECONDS or not self._welcome.is_set():
                self._last_heard_at = now
            if (event := self._reader.read(frame, now)) is not None:
                self._busy = True
                outcome = await self._handle(event)
                self._busy, self._alive = False, True
                if outcome is not None:
                    return outcome

    async def _handle(self, event: Event) -> Stop | Retry | None:
        match event:
            case Utterance() if self._welcome.is_set():
                await self._listener.heard(event)
            case Utterance():
                self._listener.rejected(about("utterance", Text("it came before welcome")))
            case Welcomed(session_id, recent):
                if not self._welcome.is_set():
                    self._welcomed_at = self._loop_time()
                    self._welcome.set()
                await self._listener.welcomed(session_id, recent)
            case Ended():
                return Stop.ENDED
            case wire.SocketError(code=code, fatal=fatal):
                log.info("the service reported an error", code=word(code), fatal=bool(fatal))
                return reconnect.after_error(code, bool(fatal), self._tokens.expired())
        return None

    def _lost(self, error: Exception) -> Retry:
        # This is the code that we sent. The service's own close code must decide nothing.
        sent = error.sent if isinstance(error, ConnectionClosed) else None
        echoed = isinstance(error, ConnectionClosed) and error.rcvd_then_sent
        if sent and sent.code == CloseCode.MESSAGE_TOO_BIG and not echoed:
            fault = Text("over {most:,} bytes", most=wire.MOST_FRAME_BYTES)
            self._listener.rejected(about("message", fault))
        return self._given_up or Retry("the socket closed")

    async def _watch(self, socket: Socket) -> None:
        """Closes the socket once the service falls silent.

        It runs as a task of its own, since a timer around each `recv` would cost more than a
        partial.
        """
        with contextlib.suppress(*_NETWORK_ERRORS):
            self._given_up = Retry(await self._until_silent(socket))
            await socket.close()

    async def _until_silent(self, socket: Socket) -> str:
        try:
            async with asyncio.timeout(reconnect.WELCOME_SECONDS):
                await self._welcome.wait()
        except TimeoutError:
            if not self._welcome.is_set():
                return "no welcome came"
        await asyncio.sleep(reconnect.PING_SECONDS)
        while True:
            self._alive = False
            await socket.send(_PING)
            await asyncio.sleep(reconnect.SILENCE_SECONDS)
            # While the listener is busy nothing is read, and that is not the service's silence.
            if not (self._alive or self._busy):
                return "no answer to a ping"
            await asyncio.sleep(reconnect.PING_SECONDS - reconnect.SILENCE_SECONDS)


def _failed_connect(error: Exception) -> Retry:
    if isinstance(error, InvalidStatus):
        header = next(iter(error.response.headers.get_all("Retry-After")), None)
        text = f"the service answered {error.response.status_code}"
        if 300 <= error.response.status_code < 400:
            location = next(iter(error.response.headers.get_all("Location")), None)
            text = redirected(text, location, "subscribe_url")
        return Retry(text, stated_wait(header) or 0)
    return Retry(f"cannot connect: {diagnosis(error)}")
