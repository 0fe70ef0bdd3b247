"""What the real process costs: `python -m bench scale`, or `python -m bench.scale PART…`."""

import asyncio
import gc
import os
import platform
import random
import statistics
import sys
import sysconfig
import time
from collections.abc import Awaitable

import psutil
import uvloop

from bench.scale_rig import LINE_SECONDS, Rig, pin, rig
from mojiokoshi_relay.demo.sample import SAMPLE
from tests.harness import eventually

WARM_UP_LINES, MEASURED_LINES = 10, 27
APPRISE_LINES, GLOSSARY_ENTRIES = 1000, 1000
# Long enough for connections to be closed, and for settled messages to be forgotten.
QUIET_SECONDS = 45
TEN_MINUTES, EIGHT_HOURS = 270, 12_960
# Lifts the relay's pacing where speech is sped up. The fake then has no limit either.
UNPACED = {"requests_per_minute": 600_000}


async def crowd(meetings: int, bare: bool = False, tls: bool = False) -> None:
    async with rig(meetings, tls) as running:
        at_rest = await running.memory()
        sessions = await (running.meetings_of_a_bare_forwarder() if bare else running.meetings())
        talking = asyncio.create_task(running.talk(sessions, WARM_UP_LINES + MEASURED_LINES + 1))
        await eventually(lambda: running.finals >= meetings * WARM_UP_LINES, seconds=300)
        running.slack.lags.clear()
        began, own = time.monotonic(), time.process_time()
        total = meetings * (WARM_UP_LINES + MEASURED_LINES)
        finals, writes, cpu = running.finals, running.slack.writes, running.cpu_seconds
        await eventually(lambda: running.finals >= total, seconds=300)
        seconds, own = time.monotonic() - began, time.process_time() - own
        finals, cpu = running.finals - finals, running.cpu_seconds - cpu
        writes, memory = running.slack.writes - writes, running.mebibytes
        await talking
        await running.drained()
        print(
            f"{meetings} meetings{', bare' * bare}{', TLS' * tls}: "
            f"{finals / seconds:.0f} lines/s, {writes / finals:.2f} requests "
            f"and {cpu / finals * 1000:.2f} ms of CPU a line, {cpu / seconds:.0%} of a core "
            f"(the load: {own / seconds:.0%}), {memory:.0f} MiB"
        )
        for name, kind in (("lines", False), ("revisions", True)):
            lags = [lag * 1000 for revision, lag in running.slack.lags if revision == kind]
            cuts = statistics.quantiles(lags, n=100)
            print(f"  {name} added: median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms")
        if not bare:
            await running.end(sessions)
            await asyncio.sleep(QUIET_SECONDS)
            print(f"  before: {at_rest}; when all have ended: {await running.memory()}")
        await running.shell.processes[-1].kill()
        paced, hurried = [await _apprise(running, each) for each in (LINE_SECONDS / meetings, 0)]
        print(f"  Apprise: {paced:.2f} ms of CPU a line at this pace, {hurried:.2f} at its fastest")


async def long_meeting() -> None:
    async with rig(5, **UNPACED) as running:
        sessions = await running.meetings()
        await running.talk(sessions, 20, speed=20)
        early = await _cpu_per_line(running, running.talk(sessions, TEN_MINUTES, speed=20))
        memory = running.mebibytes
        for _ in range((EIGHT_HOURS - 2 * TEN_MINUTES) // 100):
            for session in sessions * 100:
                running.final(session)
            await running.drained()
        await asyncio.sleep(QUIET_SECONDS)
        late = await _cpu_per_line(running, running.talk(sessions, TEN_MINUTES, speed=20))
        print(
            f"a long meeting: {early:.2f} ms of CPU a line and {memory:.0f} MiB in its first ten "
            f"minutes, {late:.2f} ms and {running.mebibytes:.0f} MiB at eight hours"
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


async def _apprise(running: Rig, interval: float) -> float:
    """Milliseconds of CPU a line."""
    room = running.rooms[0]
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bench.scale_apprise", running.slack.api_url, room.token, room.id),
        *map(str, (APPRISE_LINES, interval)),
        env=os.environ | running.authority,
        stdout=asyncio.subprocess.PIPE,
    )
    pin(psutil.Process(child.pid), 0)
    return float((await child.communicate())[0]) * 1000


PARTS = {
    "idle": idle,
    "100": lambda: crowd(100),
    "500": lambda: crowd(500),
    "750": lambda: crowd(750),
    "1000": lambda: crowd(1000),
    "tls": lambda: crowd(500, tls=True),
    "bare": lambda: crowd(1000, bare=True),
    "long": long_meeting,
    "glossary": glossary,
    "backlog": backlog,
    "churn": churn,
}


def main(*parts: str) -> None:
    optimised = "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or "")
    print(f"Python {platform.python_version()}, {'with' if optimised else 'without'} PGO")
    pin(psutil.Process(), 1)
    # The load's own pauses would count as the relay's lag.
    gc.disable()
    for name in parts or PARTS:
        uvloop.run(PARTS[name]())
        gc.collect()


if __name__ == "__main__":
    main(*sys.argv[1:])
