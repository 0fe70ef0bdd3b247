"""The service as one overlay link reaches it. The link's token is the only credential it gets."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from websockets.exceptions import InvalidStatus, WebSocketException

from mojiokoshi_relay.model.transcript import UNNAMED_PREFIX, Utterance, key_of
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.clock import MachineClocks, ServiceClock
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.network import Network, Socket
from mojiokoshi_relay.service.parsing import ReportUnreadable
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import Listener, subscribe
from mojiokoshi_relay.source.backfill import Export
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.network_errors import diagnosis
from mojiokoshi_relay.util.translation import Text

_STOPS = {
    Stop.ENDED: problems.SESSION_ENDED,
    Stop.UNAUTHORIZED: problems.LINK_EXPIRED,
    Stop.SUPERSEDED: problems.LINK_SUPERSEDED,
    Stop.QUOTA_EXCEEDED: problems.QUOTA_SPENT,
}


def failure_of(stop: Stop) -> FixNeeded:
    return _STOPS.get(stop, problems.UNKNOWN_STOP).error(code=stop.value)


class LinkService:
    def __init__(
        self,
        link: Link,
        network: Network,
        report: ReportUnreadable,
        clock: ServiceClock,
        sets_clock: bool,
        is_sample: bool = False,
    ) -> None:
        """Times all speech by `clock`. Without `sets_clock`, the service's times are converted."""
        self.link, self.report, self.clock = link, report, clock
        self.sets_clock, self.is_sample = sets_clock, is_sample
        self.retries = not is_sample
        """Whether a failed connection is tried again. If not, it raises `FixNeeded`."""
        self.unnamed_id = f"{UNNAMED_PREFIX}{key_of(link.token):x}"
        """The id for the link's session, if the service gives none."""
        self._own = clock if sets_clock else ServiceClock(MachineClocks(clock, clock.steady))
        self._api = ServiceApi(network, link.base_url, lambda: link.token, report, self._own)

    async def listen(self, listener: Listener) -> Stop:
        retimed = _Retimed(listener, self._retimed)
        url = self.link.subscribe_url
        return await subscribe(url, self.link, retimed, self._connect, self.clock)

    def export_of(self, session_id: str) -> Export | None:
        # The stand-in's snapshot holds the whole sample.
        if self.is_sample or session_id == self.unnamed_id:
            return None
        return partial(self._export, session_id)

    async def _export(self, session_id: str) -> list[Utterance]:
        return list(map(self._retimed, await self._api.export(session_id)))

    async def _connect(self, url: str) -> Socket:
        try:
            # No proxy can reach the stand-in.
            return await self._api.connect(url, direct=self.is_sample)
        except (OSError, EOFError, WebSocketException) as error:
            if self.retries:
                raise
            why = diagnosis(error)
            if isinstance(error, InvalidStatus):
                why = Text("it answered {status}", status=error.response.status_code)
            raise problems.LINK_UNREACHABLE.error(why=why) from None

    def _retimed(self, utterance: Utterance) -> Utterance:
        # Rounded, so that lines which began together stay in the order of their ids.
        ahead = 0 if self.sets_clock else round(self._own.ahead, 2)
        if utterance.relative or not ahead:
            return utterance
        ended_at = utterance.ended_at and utterance.ended_at - ahead
        return replace(utterance, started_at=utterance.started_at - ahead, ended_at=ended_at)


class _Retimed:
    """A `Listener` that passes everything on, each utterance through `retimed`."""

    def __init__(self, listener: Listener, retimed: Callable[[Utterance], Utterance]) -> None:
        self._listener, self._retimed = listener, retimed

    async def welcomed(self, session_id: str | None, recent: Sequence[Utterance]) -> None:
        await self._listener.welcomed(session_id, list(map(self._retimed, recent)))

    async def heard(self, utterance: Utterance) -> None:
        await self._listener.heard(self._retimed(utterance))

    def named(self, speaker_id: str, display_name: str) -> None:
        self._listener.named(speaker_id, display_name)

    def dropped(self, last_heard_at: float) -> None:
        self._listener.dropped(last_heard_at)

    def rejected(self, problem: str) -> None:
        self._listener.rejected(problem)


class Welcome(NamedTuple):
    session_id: str
    first_spoken_at: float
    asked_at: float
    """When we began to connect."""


class FirstSocket:
    """A link's first socket. It keeps the welcome, which names the session, for the listener."""

    def __init__(self, service: LinkService) -> None:
        loop = asyncio.get_running_loop()
        self.service, self.rejected = service, service.report
        self._began = service.clock.steady()
        self._names: list[tuple[str, str]] = []
        self._welcome: asyncio.Future[Welcome] = loop.create_future()
        self._listener: asyncio.Future[Listener] = loop.create_future()
        self.task = loop.create_task(service.listen(self))

    async def welcome(self) -> Welcome | Stop:
        either: list[asyncio.Future[Welcome] | asyncio.Future[Stop]] = [self._welcome, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return self._welcome.result() if self._welcome.done() else self.task.result()

    async def hand_over(self, listener: Listener) -> Stop:
        for name in self._names:
            listener.named(*name)
        self._listener.set_result(listener)
        return await self.task

    async def welcomed(self, session_id: str | None, recent: Sequence[Utterance]) -> None:
        if not self._welcome.done():
            clock = self.service.clock
            starts = (utterance.started_at for utterance in recent if not utterance.relative)
            # Counted back from now, since connecting may have set the clock.
            asked_at = clock() - (clock.steady() - self._began)
            name = session_id or self.service.unnamed_id
            self._welcome.set_result(Welcome(name, min([clock(), *starts]), asked_at))
        await (await self._listener).welcomed(session_id, recent)

    async def heard(self, utterance: Utterance) -> None:
        await self._listener.result().heard(utterance)

    def named(self, speaker_id: str, display_name: str) -> None:
        if self._listener.done():
            self._listener.result().named(speaker_id, display_name)
        else:
            self._names.append((speaker_id, display_name))

    def dropped(self, last_heard_at: float) -> None:
        self._listener.result().dropped(last_heard_at)
