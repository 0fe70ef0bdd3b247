"""The life of the process: waits for the store, runs a relay on it, and stops cleanly."""

import asyncio
import contextlib
import functools
import gc
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import structlog

from mojiokoshi_relay.actions.connections import Connections, open_connections
from mojiokoshi_relay.config import LINK_SOURCE, Config
from mojiokoshi_relay.daemon.metrics import Metrics
from mojiokoshi_relay.daemon.offer import offer_of
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.daemon.reload import requests
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.daemon.sharing.sharing import Sharing
from mojiokoshi_relay.daemon.signals import (
    note_signal,
    stop_signals,
)
from mojiokoshi_relay.daemon.standby import Standby
from mojiokoshi_relay.meeting.held import RESTART_SECONDS
from mojiokoshi_relay.service.clock import MACHINE
from mojiokoshi_relay.store import controls, restores
from mojiokoshi_relay.store.lease import LeaseLost
from mojiokoshi_relay.store.lock import StoreLock, briefly, is_held_briefly
from mojiokoshi_relay.store.writer import Store, StoreBroken
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.system_words import system_words
from mojiokoshi_relay.util.waiting import Tasks

T = TypeVar("T")

log = structlog.get_logger()

_LAST_COMMIT_SECONDS = 3
_COUNT_SECONDS = 5


def require_key(config: Config) -> None:
    sources = {destination.source for destination in config.destinations.values()}
    if LINK_SOURCE in sources or not any(config.sources[name].api_key for name in sources):
        raise problems.RUN_NEEDS_KEY.mistake()


async def run(current: CurrentConfig, from_now: bool = False) -> None:
    """Runs the daemon until a signal stops it."""
    began = MACHINE.steady()

    async def relay_for_ever(relay: Relay) -> None:
        nonlocal from_now
        waited = MACHINE.steady() - began
        shares = current.config.top.share_sources
        sharing = Sharing(relay, waited if from_now else None) if shares else None
        await relay.start(from_now=from_now)
        await relay.discover()
        if sharing:
            await sharing.look()
        # Nothing is skipped after a takeover, since that is not a stop on purpose.
        from_now = False
        _tune_garbage_collector()
        log.info("running", sources=len(relay.sources), destinations=len(relay.workers))
        await (sharing.run() if sharing else asyncio.Event().wait())

    await run_until_signal(current.config, relay_for_ever, current)


async def run_until_signal(
    config: Config,
    work: Callable[[Relay], Awaitable[T]],
    current: CurrentConfig | None = None,
    brief: bool = False,
) -> T | None:
    """Runs `work` with a relay and gives its result, or None if a signal came first.

    Only with `current` does the process listen, reload and stand by for another replica.
    """
    location = config.store_location()
    if not brief and await asyncio.to_thread(is_held_briefly, location):
        log.info("waiting for a command that is delivering a change")
        while await asyncio.to_thread(is_held_briefly, location):
            await asyncio.sleep(0.1)
    with (
        stop_signals(stops_at_hangup=current is None) as signalled,
        briefly(location) if brief else contextlib.nullcontext(),
        StoreLock(location) as lock,
    ):
        async with contextlib.AsyncExitStack() as stack:
            connections = await stack.enter_async_context(open_connections())
            daemon = _Daemon(config, current, lock, connections, signalled)
            if sys.platform != "win32" and current:
                from mojiokoshi_relay.daemon.reload.hangups import hangups

                stop = functools.partial(note_signal, signalled)
                await stack.enter_async_context(hangups(current, stop))
            if current and (address := config.top.listen):
                from mojiokoshi_relay.daemon.http import listening

                registry = daemon.metrics.registry
                await stack.enter_async_context(listening(address, daemon, registry))
            if not isinstance(location, Path):
                stack.callback(asyncio.create_task(_keep_restore_counter(lock)).cancel)
            while True:
                try:
                    return await daemon.serve(work)
                except LeaseLost:
                    log.warning("another replica has taken over")
                except StoreBroken as error:
                    raise problems.STORE_REFUSES.error(why=str(error)) from None


