"""Relaying one session and then stopping, as `join` and `demo` do."""

import asyncio
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import structlog

from mojiokoshi_relay.app.daemon import run_until_signal
from mojiokoshi_relay.app.relay import Relay
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.load import is_exposed
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.transcript import (
    UNNAMED_PREFIX,
    Clock,
    SessionInfo,
    SessionState,
    Utterance,
    key_of,
)
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.parsing import Report
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import Connect, Listener, subscribe
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import NeedsOperator

_LOOK_SECONDS = 0.1
_FILE_SECONDS = 30
_STOPS = {
    Stop.ENDED: problems.SESSION_ENDED,
    Stop.UNAUTHORIZED: problems.LINK_EXPIRED,
    Stop.SUPERSEDED: problems.LINK_SUPERSEDED,
    Stop.QUOTA_EXCEEDED: problems.QUOTA_SPENT,
}


class _FirstWelcome(NamedTuple):
    session_id: str
    named: bool
    """False if the service gave no id, so that this one is made from the token."""
    first_spoken_at: float


class _LinkListener:
    """A `Listener` that holds the first welcome until it is told whom to pass everything to."""

    def __init__(self, link: Link, connect: Connect, report: Report, clock: Clock) -> None:
        loop = asyncio.get_running_loop()
        self.link, self.rejected, self._clock = link, report, clock
        self._names: list[tuple[str, str]] = []
        self._welcome: asyncio.Future[_FirstWelcome] = loop.create_future()
        self._listener: asyncio.Future[Listener] = loop.create_future()
        listening = subscribe(link.subscribe_url, link, self, connect, clock)
        self.task = loop.create_task(listening)

    async def welcome(self) -> _FirstWelcome | Stop:
        either: list[asyncio.Future[_FirstWelcome] | asyncio.Future[Stop]]
        either = [self._welcome, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return self._welcome.result() if self._welcome.done() else self.task.result()

    async def hand_over(self, listener: Listener) -> Stop:
        for name in self._names:
            listener.named(*name)
        self._listener.set_result(listener)
        return await self.task

    async def welcomed(self, session_id: str | None, recent: Sequence[Utterance]) -> None:
        if not self._welcome.done():
            starts = (utterance.started_at for utterance in recent if not utterance.relative)
            name = session_id or f"{UNNAMED_PREFIX}{key_of(self.link.token):x}"
            first = min([self._clock(), *starts])
            self._welcome.set_result(_FirstWelcome(name, bool(session_id), first))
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


def narrowed(config: Config, names: Sequence[str]) -> Config:
    """To the destinations with these names, or to all."""
    chosen = list(map(config.destination, names)) or config.destinations.values()
    # One server's meeting must not reach another's channels, nor slip past its exclusions.
    if len({destination.source for destination in chosen}) > 1:
        raise problems.MIXED_SOURCES.mistake()
    destinations = {destination.name: destination for destination in chosen}
    left_out = frozenset(config.destinations.keys() - destinations.keys())
    return replace(config, destinations=destinations, left_out=left_out)


async def run(config: Config, link: Link, from_now: bool, skips_start: bool) -> bool:
    """False if a signal stopped it."""

    async def relay_one(relay: Relay) -> bool:
        await join(relay, link, from_now, skips_start)
        return True

    if is_exposed(link.base_url):
        structlog.get_logger().warning("this link is not encrypted, so others can read the speech")
    return bool(await run_until_signal(config, relay_one))


async def join(relay: Relay, link: Link, from_now: bool = False, skips_start: bool = False) -> None:
    """Returns when the link's session has ended and is delivered.

    `from_now` gives up all that the source has not heard, and `skips_start` only this session's.
    """
    await relay.start(from_now=from_now)
    (source,) = relay.sources.values()
    await asyncio.sleep(0)
    if all(worker.adapter is None for worker in relay.workers.values()):
        raise _undelivered(relay.workers.values())
    report, network = source.health.rejected, relay.connections.service
    api = ServiceApi(network, link.base_url, lambda: link.token, report, source.clock)
    began = source.clock.steady()
    listener = _LinkListener(link, api.connect, report, source.clock)
    try:
        if isinstance(welcome := await listener.welcome(), Stop):
            # What an earlier run left unsent goes out all the same.
            await delivered(relay, None)
            raise _stopped(welcome)
        source.health.ok()
        # Counted back from now, since the welcome may have set the clock.
        joined_at = source.clock() - (source.clock.steady() - began)
        skips_until = joined_at if from_now or skips_start else 0
        meeting = await _relay_session(relay, listener, welcome, api, skips_until)
        if meeting.session.state == SessionState.CONNECTING:
            await asyncio.wait([listener.task])
    finally:
        listener.task.cancel()
    await relay.store.flush()
    if meeting.session.ended_at is not None:
        await delivered(relay, meeting)
        return
    if meeting.session.state == SessionState.LIMITED:
        await delivered(relay, None)
        raise problems.HOURS_SPENT.error()
    source.interrupt(meeting.session.session_id)
    await delivered(relay, meeting)
    raise _stopped(listener.task.result())


async def _relay_session(
    relay: Relay,
    listener: _LinkListener,
    welcome: _FirstWelcome,
    api: ServiceApi,
    skips_until: float,
) -> Meeting:
    """To every destination, whatever its `match` and `hours`."""
    (source,), session_id = relay.sources.values(), welcome.session_id
    if others := source.slots.subscriptions.keys() - {session_id}:
        # No link to them is open any more.
        for other in others:
            source.interrupt(other)
        await relay.store.flush()
    info = SessionInfo(session_id, True, welcome.first_spoken_at, None, "", {})
    meeting = await source.meetings.find(info) or source.meetings.begin(info, False)
    if await source.meetings.reopen(meeting):
        source.destinations.assign(meeting, relay.workers.keys())
        subscription = source.subscription(meeting)
        subscription.listen, subscription.by_link = listener.hand_over, True
        subscription.backfill.export = partial(api.export, session_id) if welcome.named else None
        subscription.skips_until = skips_until
        source.slots.add(subscription)
        source.slots.admit(session_id, new=True)
    return meeting


async def delivered(relay: Relay, meeting: Meeting | None, patience: float = math.inf) -> None:
    """Waits until `meeting` is shown whole or, without one, until nothing is left to send.

    Raises once all who are behind are parked, or have been failing for `patience` seconds. A file
    alone is not waited for long, since the next meeting may be waiting.
    """
    failing = 0.0
    while behind := [each for each in relay.workers.values() if _is_behind(each, meeting)]:
        states = {
            "filing" if each.fails_only_to_attach else each.health.record.state for each in behind
        }
        failing = failing + _LOOK_SECONDS if states <= {"parked", "retrying", "filing"} else 0
        most = patience if "retrying" in states else min(patience, _FILE_SECONDS)
        if states == {"parked"} or failing > most:
            raise _undelivered(behind)
        await asyncio.sleep(_LOOK_SECONDS)


def _undelivered(workers: Collection[Worker]) -> NeedsOperator:
    records = [worker.health.record for worker in workers]
    return NeedsOperator(
        "; ".join(f"not delivered to {each.name}: {each.error}" for each in records),
        "; ".join(each.fix or "run `moji-relay check`" for each in records),
    )


def _is_behind(worker: Worker, meeting: Meeting | None) -> bool:
    return meeting in worker.feeds if meeting else not worker.idle


def _stopped(stop: Stop) -> NeedsOperator:
    return _STOPS.get(stop, problems.UNKNOWN_STOP).error(code=stop.value)
