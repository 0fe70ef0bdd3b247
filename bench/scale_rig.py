"""The real `moji-relay run` on one core, with the service and Slack on another."""

import asyncio
import contextlib
import gc
import itertools
import json
import os
import platform
import random
import re
import signal
import ssl
import sys
import sysconfig
import time
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import trustme
import uvloop
from aiohttp import web

from mojiokoshi_relay.demo.sample import SAMPLE
from mojiokoshi_relay.demo.session import StandInSession
from tests.harness import Process, Shell, eventually
from tests.platforms.slack import FakeSlack
from tests.platforms.stand_in import StrictStandIn

LINE_SECONDS = 60 / 27
REFINED_SHARE = 0.7
PARTIALS = 3
MEETINGS_PER_SOURCE = 10
MEASURED_CORE, OTHER_CORE = 0, 1

_TAG = re.compile(r"\[\d+\*?\]")


class TimedSlack(FakeSlack):
    """Notes when each tagged line or refinement is first accepted."""

    def __init__(self) -> None:
        super().__init__(check_schemas=False)
        self.awaited: dict[str, float] = {}
        self.lags: list[tuple[bool, float]] = []
        """Whether it was a revision, and the seconds that it took."""
        self.writes = self.attachments = 0

    def _call(self, name: str, token: str, room: Any, arguments: dict[str, Any]) -> Any:
        # Apprise puts its text in an attachment, which Slack takes and the fake does not know.
        for attachment in arguments.get("attachments", ()):
            arguments["text"] = attachment["text"]
        response, now = super()._call(name, token, room, arguments), time.monotonic()
        self.writes += name.startswith("chat.")
        self.attachments += name == "files.completeUploadExternal"
        for tag in _TAG.findall(arguments.get("text", "")):
            for shown in {tag, tag.replace("*", "")}:
                if (sent_at := self.awaited.pop(shown, None)) is not None:
                    self.lags.append(("*" in shown, now - sent_at))
        self.requests.clear()
        room.requests.clear()
        return response


