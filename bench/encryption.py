"""A line's lag in an encrypted room of 100 devices, beside a plain room with the same members.

One relay plays 4 minutes of the meeting (154 lines) into four rooms at once, each 1.7 s after the
last and starting with a full budget. Each room has 100 readers with a cross-signed device each.
Lag runs from a final's arrival to Synapse's reply, and includes later changes of key. The first
line's lag includes the header and its key. With the rate limit lifted, lag is mostly Synapse's
CPU time. A run takes 6 minutes, and fails unless Element's crypto engine reads every line.
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from unittest import mock

from structlog.testing import capture_logs

from bench.simulation import p95
from bench.speech import Said, arrivals, spoken, transcripts
from mojiokoshi_relay.config import Destination
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.demo.session import StandInSession
from tests import harness
from tests.harness import InProcess, document, eventually, lines
from tests.platforms.matrix import Synapse
from tests.platforms.service import ScriptedService

_SECONDS, _DEVICES = 240, 100
# Each room hears the meeting this much later than the last, so that none always queues behind one.
_STAGGER_SECONDS = 1.7
# Under a limit, lag depends on when the next request is allowed. Budgets that are full again when
# the speech begins allow it at the same point of the speech in every room.
_REFILL_SECONDS = 30
_LIMITS = {"Synapse's default": True, "Lifted": False}


def main() -> None:
    said = spoken(next(iter(transcripts().values())), random.Random(7), seconds=_SECONDS)
    with tempfile.TemporaryDirectory() as folder, Synapse(Path(folder, "synapse")) as synapse:
        lags, first = asyncio.run(_measure(said, synapse, Path(folder)))

    print(f"\nA line's lag in ms, median / p95: {len(said)} lines, {_DEVICES} devices\n")
    print("| Rate limit | Plain | Encrypted | Difference | First line: plain, encrypted |")
    print("|---|---|---|---|---|")
    for limit in _LIMITS:
        names = _name(limit, False), _name(limit, True)
        plain, encrypted = ((statistics.median(lags[x]), p95(lags[x])) for x in names)
        cells = [" / ".join(f"{lag * 1000:,.0f}" for lag in each) for each in (plain, encrypted)]
        cells.append(" / ".join(f"{b / a - 1:+.0%}" for a, b in zip(plain, encrypted, strict=True)))
        cells.append(", ".join(f"{first[name] * 1000:,.0f}" for name in names))
        print(f"| {limit} | {' | '.join(cells)} |")


def _name(limit: str, encrypted: bool) -> str:
    return f"{'limited' if _LIMITS[limit] else 'lifted'}-{'encrypted' if encrypted else 'plain'}"


async def _measure(
    said: Sequence[Said], synapse: Synapse, folder: Path
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """By room: each line's lag, and that of the first, which waits for the header and its key."""
    rooms = {
        _name(limit, encrypted): await synapse.room(limited, encrypted, proxied=False)
        for limit, limited in _LIMITS.items()
        for encrypted in (False, True)
    }
    # Each room has its own reader besides.
    for _ in range(_DEVICES - 1):
        member = await synapse.app()
        for room in rooms.values():
            await room.admit(member.user)
    lags: dict[str, list[float]] = defaultdict(list)

    def observe(destination: Destination, is_revision: bool, seconds: float) -> None:
        if not is_revision:
            lags[destination.name].append(seconds)

    async with ScriptedService() as service:
        settings = document(service) | {
            "destinations": {
                name: room.settings() | {"match": {"title": name}} for name, room in rooms.items()
            }
        }
        observed = mock.patch.object(harness, "Relay", partial(Relay, observe_lag=observe))
        with capture_logs() as logs, observed:
            running = InProcess(folder, logs)
            try:
                await running.start(settings)
                await eventually(lambda: set(running.states("workers")), {"ok"})
                sessions, first = [], {}
                for name in rooms:
                    sessions.append(await running.meeting(service, name))
                    sessions[-1].say("Chair", "Shall we begin?")
                    first[name] = (await eventually(lambda: lags[name])).pop()  # noqa: B023
                await asyncio.sleep(_REFILL_SECONDS)
                await asyncio.gather(
                    *(_speak(each, said, n * _STAGGER_SECONDS) for n, each in enumerate(sessions))
                )
                await running.finished()
            finally:
                await running.crash()
    expected = sorted(["Chair: Shall we begin?", *(f"{x.speaker}: {x.newest}" for x in said)])
    for room in rooms.values():
        assert sorted(await lines(room)) == expected
        if room.app:
            assert all("event" in x for x in await member.decrypt(room, await room.raw_events()))
    return lags, first


async def _speak(session: StandInSession, said: Sequence[Said], delay: float) -> None:
    began = time.time() + delay
    for at, number, revision, text in arrivals(said):
        await asyncio.sleep(began + at - time.time())
        each, stage = said[number], "refined" if revision else "final"
        session.say(each.speaker, text, stage, f"u{number}", began + each.start)
    session.end()
