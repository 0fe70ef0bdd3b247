"""The config in force, and the reloading of its file in this process and in the other relays."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from mojiokoshi_relay.actions import exclusions
from mojiokoshi_relay.actions.reload import ask_relay
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.store import lease, reloads
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.reloads import Reloaded
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.problems import CONFIGS_DIFFER
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.waiting import revealed

if TYPE_CHECKING:
    from mojiokoshi_relay.daemon.relay import Relay

__all__ = ["CurrentConfig", "Reloaded", "ask_relay"]

log = structlog.get_logger()

RESTART_KEYS = ("store", "listen", "web", "web_url", "share_sources")


class CurrentConfig:
    def __init__(
        self, file: Path, config: Config, on_change: Callable[[Config], None] = lambda _: None
    ) -> None:
        self.file = file
        self.config = config
        """The config in force. Keys that need a restart have their running values."""
        self.needs_restart: list[str] = []
        """The `RESTART_KEYS` whose values differed in the file when it was last read."""
        self.relay: Relay | None = None
        """The running relay, which the daemon sets while this process is active."""
        self._on_change, self._reading = on_change, asyncio.Lock()
        self._at_start = _restart_values(config)

    async def reload(self, must_agree: bool = False) -> Reloaded:
        """Has every relay on the store reload its file, and waits for the active relays.

        Raises `ConfigError` for a bad file, which changes nothing. Raises `FixNeeded` if no
        relay could reload, though this process has read the file. With `must_agree` it raises if
        relays that share sources then have different configs.
        """
        await self._read()
        if self.relay is None or self.relay.shares:
            key = self.relay.store.relay if self.relay else None
            with SideConnection(self.config.store_location(), create=False) as store:
                if not isinstance(store.location, Path):
                    # The next commit of every other relay then knows whom the file excludes.
                    await store.run(exclusions.note, self.config, key)
                done = await ask_relay(store)
                if must_agree and self.config.top.share_sources:
                    await store.run(_require_agreement)
                return done
        self.relay.store.submit(reloads.announce, self.relay.store.relay)
        return await self._apply(self.relay)

    async def reload_here(self) -> Reloaded | None:
        """Reloads the config in this process alone. Gives None if no relay is running here."""
        await self._read()
        return await self._apply(self.relay) if self.relay else None

    async def _read(self) -> None:
        # Reads go one at a time, or an older reading could be the last to be put in force.
        async with self._reading:
            try:
                read = await asyncio.to_thread(load, self.file)
            except ConfigError as error:
                for mistake in error.mistakes:
                    log.error("not reloaded; the config stays as it was", cause=mistake)
                raise
        running = {key: getattr(self.config.top, key) for key in self._at_start}
        self.config = replace(read, top=read.top.model_copy(update=running))
        found = _restart_values(read)
        self.needs_restart = [key for key in found if found[key] != self._at_start[key]]
        self._on_change(self.config)
        for warning in read.warnings:
            log.warning(warning)
        if self.needs_restart:
            log.warning("these keys take effect at the next start", keys=self.needs_restart)

    async def _apply(self, relay: "Relay") -> Reloaded:
        needs_restart = self.needs_restart
        done = await relay.reload(self.config)
        log.info("reloaded", **{key: names for key, names in done._asdict().items() if names})
        return done._replace(needs_restart=needs_restart)


def _restart_values(config: Config) -> dict[str, object]:
    return {
        key: revealed([value]) if isinstance(value, Secret) else value
        for key, value in config.top
        if key in RESTART_KEYS
    }


def _require_agreement(db: Transaction) -> None:
    """Raises if the relays' configs differ, as when the changed source's holder reads a copy."""
    if len({each.config_digest for each in lease.offers(db).values()}) > 1:
        raise CONFIGS_DIFFER.error()
