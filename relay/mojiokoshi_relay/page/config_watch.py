"""Notices a config file that was changed by hand, and is not in force."""

import asyncio
from typing import NamedTuple

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.daemon.reload.current import RESTART_KEYS, CurrentConfig
from mojiokoshi_relay.daemon.unit import unit_configs


class ConfigDifference(NamedTuple):
    """A config file that differs from the config in force."""

    has_mistakes: bool
    """Whether the file has mistakes, with which the next start would fail."""


class ConfigWatch:
    def __init__(self, current: CurrentConfig) -> None:
        self._current, self._reading = current, asyncio.Lock()
        self._seen: object = None
        self._found: ConfigDifference | None = None

    async def look(self) -> ConfigDifference | None:
        """Gives None if the file matches the config in force. Rereads it only if either changed."""
        async with self._reading:
            file, config = self._current.file, self._current.config
            try:
                stamp = (stat := file.stat()).st_mtime_ns, stat.st_size
            except OSError:
                # Before the set-up there is no file.
                if not config.destinations:
                    return None
                stamp = 0, 0
            if (stamp, config) != self._seen:
                self._found = await asyncio.to_thread(self._compare, config)
                self._seen = stamp, config
            return self._found if config is self._current.config else None

    def _compare(self, config: Config) -> ConfigDifference | None:
        try:
            read = load(self._current.file)
        except ConfigError:
            return ConfigDifference(has_mistakes=True)
        return (
            None
            if _essentials(read) == _essentials(config)
            else ConfigDifference(has_mistakes=False)
        )


def _essentials(config: Config) -> object:
    top = {key: value for key, value in config.top if key not in RESTART_KEYS}
    return top, config.sources, unit_configs(config)
