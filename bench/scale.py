"""What a line costs over TLS. The machine's speed drifts, so the setups take turns in one run.

The real `moji-relay run` is pinned to one core, with its store on disk. The stand-in service and
the fake Slack run on the other, over TLS on loopback. Four relays, and the 100 meetings that they
are compared with, may use both cores. A run takes 10 minutes, and needs PostgreSQL.

- A turn is 10 s of warm-up and 15 s measured. Turns go back and forth, and ratios are taken within
  a round. There are four rounds by default; the figures for 800 meetings come from two.
- A meeting has 27 evenly spaced finals a minute, each after three partials, and 70% are refined
  2-8 s later. Each has a Slack workspace of its own, and ten share a source.
- Added lag runs from the stand-in's sending of a text to the fake's accepting it, for lines or for
  revisions, whichever is worse. Memory is taken with every meeting live.
- A relay's CPU includes SQLite's work, and not the PostgreSQL server's. That server, and the relays
  that await their turn, share the load's core.
- The bare forwarder only reads frames and posts them. It collects no garbage and sends no pings.
- Apprise posts the same lines to the same fake for 5 s a round, with its throttle off. It makes one
  request a line, and reads no socket.
"""

import asyncio
import contextlib
import gc
import os
import statistics
import sys
import time
from dataclasses import dataclass, field

import psutil

from bench.scale_database import Database, Work, database
from bench.scale_rig import LINE_SECONDS, MEASURED_CORE, OTHER_CORE, Rig, pin, rig, run
from mojiokoshi_relay.demo.session import StandInSession

# By then refinements come at their full rate.
WARM_UP_SECONDS = 10
APPRISE_SECONDS = 5
BOTH_CORES = MEASURED_CORE, OTHER_CORE


@dataclass
class Turn:
    seconds: float
    lines: int
    requests: int
    cpu_seconds: float
    own_cpu_seconds: float
    database: Work
    lags: list[tuple[bool, float]]


@dataclass
class Setup:
    name: str
    rig: Rig
    sessions: list[StandInSession]
    database: Database | None
    cores: tuple[int, ...]
    turns: list[Turn] = field(default_factory=list)

    @property
    def costs(self) -> list[float]:
        """Milliseconds of CPU a line, in each round."""
        return [turn.cpu_seconds / turn.lines * 1000 for turn in self.turns]

    def lag(self, percentile: int) -> float:
        """In milliseconds, over all rounds: of lines or of revisions, whichever is worse."""
        lags = [each for turn in self.turns for each in turn.lags]
        kinds = ([lag for revises, lag in lags if revises == kind] for kind in (False, True))
        return max(statistics.quantiles(each, n=100)[percentile - 1] for each in kinds) * 1000

    async def take_turn(self, seconds: float) -> None:
        # The load collects no garbage while it runs.
        gc.collect()
        self.rig.pin(*self.cores)
        async with self.rig.talking(self.sessions):
            await asyncio.sleep(WARM_UP_SECONDS)
            self.rig.slack.lags.clear()
            before, work_before = self._counters(), self._work()
            await asyncio.sleep(seconds)
            after, work_after = self._counters(), self._work()
        work = Work(*_since(work_before, work_after))
        self.turns.append(Turn(*_since(before, after), work, list(self.rig.slack.lags)))
        # It goes on polling until its next turn.
        self.rig.pin(OTHER_CORE)

    def _counters(self) -> tuple[float, ...]:
        own = self.rig
        return time.monotonic(), own.finals, own.slack.writes, own.cpu_seconds, time.process_time()

    def _work(self) -> Work:
        return self.database.work() if self.database else Work()