class Rig:
    def __init__(
        self, service: StrictStandIn, slack: TimedSlack, shell: Shell, channels: int
    ) -> None:
        self.service, self.slack, self.shell = service, slack, shell
        self.keys = [service.add_key() for _ in range(0, channels, MEETINGS_PER_SOURCE)]
        self.rooms = [slack.room() for _ in range(channels)]
        self.relays: list[psutil.Process] = []
        self.finals = 0
        self.authority: dict[str, str] = {}
        """The variables that make a client trust our TLS."""
        self._last_start = 0.0
        self._refinements: list[asyncio.TimerHandle] = []
        self._numbers = itertools.count()
        self._rng = random.Random(0)

    async def encrypt(self) -> None:
        """Both servers get a port with TLS, under an authority that the relay is told to trust."""
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(file := str(self.shell.folder / "authority.pem"))
        self.authority = {"SSL_CERT_FILE": file, "REQUESTS_CA_BUNDLE": file}
        self.service.base_url = await _tls_site(self.service._runner, context)
        self.slack.url = await _tls_site(self.slack._runner, context)
        self.slack.api_url = f"{self.slack.url}/api/"

    async def start(
        self,
        store: str = "relay.db",
        relays: int = 1,
        glossary: object = None,
        command: Sequence[object] = ("run",),
        checkout: Path | None = None,
        **keys: object,
    ) -> None:
        """`keys` are for every destination. With a `checkout`, its code is run and not ours."""
        source = {"base_url": self.service.base_url, "glossary": glossary or {}}
        self.shell.write(
            {
                "store": store,
                "share_sources": store.startswith("postgresql:"),
                "sources": {f"s{n}": source | {"api_key": key} for n, key in enumerate(self.keys)},
                "destinations": {
                    f"d{n}": room.settings()
                    | {"source": f"s{n // MEETINGS_PER_SOURCE}", "match": {"title": f"m{n}"}}
                    | keys
                    for n, room in enumerate(self.rooms)
                },
            }
        )
        env = python_path(checkout, Path(__file__).parent / "probe") | self.authority
        started = [await self.shell.start(*command, env=env) for _ in range(relays)]
        self.relays = [psutil.Process(each.child.pid) for each in started]
        self.pin(MEASURED_CORE)
        ready = len(self.keys) + len(self.rooms)
        await eventually(lambda: sum(x.err.count("] ready") for x in started) >= ready, seconds=300)
        if relays > 1:
            await eventually(self._is_shared_evenly, seconds=120)

    async def _is_shared_evenly(self) -> bool:
        held = [len(each["sources"]) for each in (await self.shell.status())["relays"]]
        return held == [len(self.keys) / len(self.relays)] * len(self.relays)

    def pin(self, *cores: int) -> None:
        for process in self.relays:
            pin(process, *cores)

    async def meetings(self) -> list[StandInSession]:
        """One in each channel, once the relay is listening to all."""
        return await _subscribed(self._new_sessions())

    async def meetings_of_a_bare_forwarder(self) -> list[StandInSession]:
        """Starts `scale_bare`, in a rig that has no relay."""
        sessions, file = self._new_sessions(), self.shell.folder / "links.json"
        pairs = zip(sessions, self.rooms, strict=True)
        file.write_text(json.dumps([(s.overlay_url(), r.settings()) for s, r in pairs]), "utf-8")
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "bench.scale_bare", file, env=os.environ | self.authority
        )
        self.shell.processes.append(Process(child, None, None))
        self.relays = [psutil.Process(child.pid)]
        self.pin(MEASURED_CORE)
        return await _subscribed(sessions)

    async def talk(self, sessions: Iterable[StandInSession], lines: int, speed: float = 1) -> None:
        """Evenly paced, so that Slack's budget makes nothing wait. Each begins at its own time."""
        await asyncio.gather(*(self._talk(each, lines, speed) for each in sessions))

    @contextlib.asynccontextmanager
    async def talking(self, sessions: Iterable[StandInSession]) -> AsyncIterator[None]:
        """At the end all fall silent at once, and what they have said is waited for."""
        task = asyncio.create_task(self.talk(sessions, sys.maxsize))
        try:
            yield
        finally:
            task.cancel()
            while self._refinements:
                self._refinements.pop().cancel()
        await self.drained()

    def final(self, session: StandInSession, utterance_id: str | None = None) -> tuple[str, str]:
        speaker, text = sample_line(next(self._numbers))
        self.finals += 1
        self.slack.awaited[text.partition(" ")[0]] = time.monotonic()
        # Dozens of lines with one start would each be looked up in the store, as possible repeats.
        self._last_start = max(time.time(), self._last_start + 0.001)
        start = None if utterance_id else self._last_start
        return session.say(speaker, text, "final", utterance_id, start), text

    async def drained(self, seconds: float = 300) -> None:
        await eventually(lambda: not self.slack.awaited, seconds=seconds)

    async def end(self, sessions: list[StandInSession]) -> None:
        """Returns when each has its attachment."""
        wanted = self.slack.attachments + len(sessions)
        for session in sessions:
            session.end()
        await eventually(lambda: self.slack.attachments >= wanted, seconds=300)

    @property
    def cpu_seconds(self) -> float:
        return float(sum(sum(each.cpu_times()[:2]) for each in self.relays))

    @property
    def mebibytes(self) -> float:
        return float(max(each.memory_info().rss for each in self.relays) / 2**20)

    async def memory(self) -> str:
        """What the system has given the process, and how much of it Python's objects still use."""
        process = self.shell.processes[-1]
        before = process.err.count("blocks=")
        self.relays[-1].send_signal(signal.SIGUSR1)
        await eventually(lambda: process.err.count("blocks=") > before)
        blocks = int(re.findall(r"blocks=(\d+)", process.err)[-1])
        return f"{self.mebibytes:.0f} MiB and {blocks:,} blocks"

    def _new_sessions(self) -> list[StandInSession]:
        return [
            self.service.start_session(f"m{n}", self.keys[n // MEETINGS_PER_SOURCE])
            for n in range(len(self.rooms))
        ]

    async def _talk(self, session: StandInSession, lines: int, speed: float) -> None:
        loop, step = asyncio.get_running_loop(), LINE_SECONDS / (PARTIALS + 1) / speed
        at = loop.time() + self._rng.uniform(0, LINE_SECONDS / speed)
        refinements = []
        for _ in range(lines):
            said = None
            for partial in range(1, PARTIALS + 2):
                await asyncio.sleep((at := at + step) - loop.time())
                if partial <= PARTIALS:
                    said = session.say("佐藤", "えーと" * partial, "partial", said)
            said, text = self.final(session, said)
            if self._rng.random() < REFINED_SHARE:
                refinements.append(self._rng.uniform(2, 8) / speed + loop.time())
                timer = loop.call_at(refinements[-1], self._refine, session, said, text)
                self._refinements.append(timer)
        await asyncio.sleep(max(refinements, default=0) - loop.time() + 0.01)

    def _refine(self, session: StandInSession, utterance_id: str, text: str) -> None:
        text = text.replace("]", "*]", 1)
        self.slack.awaited[text.partition(" ")[0]] = time.monotonic()
        session.say("佐藤", text, "refined", utterance_id)


@contextlib.asynccontextmanager
async def rig(
    channels: int, tls: bool = False, relays: int = 1, **options: Any
) -> AsyncIterator[Rig]:
    # Beside the code, since the system's temporary folder may be in memory.
    with TemporaryDirectory(prefix=".bench-", dir=Path(__file__).parent) as folder:
        shell = Shell(Path(folder))
        async with StrictStandIn() as service, TimedSlack() as slack:
            try:
                running = Rig(service, slack, shell, channels)
                if tls:
                    await running.encrypt()
                if relays:
                    await running.start(relays=relays, **options)
                yield running
            finally:
                for process in shell.processes:
                    await process.kill()


async def _tls_site(runner: web.AppRunner, context: ssl.SSLContext) -> str:
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context, backlog=2048).start()
    return f"https://127.0.0.1:{runner.addresses[-1][1]}"


async def _subscribed(sessions: list[StandInSession]) -> list[StandInSession]:
    await asyncio.wait_for(asyncio.gather(*(each.subscribed() for each in sessions)), 300)
    return sessions


def python_path(checkout: Path | None, *more: Path) -> dict[str, str]:
    """Another checkout's packages come before those that are installed."""
    own = [checkout.resolve() / each for each in ("relay", "adapters")] if checkout else []
    return {"PYTHONPATH": os.pathsep.join(map(str, [*own, *more]))}


def sample_line(number: int) -> tuple[str, str]:
    return "佐藤", f"[{number}] {SAMPLE[number % len(SAMPLE)].text}"


def pin(process: psutil.Process, *cores: int) -> None:
    """With its threads, and those that it starts later."""
    if hasattr(os, "sched_setaffinity"):
        for thread in process.threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, {core % (os.cpu_count() or 1) for core in cores})


def run(benchmark: Coroutine[Any, Any, None]) -> None:
    optimised = "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or "")
    print(f"Python {platform.python_version()}, {'with' if optimised else 'without'} PGO")
    pin(psutil.Process(), OTHER_CORE)
    # The load's own pauses would count as the relay's lag.
    gc.disable()
    uvloop.run(benchmark)
    gc.collect()
