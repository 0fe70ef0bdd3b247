"""The real `moji-relay open` on a store of finished meetings, with one live and Home open."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp

from bench.cases import UNPACED
from bench.scale_rig import Rig, rig
from mojiokoshi_adapters.slack.workspace import address
from mojiokoshi_relay.demo.session import StandInSession
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.store import database
from mojiokoshi_relay.store.side_connection import SideConnection
from tests.harness import free_port
from tests.platforms import slack_methods
from tests.store.used import fill

_LOOK_SECONDS = 0.25
_PREVIEWED = re.compile(r'name="previewed" value="(.*?)"')


@dataclass
class Used:
    rig: Rig
    http: aiohttp.ClientSession
    store: SideConnection
    stored: list[Session]
    """Newest first."""
    live: StandInSession
    line_seconds: float
    numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))
    """Stored meetings share their messages at Slack, so each erasure takes another line."""

    async def get(self, path: str) -> bytes:
        async with self.http.get(path) as reply:
            return await reply.read()

    async def post(self, path: str, form: dict[str, str]) -> str:
        """Gives the HTML of the answer."""
        async with self.http.post(path, data=form) as reply:
            return "".join((await reply.json())["regions"].values())

    async def confirm(self, preview: str, path: str, form: dict[str, str]) -> None:
        (token,) = _PREVIEWED.findall(await self.post(preview, form))
        await self.post(path, form | {"previewed": token})

    async def until(self, is_done: Callable[..., Any], *arguments: Any, seconds: float) -> bool:
        """Asks the store until the answer is true. False if the time ran out."""
        deadline = time.monotonic() + seconds
        while not await self.store.run(is_done, *arguments):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_LOOK_SECONDS)
        return True

    async def lags_during(self, work: Awaitable[object]) -> list[float]:
        """Those of the live lines that are spoken meanwhile, in seconds."""

        async def talk() -> None:
            while True:
                self.rig.final(self.live)
                await asyncio.sleep(self.line_seconds)

        self.rig.slack.lags.clear()
        talking = asyncio.create_task(talk())
        try:
            await work
        finally:
            talking.cancel()
        await self.rig.drained()
        return [lag for _, lag in self.rig.slack.lags]

    async def cpu_of(self, work: Awaitable[object]) -> float:
        before = self.rig.cpu_seconds
        await work
        return self.rig.cpu_seconds - before


@contextlib.asynccontextmanager
async def used(meetings: int, lines: int, is_paced: bool = False) -> AsyncIterator[Used]:
    """All the stored meetings ended within the last day."""
    async with rig(1, relays=0) as running, contextlib.AsyncExitStack() as stack:
        file, port = running.shell.folder / "relay.db", free_port()
        stored = _filled(running, file, meetings, lines)
        running.rooms[0].limited = is_paced
        await running.start(
            command=("open", "--no-browser", "--port", port),
            glossary={"議事禄": "議事録"},
            **{} if is_paced else UNPACED,
        )
        (live,), jar = await running.meetings(), aiohttp.CookieJar(unsafe=True)
        base, _, secret = running.shell.processes[0].out.strip().partition("/sign-in")
        http = aiohttp.ClientSession(base, cookie_jar=jar, raise_for_status=True)
        await stack.enter_async_context(http)
        stack.callback((store := SideConnection(file)).close)
        found = Used(running, http, store, stored, live, 2 if is_paced else 0.2)
        await found.get(f"/sign-in{secret}")
        http.headers["X-CSRF-Token"] = (await found.get("/sign-in/token")).decode()
        home = await http.get("/events/home", timeout=aiohttp.ClientTimeout())
        stack.callback(home.close)
        stack.callback(asyncio.create_task(home.read()).cancel)
        yield found


def _filled(running: Rig, file: Path, meetings: int, lines: int) -> list[Session]:
    (room,) = running.rooms

    def post(text: str) -> str:
        return str(slack_methods.post_message(room, {"channel": room.id, "text": text})["ts"])

    engine, feed = database.connect(file), ("d0", address(room.workspace.id, room.id))
    database.migrate(engine)
    with engine.connect() as db:
        # A journal would have every page written twice.
        db.connection.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000")
        stored = fill(db, meetings, lines, time.time() - 60, "s0", feed, post, 80_000 / meetings)
        db.commit()
        db.connection.execute("PRAGMA journal_mode = WAL")
    engine.dispose()
    return stored
