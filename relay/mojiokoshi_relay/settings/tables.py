"""Finding a source's or a destination's table in a config, as TOML gave it."""

from collections.abc import Callable, Mapping
from typing import Any

from mojiokoshi_relay.config.edit import Document
from mojiokoshi_relay.settings import problems

Table = dict[str, Any]


def source_table(document: Document, name: str) -> Table:
    """Gives a source's table, and makes one if the config has no source.

    An only source matches any name, since every meeting belongs to it.
    """
    sources: dict[str, Table] = document.setdefault("sources", {})
    if not sources:
        sources[FIRST_SOURCE] = {}
    if len(sources) == 1:
        return next(iter(sources.values()))
    if name not in sources:
        raise problems.NO_SOURCE.mistake(name=name)
    return sources[name]


def destination_table(document: Document, name: str) -> Table:
    tables: dict[str, Table] = document["destinations"]
    if name not in tables:
        raise problems.NO_DESTINATION.mistake(name=name)
    return tables[name]


def listed_values(given: object) -> list[Any]:
    """Gives a key's value as a list, since a key that takes a list also takes a single value."""
    return [] if given is None else list(given) if isinstance(given, list) else [given]


def put(table: Table, key: str, value: object) -> None:
    """Sets a key, or removes it for an empty value. An equivalent value stays as it is written."""
    if value is None or value in ("", [], {}):
        table.pop(key, None)
    elif not isinstance(value, list) or value != list(map(str, listed_values(table.get(key)))):
        table[key] = value


def merge_entries(table: Table, entries: Mapping[str, str], same: Callable[[str], str]) -> None:
    """Merges `entries` into `table`. An existing entry keeps its spelling and its place."""
    spellings = {same(key): key for key in table}
    for key, value in entries.items():
        table[spellings.setdefault(same(key), key)] = value


def remove_entry(source: Table, key: str, entry: str, same: Callable[[str], str]) -> None:
    gone = same(entry)
    put(source, key, {k: v for k, v in source.get(key, {}).items() if same(k) != gone})


FIRST_SOURCE = "team"
