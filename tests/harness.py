"""Runs the real relay against the stand-in service: in this process, or as `moji-relay`."""

import asyncio
import contextlib
import functools
import inspect
import itertools
import json
import os
import re
import signal
import socket
import sys
import time
from dataclasses import dataclass

import pytest
import structlog
import tomli_w
from structlog.testing import capture_logs

from mojiokoshi_relay.actions import status
from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.service.clock import MACHINE
from mojiokoshi_relay.store.lock import StoreLock
from mojiokoshi_relay.store.side_connection import SideConnection
from tests.forked import Forked, can_fork
from tests.store.access import transaction

IN_ENGLISH = {"MOJI_RELAY_LANGUAGE": "en"}
"""For a command that has no config to say so."""

_LINE = re.compile(r"^\d\d:\d\d:\d\d (.*?: .*)$", re.MULTILINE)


async def eventually(probe, expected=True, seconds=30):
    """Waits until `probe()` equals `expected` or, by default, is true. Gives its value."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while True:
        value = probe()
        value = await value if inspect.isawaitable(value) else value
        if (bool(value) if expected is True else value == expected) or loop.time() > deadline:
            assert value if expected is True else value == expected
            return value
        await asyncio.sleep(0.05)


async def lines(room):
    """The speech that a reader sees, as "name: text"."""
    return [line for message in await room.shown() for line in _LINE.findall(message.text)]


async def text(room):
    return "\n".join(message.text for message in await room.shown())


async def shows(room, *expected, seconds=30):
    await eventually(lambda: lines(room), list(expected), seconds)


async def says(room, phrase, seconds=30):
    async def seen():
        return phrase if phrase in (whole := await text(room)) else whole

    await eventually(seen, phrase, seconds)


async def attachments(room):
    return [data.decode() for message in await room.shown() for data in message.files.values()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def document(service, *rooms, source=None, **top):
    """A config with the source "team". Rooms, or their tables, become "out", "out2" and so on."""
    tables = [room if isinstance(room, dict) else room.settings() for room in rooms]
    keys = {"api_key": service.api_key, "base_url": service.base_url, "poll_seconds": 1}
    return {
        "language": "en",
        "timezone": "UTC",
        **top,
        "sources": {"team": keys | (source or {})},
        "destinations": {f"out{n if n > 1 else ''}": each for n, each in enumerate(tables, 1)},
    }


class InProcess:
    """Quick to start, and able to crash: what was not committed is lost."""

    def __init__(self, folder, logs):
        self.folder, self.logs = folder, logs
        self.config = self.relay = self._stack = None
        self.skew = 0
        """Seconds added to the machine's clock."""

    async def start(self, settings=None, **options):
        self.config = parse(settings, self.folder) if settings else self.config
        self._stack = stack = contextlib.AsyncExitStack()
        lock = stack.enter_context(StoreLock(self.config.store_location()))
        connections = await stack.enter_async_context(open_connections())
        store = await lock.take(stands_by=False)
        self._writing = asyncio.create_task(store.serve())
        machine = MACHINE._replace(wall=lambda: time.time() + self.skew)
        self.relay = Relay(self.config, store, connections, machine)
        await self.relay.start(**options)
        await self.relay.discover()
        await eventually(lambda: "starting" not in self.states("sources"))

    @functools.cached_property
    def side(self):
        """The connection that a command or the page would have."""
        return SideConnection(self.config.store_location())

    def close_side(self):
        if side := vars(self).pop("side", None):
            side.close()

    def states(self, kind):
        return [each.health.record.state for each in getattr(self.relay, kind).values()]

    def poll(self):
        for source in self.relay.sources.values():
            source.discovery.poll_now()

    async def meeting(self, service, title="Weekly", **fields):
        """Starts a session, and returns once the relay has stored it and is listening."""
        session = service.start_session(title, **fields)
        self.poll()
        await asyncio.wait_for(session.subscribed(), 30)
        await self.relay.store.flush()
        return session

    async def settled(self):
        """Returns when every destination has made all the requests that it has to."""
        for _ in range(3):
            await asyncio.sleep(0.05)
            await self.relay.store.flush()
            await eventually(lambda: all(each.idle for each in self.relay.workers.values()))

    async def finished(self):
        await eventually(lambda: not any(each.feeds for each in self.relay.workers.values()))
        await self.relay.store.flush()

    async def stop(self):
        await self.relay.stop()
        await self.relay.store.flush()
        await self.crash()

    async def crash(self):
        if self._stack:
            self._writing.cancel()
            await self.relay.abort()
            await self._stack.aclose()
            self._stack = None

    def query(self, job, *arguments):
        with transaction(self.config.store_location()) as db:
            return job(db, *arguments)

    def status(self):
        return self.query(status.report, self.config, self._stack is not None, time.time())

    def stored_bytes(self):
        return b"".join(file.read_bytes() for file in self.folder.glob("relay.db*"))


