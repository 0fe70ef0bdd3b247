"""Reads a config, and reports all of its mistakes at once."""

import ipaddress
import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import tzlocal
from pydantic import BaseModel, TypeAdapter, ValidationError

from mojiokoshi_relay.adapter import Adapter
from mojiokoshi_relay.config import LINK_SOURCE, Config, Destination
from mojiokoshi_relay.config.keys import DestinationKeys, SourceKeys, TopKeys
from mojiokoshi_relay.config.mistakes import ConfigError, invalid_keys, invalid_syntax, suggestion
from mojiokoshi_relay.problems import unexpected
from mojiokoshi_relay.secret import Secret
from mojiokoshi_relay.selection import Selection
from mojiokoshi_relay.wording import WORDS, Style

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

MOST_CHARACTERS = 4_000_000
_SECTIONS = ("sources", "destinations")


@cache
def installed_adapters() -> dict[str, EntryPoint]:
    return {each.name: each for each in entry_points(group="mojiokoshi_relay.adapters")}


def load(file: Path) -> Config:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MOST_CHARACTERS + 1)
        if len(text) > MOST_CHARACTERS:
            raise ConfigError(f"{file} is over {MOST_CHARACTERS:,} characters, too large")
        document = tomllib.loads(text)
    except FileNotFoundError:
        raise ConfigError(
            f"there is no {file}; run `moji-relay init` to make one, or name yours with --config"
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot read {file} ({error.strerror})") from None
    except UnicodeDecodeError:
        raise ConfigError(
            f"{file} is not UTF-8 (Shift_JIS or UTF-16, perhaps); save it as UTF-8 "
            "/ 文字コードを UTF-8 にして保存し直してください"
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file}: {invalid_syntax(error, text)}") from None
    return parse(document, file.absolute().parent)


def parse(document: Mapping[str, Any], folder: Path) -> Config:
    reading = _Reading(folder)
    top = reading.top({key: value for key, value in document.items() if key not in _SECTIONS})
    style = Style(WORDS[top.language], top.timezone or local_zone())
    source_tables, tables = (reading.section(document, name) for name in _SECTIONS)
    sources = {
        name: source
        for name, table in source_tables.items()
        if (source := reading.table(SourceKeys, table, f"sources.{name}"))
    }
    destinations = {
        name: destination
        for name, table in tables.items()
        if (destination := reading.destination(name, table, source_tables, style))
    }
    if not tables:
        reading.mistakes.append("destinations: there is none; add a [destinations.NAME] table")
    if reading.mistakes:
        raise ConfigError(*reading.mistakes)
    config = Config(top, folder, style, sources, destinations, [])
    return replace(config, warnings=list(_warnings(config)))


class _Reading:
    def __init__(self, folder: Path) -> None:
        self.mistakes: list[str] = []
        self._context = {"folder": folder}

    def top(self, table: dict[str, Any]) -> TopKeys:
        known = [*TopKeys.model_fields, *_SECTIONS]
        # Checked here, since settings ignore case and take keys like `_env_file` as options.
        for key in [key for key in table if key not in TopKeys.model_fields]:
            self.mistakes.append(f"{key}: unknown key; {suggestion(key, known)}")
            del table[key]
        if isinstance(table.get("store"), dict):
            # Settings are validated without a context, which a secret's file needs.
            secret = self._checked(lambda: self._secret(table["store"]), "store", ())
            table["store"] = secret or Secret()
        before = len(self.mistakes)
        top = self._checked(lambda: TopKeys(**table), "", known)
        for at, mistake in enumerate(self.mistakes[before:], before):
            if os.environ.get(variable := f"MOJI_RELAY_{mistake.partition(':')[0].upper()}"):
                self.mistakes[at] += f" (it is set by the environment variable {variable})"
        return top or TopKeys.model_construct()

    def section(self, document: Mapping[str, Any], name: str) -> dict[str, dict[str, Any]]:
        section = document.get(name, {})
        if isinstance(section, dict) and all(isinstance(each, dict) for each in section.values()):
            return section
        self.mistakes.append(f"{name}: give each a name and a table of its own: [{name}.NAME]")
        return {}

    def table(
        self, model: type[M], table: Mapping[str, Any], place: str, also: Collection[str] = ()
    ) -> M | None:
        misplaced = (table.keys() & TopKeys.model_fields.keys()) - model.model_fields.keys()
        for key in sorted(misplaced):
            self.mistakes.append(f"{place}.{key}: move this key up, above the first [table]")
        rest = {key: value for key, value in table.items() if key not in misplaced}
        known = [*model.model_fields, *also]
        return self._checked(
            lambda: model.model_validate(rest, context=self._context), place, known
        )

    def destination(
        self, name: str, table: dict[str, Any], sources: Collection[str], style: Style
    ) -> Destination | None:
        place, common = f"destinations.{name}", DestinationKeys.model_fields
        keys = self.table(DestinationKeys, {k: v for k, v in table.items() if k in common}, place)
        source = self._source(place, table.get("source"), sources)
        adapter_name = str(table.get("adapter", "")).strip().lower()
        if not (adapter := "adapter" in table and self._adapter(place, adapter_name)):
            return None
        own = {key: value for key, value in table.items() if key not in common}
        settings = self.table(adapter.Settings, own, place, common)
        if keys is None or settings is None:
            return None
        words = WORDS[keys.language] if keys.language else style.words
        style = Style(words, keys.timezone or style.zone)
        return Destination(
            name,
            source,
            adapter_name,
            adapter,
            settings,
            style,
            Selection(keys.match, keys.hours, style.zone),
            keys.thread,
            keys.attach_transcript,
            keys.requests_per_minute,
        )

    def _source(self, place: str, given: object, sources: Collection[str]) -> str:
        if given is None:
            if len(sources) > 1:
                self.mistakes.append(f"{place}.source: say which: {', '.join(sources)}")
            return next(iter(sources), LINK_SOURCE)
        if (name := str(given).strip()) not in sources:
            self.mistakes.append(f"{place}.source: no such source; {suggestion(name, sources)}")
        return name

    def _adapter(self, place: str, name: str) -> type[Adapter] | None:
        installed = installed_adapters()
        if name not in installed:
            self.mistakes.append(f"{place}.adapter: no such adapter; {suggestion(name, installed)}")
            return None
        try:
            adapter: type[Adapter] = installed[name].load()
        except Exception as error:
            self.mistakes.append(f"{place}.adapter: install it again ({unexpected(error)})")
            return None
        return adapter

    def _secret(self, given: object) -> Secret:
        return TypeAdapter(Secret).validate_python(given, context=self._context)

    def _checked(self, validate: Callable[[], T], place: str, known: Collection[str]) -> T | None:
        try:
            return validate()
        except ValidationError as error:
            self.mistakes += invalid_keys(error, place, known)
            return None


def local_zone() -> tzinfo:
    try:
        return tzlocal.get_localzone()
    except (LookupError, ValueError):
        # TZ=JST-9 gives an offset and names no zone.
        return datetime.now().astimezone().tzinfo or UTC


def is_exposed(url: object) -> bool:
    """Whether it is plain http:// or ws:// to another machine."""
    if not (isinstance(url, str) and url.startswith(("http://", "ws://"))):
        return False
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host != "localhost"


def _warnings(config: Config) -> Iterator[str]:
    for place, value in config.values():
        if is_exposed(value):
            yield f"{place}: this is not encrypted, so others can read secrets and speech"
    used = {destination.source for destination in config.destinations.values()}
    for name, source in config.sources.items():
        if source.webhook_secret and not config.top.listen:
            yield f"sources.{name}.webhook_secret: webhooks arrive only when `listen` is set"
        if name not in used:
            yield f"sources.{name}: no destination takes from it"
