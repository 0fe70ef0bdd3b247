"""Setting up: a first config, built from answers that any front end may collect."""

import os.path
from collections.abc import Container
from itertools import count
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from mojiokoshi_relay.actions.connections import Connections
from mojiokoshi_relay.actions.sessions import recent
from mojiokoshi_relay.adapter import Adapter, Interviewer
from mojiokoshi_relay.config.adapters import usable_adapters
from mojiokoshi_relay.config.keys import DEFAULT_BASE_URL, SourceKeys
from mojiokoshi_relay.config.load import local_zone, refuse_quotes
from mojiokoshi_relay.config.save import save
from mojiokoshi_relay.service.parsing import Report
from mojiokoshi_relay.settings.tables import FIRST_SOURCE
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.disk import can_write, shortage
from mojiokoshi_relay.util.secret import Secret

_FIRST = ("slack", "discord", "matrix")


class NewConfig:
    def __init__(self, file: Path) -> None:
        """Raises at once if it could not be saved."""
        refuse_quotes(file)
        if os.path.exists(file):
            raise problems.CONFIG_EXISTS.mistake(file=file)
        if not can_write(file):
            raise problems.CONFIG_READ_ONLY.mistake(file=file)
        if words := shortage(file):
            raise problems.NO_ROOM.error(subject=file, why=words)
        self.file = file
        self.source: dict[str, Any] = {}
        self.destinations: dict[str, dict[str, Any]] = {}

    async def set_key(
        self, key: str, url: str, connections: Connections, report: Report
    ) -> list[str]:
        """Gives the titles of its recent sessions. The key stays set even if that raises."""
        self.source = {"api_key": Secret(key), "base_url": None if url == DEFAULT_BASE_URL else url}
        keys = SourceKeys(api_key=Secret(key), base_url=url)
        return await recent_titles(keys, connections, report)

    def add_destination(self, table: dict[str, Any], title: str | None) -> None:
        name = free_name(table["adapter"], self.destinations)
        self.destinations[name] = table | ({"match": {"title": [title]}} if title else {})

    def save(self, language: str) -> None:
        # The zone is written down, so that the config means the same on a server that keeps UTC.
        zone = name if (name := str(local_zone())) in available_timezones() else None
        sources = {FIRST_SOURCE: self.source} if self.source else {}
        top = {"language": language, "timezone": zone}
        save(top | {"sources": sources, "destinations": self.destinations}, self.file)


async def recent_titles(keys: SourceKeys, connections: Connections, report: Report) -> list[str]:
    """Raises `RelayError` if the key does not work."""
    sessions = await recent(connections.api(keys, report))
    return list(dict.fromkeys(info.title for info in sessions if info.title.strip()))


def free_name(adapter: str, taken: Container[str]) -> str:
    names = (f"{adapter}{n if n > 1 else ''}" for n in count(1))
    return next(name for name in names if name not in taken)


def ordered_adapters() -> dict[str, type[Adapter]]:
    usable = usable_adapters()
    return {name: usable[name] for name in (*_FIRST, *usable) if name in usable}


def offered_adapters() -> dict[str, type[Adapter]]:
    """Those that can ask for their settings, or need none."""
    return {
        name: each
        for name, each in ordered_adapters().items()
        if issubclass(each, Interviewer) or not each.Settings.model_fields
    }