class _Daemon:
    def __init__(
        self,
        config: Config,
        current: CurrentConfig | None,
        lock: StoreLock,
        connections: Connections,
        signalled: asyncio.Future[int],
    ) -> None:
        self._config, self._lock, self._connections = config, lock, connections
        self._current, self._signalled = current, signalled
        self._standby = Standby(current, lock) if current else None
        self._relay: Relay | None = None
        self._tasks, self._began = Tasks(), MACHINE.steady()
        self._passing_on: set[str] = set()
        self.metrics = Metrics(
            lambda: self.config, lambda: self._relay, lambda: self.store_works, self._configs_differ
        )

    @property
    def config(self) -> Config:
        return self._current.config if self._current else self._config

    @property
    def role(self) -> str:
        return "active" if self._relay and self._relay.is_active else "standby"

    @property
    def store_works(self) -> bool:
        failure = (self._relay.store if self._relay else self._lock).failure
        return failure is None and not self._lock.stalled

    def poll_now(self, source: str) -> None:
        if self._relay and source in self._relay.sources:
            self._relay.sources[source].discovery.poll_now()
        elif source not in self._passing_on:
            self._passing_on.add(source)
            self._tasks.spawn(self._pass_on(source))

    async def serve(self, work: Callable[[Relay], Awaitable[T]]) -> T | None:
        taking = asyncio.ensure_future(self._take_store())
        if not await self._before_signal(taking):
            # A standby for another replica was relaying nothing, so it marks no stop.
            if self._current and self._lock.failure and self._signalled.result() != signal.SIGTERM:
                self._lock.mark_unstored_stop()
            return None
        store = taking.result()
        if self._lock.follows_restore:
            # The store has forgotten what this process heard, and the pauses that covered it.
            self._began = MACHINE.steady()
        observe_lag = self.metrics.observe_lag
        relay = Relay(self.config, store, self._connections, MACHINE, observe_lag, self._began)
        self._set_relay(relay)
        writing = asyncio.create_task(store.serve())
        answering = asyncio.create_task(requests.answer(relay, self._current))
        try:
            working = asyncio.ensure_future(work(relay))
            finished = await self._before_signal(working, writing)
            if writing.done():
                await relay.abort()
                writing.result()
            if self._signalled.done():
                by_hand = self._signalled.result() != signal.SIGTERM
                if relay.note_stop(by_hand):
                    self._lock.mark_unstored_stop(0 if by_hand else time.time() + RESTART_SECONDS)
            await relay.stop()
            try:
                await asyncio.wait_for(store.flush(), _LAST_COMMIT_SECONDS)
            except TimeoutError:
                log.warning("stopped without a last commit, since the store does not answer")
            else:
                self._lock.forget_unstored_stop()
                writing.cancel()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._lock.release(), _LAST_COMMIT_SECONDS)
            return working.result() if finished else None
        finally:
            self._set_relay(None)
            answering.cancel()
            writing.cancel()

    async def _take_store(self) -> Store:
        if self._standby is None:
            return await self._lock.take(False, lambda: offer_of(self.config, shares=False))
        return await self._standby.take_store()

    def _configs_differ(self) -> bool:
        return any(each.configs_differ for each in (self._relay, self._standby) if each)

    def _set_relay(self, relay: Relay | None) -> None:
        self._relay = relay
        if self._current:
            self._current.relay = relay

    async def _before_signal(self, task: asyncio.Future[Any], *others: asyncio.Future[Any]) -> bool:
        """Waits for `task`, `others` or a signal. Tells whether `task` finished, or cancels it."""
        await asyncio.wait([task, self._signalled, *others], return_when=asyncio.FIRST_COMPLETED)
        return not task.cancel()

    async def _pass_on(self, source: str) -> None:
        try:
            await self._lock.run(controls.poll_now, source, time.time())
        except FixNeeded:
            log.warning("could not pass a webhook on; polling will find its session", source=source)
        finally:
            self._passing_on.remove(source)


async def _keep_restore_counter(lock: StoreLock) -> None:
    """Keeps this machine's count, by which a later start notices a recovery of PostgreSQL."""
    has_warned = False
    while True:
        await asyncio.sleep(_COUNT_SECONDS)
        try:
            if lock.failure is None:
                await lock.run(restores.count_time)
        except FixNeeded:
            # Whoever waits for the store reports its failure.
            pass
        except OSError as error:
            if not has_warned:
                log.warning(
                    "cannot keep the file by which a recovery of PostgreSQL is noticed",
                    cause=system_words(error),
                    fix="set XDG_STATE_HOME to a lasting folder that the relay may write to",
                )
            has_warned = True


@functools.cache
def _tune_garbage_collector() -> None:
    """Makes full collections rare and has them skip the libraries, as each stalls all meetings."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