async def compare(meetings: int, rounds: int, seconds: float) -> None:
    async with contextlib.AsyncExitStack() as stack:
        setups = [
            await _set_up(stack, "a bare forwarder", meetings, relays=0),
            await _set_up(stack, "SQLite", meetings),
            await _set_up(stack, "PostgreSQL", meetings, postgres=True),
            # Four do not fit on one core, so these two may use both.
            await _set_up(stack, "four relays", meetings, 4, postgres=True, cores=BOTH_CORES),
            await _set_up(stack, "a quarter", meetings // 4, postgres=True, cores=BOTH_CORES),
        ]
        apprise = []
        for number in range(rounds):
            # Back and forth, so that a steady drift favours none.
            for setup in reversed(setups) if number % 2 else setups:
                await setup.take_turn(seconds)
                if setup.name == "SQLite":
                    apprise.append(await _apprise(setup.rig, min(seconds, APPRISE_SECONDS)))
            costs = (f"{each.name} {each.costs[-1]:.2f}" for each in setups)
            print(f"ms of CPU a line: {', '.join(costs)}, Apprise {apprise[-1]:.2f}", flush=True)
        for setup in setups:
            _describe(setup)
        _judge(*setups, apprise)


async def _set_up(
    stack: contextlib.AsyncExitStack,
    name: str,
    meetings: int,
    relays: int = 1,
    postgres: bool = False,
    cores: tuple[int, ...] = (MEASURED_CORE,),
) -> Setup:
    server = stack.enter_context(database()) if postgres else None
    store = {"store": server.url} if server else {}
    running = await stack.enter_async_context(rig(meetings, tls=True, relays=relays, **store))
    sessions = await (running.meetings() if relays else running.meetings_of_a_bare_forwarder())
    running.pin(OTHER_CORE)
    return Setup(name, running, sessions, server, cores)


async def _apprise(running: Rig, seconds: float) -> float:
    """Milliseconds of CPU a line, at the pace of the rig's meetings if it can keep that."""
    room, interval = running.rooms[0], LINE_SECONDS / len(running.rooms)
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bench.scale_apprise", running.slack.api_url, room.token, room.id),
        *map(str, (round(seconds / interval), interval)),
        env=os.environ | running.authority,
        stdout=asyncio.subprocess.PIPE,
    )
    pin(psutil.Process(child.pid), MEASURED_CORE)
    return float((await child.communicate())[0]) * 1000


def _describe(setup: Setup) -> None:
    def total(name: str) -> float:
        return sum(getattr(turn, name) for turn in setup.turns)

    lines, seconds, cpu = total("lines"), total("seconds"), total("cpu_seconds")
    print(
        f"{setup.name}, {len(setup.sessions)} meetings: {lines / seconds:.0f} lines/s, "
        f"{total('requests') / lines:.2f} requests and {cpu / lines * 1000:.2f} ms of CPU a line, "
        f"{cpu / seconds:.0%} of a core (the load: {total('own_cpu_seconds') / seconds:.0%}), "
        f"{setup.rig.mebibytes:.0f} MiB a process\n"
        f"  added lag: median {setup.lag(50):.0f} ms, 99th percentile {setup.lag(99):.0f} ms"
    )
    if setup.database:
        columns = zip(*(turn.database for turn in setup.turns), strict=True)
        work = Work(*(sum(each) / lines for each in columns))
        print(
            f"  the database, a line: {work.cpu_seconds * 1000:.2f} ms of CPU, {work.commits:.2f} "
            f"commits, {work.rows:.1f} rows written, {work.log_bytes:,.0f} bytes of log"
        )


def _judge(
    bare: Setup, sqlite: Setup, postgres: Setup, four: Setup, quarter: Setup, apprise: list[float]
) -> None:
    for what, ours, theirs, target in (
        ("SQLite against the bare forwarder", sqlite.costs, bare.costs, 1.5),
        ("SQLite against Apprise", sqlite.costs, apprise, 0.4),
        ("PostgreSQL against SQLite", postgres.costs, sqlite.costs, 1.25),
        ("four relays against a quarter on one", four.costs, quarter.costs, 1.15),
    ):
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        median = statistics.median(ratios)
        print(
            f"CPU a line, {what}: {median:.2f} times ({min(ratios):.2f} to {max(ratios):.2f}); "
            f"at most {target} is {'met' if median <= target else 'missed'}"
        )
    for setup in (sqlite, postgres):
        print(
            f"Added lag on {setup.name}, 99th percentile: {(lag := setup.lag(99)):.0f} ms; "
            f"under 250 is {'met' if lag < 250 else 'missed'}"
        )


def _since(before: tuple[float, ...], after: tuple[float, ...]) -> list[float]:
    return [now - then for then, now in zip(before, after, strict=True)]


def main(meetings: int, rounds: int, seconds: float) -> None:
    run(compare(meetings, rounds, seconds))
