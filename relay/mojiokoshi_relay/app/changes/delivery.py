"""Waits for a person's changes to be shown and, if no relay is running, delivers them."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from mojiokoshi_relay.app.changes.progress import Progress, by_destination
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.store import changes, database
from mojiokoshi_relay.store.lock import has_active_relay
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import NeedsOperator, problem_of

if TYPE_CHECKING:
    from mojiokoshi_relay.app.relay import Relay

WAIT_SECONDS = 60
_LOOK_SECONDS, _SCRUB_TRIES = 0.2, 3


class Report(NamedTuple):
    destinations: dict[str, Progress]
    store: str
    """A key of `Words.outcomes`: whether the change is made, and erased words have left it."""

    @property
    def done(self) -> bool:
        return self.store == "done" and all(each.done for each in self.destinations.values())

    @property
    def waits(self) -> bool:
        outcomes = (each.outcomes for each in self.destinations.values())
        return self.store == "waiting" or any("waiting" in each for each in outcomes)


def progress(db: database.Transaction, config: Config, asked: Mapping[int, Change]) -> Report:
    unmade = changes.any_waiting(db, asked)
    return Report(by_destination(db, config, asked), "waiting" if unmade else "done")


async def until_shown(config: Config, asked: Mapping[int, Change]) -> Report:
    """Returns when nothing is left to wait for, or after `WAIT_SECONDS`."""
    location, loop = config.store_location(), asyncio.get_running_loop()
    deadline = loop.time() + WAIT_SECONDS

    def look() -> Report:
        with database.transaction(location) as db:
            return progress(db, config, asked)

    def is_running() -> bool:
        with database.transaction(location) as db:
            return has_active_relay(location, db)

    async def settled() -> bool:
        return not (await asyncio.to_thread(look)).waits or loop.time() > deadline

    async def deliver(relay: "Relay") -> None:
        # Neither a session nor a reader's command is taken: only what is stored goes out.
        await relay.start(takes_commands=False)
        await relay.store.flush()
        while not await settled():
            await asyncio.sleep(_LOOK_SECONDS)

    while asked:
        if not await asyncio.to_thread(is_running):
            # Slow to import, and needless beside a running relay.
            from mojiokoshi_relay.app.daemon import run_until_signal

            try:
                await run_until_signal(config, deliver, brief=True)
                break
            except NeedsOperator as error:
                if problem_of(error).cause != problems.STORE_IN_USE.cause:
                    raise
        if await settled():
            break
        await asyncio.sleep(_LOOK_SECONDS)
    return await with_clean_store(await asyncio.to_thread(look), location, asked)


async def with_clean_store(
    report: Report, location: database.Location, asked: Mapping[int, Change]
) -> Report:
    """An erasure is done only when its words have left the store's files too."""
    erases = report.store == "done" and any(each.kind == "erase" for each in asked.values())
    if erases and not await asyncio.to_thread(_scrubbed, location):
        return report._replace(store="store")
    return report


def _scrubbed(location: database.Location) -> bool:
    engine = database.connect(location)
    try:
        return any(database.scrub(engine, rebuilds=True) for _ in range(_SCRUB_TRIES))
    finally:
        engine.dispose()
