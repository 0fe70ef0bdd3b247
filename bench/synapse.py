"""One short meeting on real sockets, to a real Synapse at its default limit, beside the model."""

import asyncio
import random
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from structlog.testing import capture_logs

from bench.models import Matrix
from bench.simulation import Talk, p95, relay
from bench.speech import Said, arrivals, line_lags, revision_lags, spoken, transcripts
from tests.harness import InProcess, document, eventually, lines
from tests.platforms.matrix import Synapse
from tests.platforms.matrix_room import MatrixRoom
from tests.platforms.service import ScriptedService

_SECONDS = 150


def main() -> None:
    said = spoken(next(iter(transcripts().values())), random.Random(7), seconds=_SECONDS)
    model = Talk(Matrix().room(), said)
    relay(model)
    with tempfile.TemporaryDirectory() as folder, Synapse(Path(folder, "synapse")) as synapse:
        shown, counts = asyncio.run(_play(said, synapse, Path(folder)))

    revisions = sum(len(each.revisions) for each in said)
    print(
        f"\nSynapse at its default limit: {len(said)} lines, {revisions} revisions, {_SECONDS} s\n"
    )
    print("| | Line, p95 | Revision, p95 | Requests | 429s |\n|---|---|---|---|---|")
    refused = sum(call.error is not None for call in model.room.calls)
    for name, times, requests, limited in (
        ("Synapse", shown, counts.total(), counts["rate_limited"]),
        ("The model", model.room.first_shown, len(model.room.calls), refused),
    ):
        line, revision = p95(line_lags(said, times)), p95(revision_lags(said, times))
        print(f"| {name} | {line:.1f} s | {revision:.1f} s | {requests} | {limited} |")


async def _play(
    said: Sequence[Said], synapse: Synapse, folder: Path
) -> tuple[dict[str, float], Counter[str]]:
    """When each text was first shown, and the requests by outcome."""
    room = await synapse.room(limited=True, proxied=False)
    async with ScriptedService() as service:
        with capture_logs() as logs:
            running = InProcess(folder, logs)
            try:
                await running.start(document(service, room))
                session, began = await running.meeting(service), time.time()
                for at, number, revision, text in arrivals(said):
                    await asyncio.sleep(began + at - time.time())
                    each, stage = said[number], "refined" if revision else "final"
                    session.say(each.speaker, text, stage, f"u{number}", began + each.start)
                session.end()
                assert running.relay
                (worker,) = running.relay.workers.values()
                await eventually(lambda: not worker.feeds, seconds=120)
            finally:
                await running.crash()
    assert sorted(await lines(room)) == sorted(f"{each.speaker}: {each.newest}" for each in said)
    return await _first_shown(room, began), worker.health.counts


async def _first_shown(room: MatrixRoom, began: float) -> dict[str, float]:
    """By the homeserver's own timestamps."""
    shown: dict[str, float] = {}
    for event in await room.events():
        for row in event["content"].get("body", "").splitlines():
            shown.setdefault(row.partition(": ")[2], event["origin_server_ts"] / 1000 - began)
    return shown
