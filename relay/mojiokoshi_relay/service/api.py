"""The service's HTTP API, as one key sees it. Each call is one attempt."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any
from urllib.parse import quote, urlencode

from mojiokoshi_relay.model.transcript import SessionInfo, Utterance
from mojiokoshi_relay.service import wire
from mojiokoshi_relay.service.clock import ServiceClock
from mojiokoshi_relay.service.errors import ServiceError, ShapeError, about, failed, refusal
from mojiokoshi_relay.service.frames import SpeakerNames
from mojiokoshi_relay.service.link import subscribe_url
from mojiokoshi_relay.service.network import Network, Socket
from mojiokoshi_relay.service.parsing import (
    ReportUnreadable,
    capped,
    decode,
    read,
    read_each,
)
from mojiokoshi_relay.service.rate_limit import RateLimit
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import Listener, Tokens, subscribe
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.network_errors import diagnosis
from mojiokoshi_relay.util.translation import Text

_PAGE_SIZE = 100
_MOST_PAGES = 1_000
_TOKEN_SECONDS = 3600
LINK_SECONDS = 3600

_CALL_SECONDS = 120
_RENEW_EARLY_SECONDS = 60
_ENTRIES_AT_ONCE = 200


class ServiceApi:
    """The API's client. It raises `ServiceError`, `ShapeError` or `FixNeeded`, with safe texts."""

    def __init__(
        self,
        network: Network,
        base_url: str,
        credential: Callable[[], str],
        report: ReportUnreadable,
        clock: ServiceClock | None = None,
        socket_url: str | None = None,
    ) -> None:
        """Makes a client that sets `clock` from each successful reply."""
        self._network, self.clock = network, clock or ServiceClock()
        self._sessions_url = f"{base_url.rstrip('/')}/v1/sessions"
        self._socket_url = socket_url or subscribe_url(base_url)
        self._credential = credential
        self._report = report
        self._rate_limit = RateLimit()

    async def sessions(self, active_only: bool) -> AsyncGenerator[SessionInfo, None]:
        """Yields the sessions, newest first we assume. A page is fetched when it is reached."""
        what = Text("session list")
        query = {"status": "active"} if active_only else {}
        query["limit"] = str(_PAGE_SIZE)
        cursors: set[str] = set()
        while True:
            await self._rate_limit.listing.take()
            reply = await _explaining_key_refusal(self._call(what, "GET", f"?{urlencode(query)}"))
            page = read(wire.SessionPage, reply, what, self._report)
            report = capped(self._report)
            for entry in page.data:
                try:
                    session = _session(entry, active_only, report)
                except ShapeError as error:
                    report(str(error))
                    continue
                if session.active or not active_only:
                    yield session
            if not page.next_cursor:
                return
            if page.next_cursor in cursors or len(cursors) + 1 >= _MOST_PAGES:
                raise ShapeError(about(what, Text("nextCursor never comes to an end")))
            cursors.add(page.next_cursor)
            query["cursor"] = page.next_cursor

    def tokens(self, session_id: str) -> Tokens:
        return _MintedTokens(lambda request_id: self._mint(session_id, request_id))

    async def listen(self, session_id: str, listener: Listener) -> Stop:
        tokens, connect = self.tokens(session_id), self._network.connect
        return await subscribe(self._socket_url, tokens, listener, connect, self.clock)

    async def connect(self, url: str, direct: bool) -> Socket:
        """Opens a socket and sets the clock by its handshake, the only reply that a link gets."""
        asked_at = self.clock.steady()
        socket = await self._network.connect(url, direct)
        dates = socket.response.headers.get_all("Date") if socket.response else ()
        await self.clock.compare(next(iter(dates), None), asked_at)
        return socket

    async def export(self, session_id: str) -> list[Utterance]:
        what = Text("export")
        reply = await self._call(what, "GET", _path(session_id, "transcript?format=json"))
        report = capped(self._report)
        export = read(
            wire.Export, {"utterances": reply} if isinstance(reply, list) else reply, what, report
        )
        names = SpeakerNames()
        names.add_all(export.speakers, export.tracks, what, report)
        utterances = []
        readable = 0
        for sent in read_each(
            wire.ExportedUtterance, export.utterances, f"{what}.utterances", report
        ):
            if sent.stage != "partial":
                utterances.append(names.utterance(sent))
            readable += 1
            if readable % _ENTRIES_AT_ONCE == 0:
                # A long meeting's export must not hold up the live ones.
                await asyncio.sleep(0)
        if export.utterances and not readable:
            # An empty list would pass for proof that nothing was said.
            raise ShapeError.of(what, Text("no utterance is readable"), export.utterances[0])
        if nameless := sum(
            not (utterance.speaker_id or utterance.speaker) for utterance in utterances
        ):
            fault = Text("missing speakerId or displayName in {count:,}", count=nameless)
            report(str(ShapeError.of(f"{what}.utterances", fault, export.utterances[0])))
        return utterances

    async def download_links(self, session_id: str) -> dict[str, str]:
        """Gives a session's download links under `csv`, `json`, `text` and `chatgpt`.

        They need no login and cannot be revoked.
        """
        what = Text("download links")
        path = _path(session_id, "downloads")
        reply = await _explaining_key_refusal(
            self._call(what, "POST", path, json={"ttlSeconds": LINK_SECONDS}),
            needs=Text(" with the transcripts:read permission"),
        )
        found = read(wire.Downloads, reply, what, self._report)
        links = {"csv": found.urls.csv, "json": found.urls.json_, "text": found.urls.text}
        return links | ({"chatgpt": found.chatgpt_url} if found.chatgpt_url else {})

    async def _mint(self, session_id: str, request_id: str) -> str:
        what = Text("session token")
        body = {"scope": "transcript:read", "ttlSeconds": _TOKEN_SECONDS}
        path = _path(session_id, "tokens")
        reply = await _explaining_key_refusal(
            self._call(what, "POST", path, body, {"Idempotency-Key": request_id})
        )
        return read(wire.TokenReply, reply, what, self._report).token

    async def _call(
        self,
        what: str,
        method: str,
        path: str,
        json: object = None,
        headers: dict[str, str] | None = None,
    ) -> Any:
        await self._rate_limit.take()
        headers = {"Authorization": f"Bearer {self._credential()}", **(headers or {})}
        asked_at = self.clock.steady()
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                status, answered, body = await self._network.request(
                    method, self._sessions_url + path, headers, json
                )
        except OSError as error:
            # The cause is dropped, since its text can quote a header or a proxy's URL.
            raise ServiceError(
                failed(what, Text("no reply from the service: {why}", why=diagnosis(error))),
                transient=True,
            ) from None
        if len(body) > wire.MOST_REPLY_BYTES:
            raise ShapeError(about(what, Text("over {most:,} bytes", most=wire.MOST_REPLY_BYTES)))
        if 200 <= status < 300:
            # A reply from a cache bears the date of its first sending.
            await self.clock.compare(None if "Age" in answered else answered.get("Date"), asked_at)
            return decode(body, what, self._report)
        refused = refusal(what, status, answered.get("Retry-After"), body, answered.get("Location"))
        if refused.transient and refused.retry_after:
            self._rate_limit.hold(refused.retry_after)
        raise refused


