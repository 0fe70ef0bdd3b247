"""This checkout against another. They take turns, since the machine's speed drifts."""

import contextlib
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.scale import Setup
from bench.scale_rig import MEASURED_CORE, OTHER_CORE, python_path, rig
from tests.harness import Shell

_PAUSES = 7
_SLACK = {"adapter": "slack", "bot_token": "xoxb-1", "channel": "C12345678"}


async def pause(checkout: Path) -> None:
    """Each has a store of its own format. The first run makes it, and is not counted."""
    ours, theirs = list[float](), list[float]()
    with TemporaryDirectory(prefix=".bench-", dir=Path(__file__).parent) as folder:
        for _ in range(1 + _PAUSES):
            for name, code, times in (("ours", None, ours), ("theirs", checkout, theirs)):
                (shell := Shell(Path(folder, name))).folder.mkdir(exist_ok=True)
                shell.write({"destinations": {"out": _SLACK}})
                began = time.monotonic()
                done = await shell.run("pause", "out", env=python_path(code))
                times.append(time.monotonic() - began)
                assert done.status == 0, done.err
    _judge("`pause`, from start to exit", "s", ours[1:], theirs[1:], 0.6)


async def tls(checkout: Path, meetings: int, rounds: int, seconds: float) -> None:
    async with contextlib.AsyncExitStack() as stack:
        setups = []
        for code in (None, checkout):
            running = await stack.enter_async_context(rig(meetings, tls=True, checkout=code))
            setups.append(Setup("", running, await running.meetings(), None, (MEASURED_CORE,)))
            running.pin(OTHER_CORE)
        for number in range(rounds):
            for setup in reversed(setups) if number % 2 else setups:
                await setup.take_turn(seconds)
    _judge(f"CPU a line at {meetings} meetings over TLS", "ms", *(x.costs for x in setups), 1)
    ours, theirs = (f"{x.lag(50):.0f} / {x.lag(99):.0f} ms" for x in setups)
    print(f"  Added lag, median / 99th percentile: {ours} against {theirs}", flush=True)


def _judge(
    what: str, unit: str, ours: Sequence[float], theirs: Sequence[float], target: float
) -> None:
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    median = statistics.median(ratios)
    print(
        f"{what}: {statistics.median(ours):.2f} {unit} against {statistics.median(theirs):.2f}: "
        f"{median:.2f} times ({min(ratios):.2f} to {max(ratios):.2f}); at most {target} is "
        f"{'met' if median <= target else 'missed'}",
        flush=True,
    )
