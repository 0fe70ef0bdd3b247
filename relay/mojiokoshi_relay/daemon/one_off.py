"""Relaying one session and then stopping, as `join` and `demo` do."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace

import structlog

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.load import is_exposed
from mojiokoshi_relay.config.selection import objections_to_link
from mojiokoshi_relay.daemon.process import run_until_signal
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.transcript import SessionInfo, SessionState
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.source.link_intake import newest_line, refuse_if_stopped, with_every_line
from mojiokoshi_relay.source.link_service import FirstSocket, LinkService, Welcome, failure_of
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded, Problem, problem_of
from mojiokoshi_relay.util.translation import Text, clauses
from mojiokoshi_relay.util.waiting import wait_for_answer

_LOOK_SECONDS, _SETTLED_LOOK_SECONDS = 0.1, 0.2
_FILE_SECONDS = 30

_UNWANTED = Problem(
    "no destination wants this meeting ({why})",
    "name where it is to go with --to, or give its title with --title",
)


def narrowed(config: Config, names: Sequence[str]) -> Config:
    """To the destinations with these names, or to all."""
    chosen = list(map(config.destination, names)) or config.destinations.values()
    # One server's meeting must not reach another's channels, nor slip past its exclusions.
    if len({destination.source for destination in chosen}) > 1:
        raise problems.MIXED_SOURCES.mistake()
    destinations = {destination.name: destination for destination in chosen}
    left_out = frozenset(config.destinations.keys() - destinations.keys())
    return replace(config, destinations=destinations, left_out=left_out)


async def run(
    config: Config,
    link: Link,
    from_now: bool,
    skips_start: bool | None,
    title: str,
    to: Sequence[str],
) -> bool:
    """False if a signal stopped it."""

    async def relay_one(relay: Relay) -> bool:
        await join(relay, link, from_now, skips_start, title, to)
        return True

    if is_exposed(link.base_url):
        structlog.get_logger().warning("this link is not encrypted, so others can read the speech")
    return bool(await run_until_signal(config, relay_one))


async def join(
    relay: Relay,
    link: Link,
    from_now: bool = False,
    skips_start: bool | None = None,
    title: str = "",
    to: Sequence[str] = (),
) -> None:
    """Returns when the link's session has ended and is delivered.

    `from_now` gives up all that the source has not heard, and `skips_start` only this session's.
    That is a person's answer, and None if nobody was asked.
    `to` overrides `match` and `hours`.
    """
    await relay.start(from_now=from_now, all_sources=False)
    (source,) = relay.sources.values()
    await asyncio.sleep(0)
    if all(worker.adapter is None for worker in relay.workers.values()):
        raise _undelivered(relay.workers.values())
    report, network = source.health.rejected, relay.connections.service
    socket = FirstSocket(LinkService(link, network, report, source.clock, sets_clock=True))
    try:
        try:
            if isinstance(welcome := await socket.welcome(), Stop):
                raise failure_of(welcome)
            await refuse_if_stopped(relay.store, welcome.session_id)
        except FixNeeded:
            # What an earlier run left unsent goes out all the same.
            await delivered(relay, None)
            raise
        source.health.ok()
        meeting = await _relay_session(relay, socket, welcome, from_now or skips_start, title, to)
        subscription = source.slots.subscriptions.get(welcome.session_id)
        if subscription and subscription.task:
            await asyncio.wait([subscription.task])
    finally:
        socket.task.cancel()
    await relay.store.flush()
    if meeting.session.ended_at is not None:
        await delivered(relay, meeting)
        return
    if meeting.session.state == SessionState.LIMITED:
        await delivered(relay, None)
        raise problems.HOURS_SPENT.error()
    source.interrupt(meeting.session.session_id)
    await delivered(relay, meeting)
    raise failure_of(socket.task.result())


async def _relay_session(
    relay: Relay,
    socket: FirstSocket,
    welcome: Welcome,
    skips_start: bool | None,
    title: str,
    to: Sequence[str],
) -> Meeting:
    (source,), session_id = relay.sources.values(), welcome.session_id
    info = SessionInfo(session_id, True, welcome.first_spoken_at, None, title, {})
    stored = await source.meetings.find(info)
    names = [relay.config.destination(each).name for each in to]
    if not stored or stored.session.may_go_on:
        names = names or await _wanting(relay, welcome, title, stored)
    for other, each in list(source.slots.subscriptions.items()):
        # No link to it is open any more. One whose link is stored waits for the next `run`.
        if other != session_id and not each.by_link:
            source.interrupt(other)
    await relay.store.flush()
    meeting = stored or source.meetings.begin(info, False)
    if source.meetings.reopen(meeting):
        if not (meeting.session.title or meeting.session.all_erased):
            meeting.session.title = title
        source.destinations.assign(meeting, names)
        _end_where_left_out(relay, meeting)
        subscription = source.link_subscription(meeting, socket.service)
        subscription.listen, subscription.on_lost = socket.hand_over, None
        subscription.skips_until = welcome.asked_at if skips_start else 0
        meeting.timing.posts_unheard = skips_start is False
        source.slots.add(subscription)
        source.slots.admit(session_id, new=True)
    return meeting


async def _wanting(relay: Relay, welcome: Welcome, title: str, stored: Meeting | None) -> list[str]:
    """Those whose `match` and `hours` want it. A stored meeting gains none. Raises if none does."""
    (source,) = relay.sources.values()
    selections = source.destinations.selections
    if stored is None:
        objections = objections_to_link(selections, title, welcome.first_spoken_at)
    else:
        session = stored.session
        objections = objections_to_link(selections, title or session.title, session.started_at)
        own = with_every_line(stored.feeds.values(), await newest_line(relay.store, session))
        for name in objections.keys() - own:
            objections[name] = Text("it was left out of this meeting before")
    if wanting := [name for name, why in objections.items() if not why]:
        return wanting
    reasons = (Text("{name}: {why}", name=name, why=why) for name, why in objections.items())
    raise _UNWANTED.mistake(why=clauses(reasons))


def _end_where_left_out(relay: Relay, meeting: Meeting) -> None:
    """Those that `--to` left out are not running, and would be sent the rest by the next relay."""
    for name, feed in meeting.feeds.items():
        if name in relay.config.left_out and feed.last_line is None:
            feed.last_line = meeting.last_change
            relay.store.save(feed)


async def deliver_changes(config: Config, is_settled: Callable[[], Awaitable[bool]]) -> bool:
    """Runs a relay until `is_settled`. Gives False if another relay has taken the store first."""

    async def deliver(relay: Relay) -> None:
        # Neither a session nor a reader's command is taken: only what is stored goes out.
        await relay.start(takes_commands=False)
        await relay.store.flush()
        await wait_for_answer(is_settled, every=_SETTLED_LOOK_SECONDS)

    try:
        await run_until_signal(config, deliver, brief=True)
    except FixNeeded as error:
        if problem_of(error).cause != problems.STORE_IN_USE.cause:
            raise
        return False
    return True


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


def _undelivered(workers: Collection[Worker]) -> FixNeeded:
    records = [worker.health.record for worker in workers]
    return FixNeeded(
        clauses(Text("not delivered to {name}: {why}", name=x.name, why=x.error) for x in records),
        clauses(each.fix or Text("run `moji-relay check`") for each in records),
    )


def _is_behind(worker: Worker, meeting: Meeting | None) -> bool:
    return meeting in worker.feeds if meeting else not worker.idle