class _MintedTokens:
    def __init__(self, mint: Callable[[str], Awaitable[str]]) -> None:
        self._mint = mint
        self._token: str | None = None
        self._request_id: str | None = None
        self._asked_at = (0.0, 0.0)

    async def get(self) -> str:
        if self._token is None or self.expired():
            # A retry may be given the first attempt's token, so its age counts from then.
            if self._request_id is None or self._age() > _TOKEN_SECONDS / 2:
                self._request_id, self._asked_at = str(uuid.uuid4()), _now()
            self._token = None
            self._token = await self._mint(self._request_id)
            self._request_id = None
        return self._token

    def expired(self) -> bool:
        return self._token is not None and self._age() >= _TOKEN_SECONDS - _RENEW_EARLY_SECONDS

    def _age(self) -> float:
        return max(now - then for now, then in zip(_now(), self._asked_at, strict=True))


def _now() -> tuple[float, float]:
    # The loop's clock stops while a laptop sleeps, and the wall clock can be set back.
    return asyncio.get_running_loop().time(), time.time()


def _path(session_id: str, leaf: str) -> str:
    return f"/{quote(session_id, safe='')}/{leaf}"


async def _explaining_key_refusal(call: Awaitable[Any], needs: str = "") -> Any:
    try:
        return await call
    except ServiceError as error:
        about_the_key = not error.transient and error.code not in (
            "quota_exceeded",
            "session_ended",
        )
        if error.status in (401, 403) and about_the_key:
            raise problems.KEY_REFUSED.error(why=str(error), needs=needs) from None
        raise


def _session(entry: Any, listed_as_active: bool, report: ReportUnreadable) -> SessionInfo:
    session = read(wire.Session, entry, "session", report)
    if session.status is None and not listed_as_active:
        raise ShapeError.of("session", Text("missing status (active or ended)"), entry)
    return SessionInfo(
        session_id=session.session_id,
        active=session.status != "ended",
        started_at=session.started_at,
        ended_at=session.ended_at,
        title=session.title or "",
        fields=entry,
    )
