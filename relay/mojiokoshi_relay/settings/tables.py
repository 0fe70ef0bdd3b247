"""Finding a source's or a destination's table in a config, as TOML gave it."""

from collections.abc import Callable, Mapping
from typing import Any

from mojiokoshi_relay.config.edit import Document
from mojiokoshi_relay.settings import problems

Table = dict[str, Any]


def source_table(document: Document, name: str) -> Table:
    """An only source answers to any name, since every meeting is its. It is made if need be."""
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
    """A key that takes a list takes one value too."""
    return [] if given is None else list(given) if isinstance(given, list) else [given]


def put(table: Table, key: str, value: object) -> None:
    """An empty value takes the key out. One that means the same leaves it as it is written."""
    if value is None or value in ("", [], {}):
        table.pop(key, None)
    elif not isinstance(value, list) or value != list(map(str, listed_values(table.get(key)))):
        table[key] = value


def merge_entries(table: Table, entries: Mapping[str, str], same: Callable[[str], str]) -> None:
    """An entry keeps the spelling and the place that it has."""
    spellings = {same(key): key for key in table}
    for key, value in entries.items():
        table[spellings.setdefault(same(key), key)] = value


def remove_entry(source: Table, key: str, entry: str, same: Callable[[str], str]) -> None:
    gone = same(entry)
    put(source, key, {k: v for k, v in source.get(key, {}).items() if same(k) != gone})


FIRST_SOURCE = "team"