@pytest.fixture
async def relay(tmp_path, service):
    structlog.reset_defaults()
    with capture_logs() as logs:
        running = InProcess(tmp_path, logs)
        yield running
        await running.crash()
        running.close_side()
    assert [entry for entry in logs if "unexpected" in entry.get("cause", "")] == []


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Process:
    def __init__(self, child, out, err):
        self.child, self._out, self._err = child, out, err

    @property
    def out(self):
        return self._out.read_bytes().decode(errors="replace")

    @property
    def err(self):
        return self._err.read_bytes().decode(errors="replace")

    async def wait(self, seconds=60):
        return Outcome(await asyncio.wait_for(self.child.wait(), seconds), self.out, self.err)

    async def stop(self, number=signal.SIGTERM):
        self.child.send_signal(number)
        return await self.wait()

    async def kill(self):
        if self.child.returncode is None:
            self.child.kill()
        await self.child.wait()


class Shell:
    """Runs `moji-relay` in a folder of its own, where `write` puts config.toml."""

    def __init__(self, folder, forks=False):
        self.folder, self.forks = folder, forks
        self.program = sys.executable, "-m", "mojiokoshi_relay"
        self.processes = []
        self._numbers = itertools.count()

    def write(self, settings, name="config.toml"):
        (self.folder / name).write_text(tomli_w.dumps(settings), encoding="utf-8")

    async def start(self, *arguments, typed="", env=None):
        name = next(self._numbers)
        typing, out, err = (self.folder / f".{name}.{end}" for end in ("in", "out", "err"))
        typing.write_text(typed, encoding="utf-8")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MOJI_RELAY_")}
        # The test runner's own width would wrap what a user's pipe gets whole.
        inherited.pop("COLUMNS", None)
        given, whole = list(map(str, arguments)), inherited | (env or {})
        with typing.open("rb") as stdin, out.open("wb") as stdout, err.open("wb") as stderr:
            if self.forks and can_fork(env or {}):
                child = Forked(given, self.folder, whole, (typing, out, err))
            else:
                streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
                child = await asyncio.create_subprocess_exec(
                    *self.program, *given, cwd=self.folder, env=whole, **streams
                )
        self.processes.append(Process(child, out, err))
        return self.processes[-1]

    async def run(self, *arguments, **options):
        return await (await self.start(*arguments, **options)).wait()

    async def daemon(self, *arguments, **options):
        """Starts `run`, and returns once it is active or standing by."""
        process = await self.start("run", *arguments, **options)
        await eventually(lambda: "running" in process.err or "standing by" in process.err)
        return process

    async def status(self, *arguments):
        return json.loads((await self.run("status", "--json", *arguments)).out)


@pytest.fixture
async def shell(tmp_path):
    opened = Shell(tmp_path, forks=True)
    yield opened
    for process in opened.processes:
        await process.kill()
    assert [
        each.err
        for each in opened.processes
        if re.search("unexpected |予期しない|Traceback", each.err)
    ] == []


@pytest.fixture(params=["slack", "discord", "matrix"])
async def room(request, slack, discord, synapse):
    """A fresh channel on each platform in turn, without its rate limit."""
    if request.param == "matrix":
        return await synapse.room()
    return {"slack": slack, "discord": discord}[request.param].room()


def unpaced(room, **keys):
    """The room's table, for a test that is not about pacing."""
    return room.settings() | {"requests_per_minute": 6000} | keys
