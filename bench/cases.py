"""What the real process costs in odd cases. For only some: `python -m bench.cases PART…`.

The cases run without TLS, and take 20 minutes in all. The idle relay has one source. For the
glossary, two relays share the core at once, each with 100 meetings at twice the speed. The long
meetings run at 20 times the speed, are measured in their first ten minutes and at eight hours, and
are sent flat out in between. They take turns with a relay whose meetings are new.
"""

import asyncio
import random
import sys
import time
from collections.abc import Awaitable

from bench.scale_rig import Rig, rig, run
from mojiokoshi_relay.demo.sample import SAMPLE
from tests.harness import eventually

WARM_UP_LINES, MEASURED_LINES = 10, 27
GLOSSARY_ENTRIES = 1000
# Long enough for connections to be closed, and for settled messages to be forgotten.
QUIET_SECONDS = 45
TEN_MINUTES, EIGHT_HOURS = 270, 12_960
TURNS = 3
# Lifts the relay's pacing where speech is sped up. The fake then has no limit either.
UNPACED = {"requests_per_minute": 600_000}


async def long_meeting() -> None:
    """Takes turns with a relay whose meetings are new, since the machine's speed drifts."""
    async with rig(5, **UNPACED) as new, rig(5, **UNPACED) as old:
        sessions = {running: await running.meetings() for running in (new, old)}
        await new.talk(sessions[new], 20, speed=20)
        for _ in range((EIGHT_HOURS - TEN_MINUTES) // 100):
            for session in sessions[old] * 100:
                old.final(session)
            await old.drained()
        await asyncio.sleep(QUIET_SECONDS)
        costs = {new: 0.0, old: 0.0}
        for running in (new, old) * TURNS:
            talking = running.talk(sessions[running], TEN_MINUTES // TURNS, speed=20)
            costs[running] += await _cpu_per_line(running, talking) / TURNS
        print(
            f"a long meeting: {costs[new]:.2f} ms of CPU a line and {new.mebibytes:.0f} MiB in its "
            f"first ten minutes, {costs[old]:.2f} ms and {old.mebibytes:.0f} MiB at eight hours"
        )


async def glossary() -> None:
    """Two relays share the core at the same time, since the machine's speed drifts."""
    rng, texts = random.Random(0), [turn.text for turn in SAMPLE]
    # One entry is in each line. The others begin as the speech does, which is the slow case.
    entries = {text[2:5]: "用語" for text in texts}
    while len(entries) < GLOSSARY_ENTRIES:
        entries["".join(rng.choices("".join(texts).replace(" ", ""), k=rng.randint(2, 8)))] = "語"
    # The empty glossary shows the method's own noise.
    for words in ({}, entries):
        async with rig(100, **UNPACED) as plain, rig(100, glossary=words, **UNPACED) as other:
            both = [(running, await running.meetings()) for running in (plain, other)]
            for lines in (WARM_UP_LINES, 3 * MEASURED_LINES):
                without, with_it = await asyncio.gather(
                    *(_cpu_per_line(each, each.talk(own, lines, speed=2)) for each, own in both)
                )
        print(
            f"a glossary of {len(words):,} entries: {with_it:.2f} ms of CPU a line, against "
            f"{without:.2f} ms without ({with_it / without - 1:+.1%})"
        )


async def backlog() -> None:
    async with rig(1, **UNPACED) as running:
        (room,), (session,) = running.rooms, await running.meetings()
        for count in (2_500, 5_000, 10_000):
            room.down = True
            for _ in range(count):
                running.final(session)
            await _until_idle(running)
            room.down, cpu, writes = False, running.cpu_seconds, running.slack.writes
            await eventually(lambda: running.slack.writes > writes)  # noqa: B023
            began = time.monotonic()
            await running.drained()
            print(
                f"a backlog of {count:,} lines: {time.monotonic() - began:.1f} s, "
                f"{running.cpu_seconds - cpu:.2f} s of CPU, "
                f"{running.slack.writes - writes} requests"
            )


async def churn() -> None:
    async with rig(100, **UNPACED) as running:
        at_rest, sizes = await running.memory(), []
        for _ in range(20):
            sessions = await running.meetings()
            await running.talk(sessions, 5, speed=5)
            await running.end(sessions)
            await _until_idle(running)
            sizes.append(running.mebibytes)
        await asyncio.sleep(QUIET_SECONDS)
        print("MiB after each 100 sessions:", *(f"{each:.1f}" for each in sizes))
        print(f"  before: {at_rest}; when all have ended: {await running.memory()}")


async def idle() -> None:
    async with rig(3) as running:
        for store in ("a new store", "a store that exists"):
            await asyncio.sleep(5)
            cpu = running.cpu_seconds
            await asyncio.sleep(60)
            share = (running.cpu_seconds - cpu) / 60
            print(f"idle, on {store}: {running.mebibytes:.0f} MiB, {share:.2%} of a core")
            await running.shell.processes[-1].stop()
            await running.start()


async def _cpu_per_line(running: Rig, talking: Awaitable[None]) -> float:
    finals, cpu = running.finals, running.cpu_seconds
    await talking
    await running.drained()
    return (running.cpu_seconds - cpu) / (running.finals - finals) * 1000


async def _until_idle(running: Rig) -> None:
    before = -1.0
    while running.cpu_seconds - before > 0.1:
        before = running.cpu_seconds
        await asyncio.sleep(1)


PARTS = {
    "idle": idle,
    "long": long_meeting,
    "glossary": glossary,
    "backlog": backlog,
    "churn": churn,
}


def main(*parts: str) -> None:
    for name in parts or PARTS:
        run(PARTS[name]())


if __name__ == "__main__":
    main(*sys.argv[1:])
