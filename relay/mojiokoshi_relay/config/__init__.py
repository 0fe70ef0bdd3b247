"""The config, once it is read and found sound. `load` reads it; `keys` says what it may hold."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from mojiokoshi_relay.adapter import Adapter, AdapterSettings
from mojiokoshi_relay.config.keys import SourceKeys, TopKeys
from mojiokoshi_relay.secret import Secret
from mojiokoshi_relay.selection import Selection
from mojiokoshi_relay.wording import Style

if TYPE_CHECKING:
    import aiohttp

LINK_SOURCE = "(link)"
"""The source of a destination in a config that has none: its sessions come from `join`."""


@dataclass(frozen=True)
class Destination:
    name: str
    source: str
    adapter_name: str
    adapter_class: type[Adapter]
    settings: AdapterSettings
    style: Style
    selection: Selection
    thread: bool
    attach_transcript: bool | None
    requests_per_minute: float | None

    @property
    def secrets(self) -> list[Secret]:
        return [value for _, value in self.settings if isinstance(value, Secret)]

    def adapter(self, http: aiohttp.ClientSession) -> Adapter:
        return self.adapter_class(self.settings, http)


@dataclass(frozen=True)
class Config:
    top: TopKeys
    folder: Path
    style: Style
    sources: dict[str, SourceKeys]
    destinations: dict[str, Destination]
    warnings: list[str]

    @property
    def zone(self) -> tzinfo:
        return self.style.zone

    def store_location(self) -> Path | str:
        """A SQLite file or a PostgreSQL URL. Raises `NeedsOperator` if it is an unreadable secret."""
        store = self.top.store
        text = store.reveal() if isinstance(store, Secret) else store
        return text if "://" in text else self.folder / Path(text).expanduser()

    def destinations_of(self, source: str) -> list[Destination]:
        return [each for each in self.destinations.values() if each.source == source]
