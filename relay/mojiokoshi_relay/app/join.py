"""Relaying one session and then stopping, as `join` and `demo` do."""

import asyncio
import math
from collections.abc import Collection

from mojiokoshi_relay.app.relay import Relay
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.transcript import Presence
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.util.errors import NeedsOperator

_LOOK_SECONDS = 0.1
_FILE_SECONDS = 30
_LINK_AGAIN = "run /link again in Discord, and join with the new link"
_STOPS = {
    Stop.ENDED: ("that session has already ended", "run /link again during a transcription"),
    Stop.UNAUTHORIZED: ("the link has expired or is not valid", _LINK_AGAIN),
    Stop.SUPERSEDED: ("the service closed this connection for a newer one", _LINK_AGAIN),
    Stop.QUOTA_EXCEEDED: ("the service's daily limit is reached", "join again after 00:00 UTC"),
}


async def join(relay: Relay, link: Link, from_now: bool = False, skips_start: bool = False) -> None:
    """Returns when the link's session has ended and is delivered.

    `from_now` gives up all that the source has not heard, and `skips_start` only this session's.
    """
    await relay.start(from_now=from_now)
    (source,) = relay.sources.values()
    await asyncio.sleep(0)
    if all(worker.adapter is None for worker in relay.workers.values()):
        raise _undelivered(relay.workers.values())
    guest = source.guest(link)
    try:
        if isinstance(greeting := await guest.greeting(), Stop):
            # What an earlier run left unsent goes out all the same.
            await delivered(relay, None)
            raise _stopped(greeting)
        source.health.ok()
        meeting = await source.host(guest, greeting, from_now or skips_start)
        if meeting.session.state == Presence.CONNECTING:
            await asyncio.wait([guest.subscription])
    finally:
        guest.subscription.cancel()
    await relay.store.flush()
    if meeting.session.ended_at is not None:
        await delivered(relay, meeting)
        return
    if meeting.session.state == Presence.LIMITED:
        await delivered(relay, None)
        raise NeedsOperator("max_hours_per_day is used up", "raise it, or join again tomorrow")
    source.interrupt(meeting.session.session_id)
    await delivered(relay, meeting)
    raise _stopped(guest.subscription.result())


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
    return meeting in worker.owed if meeting else not worker.idle


def _stopped(stop: Stop) -> NeedsOperator:
    otherwise = f"the service said {stop.value}", "upgrade mojiokoshi-relay"
    return NeedsOperator(*_STOPS.get(stop, otherwise))
