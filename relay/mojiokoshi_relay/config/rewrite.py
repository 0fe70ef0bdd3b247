"""Makes a config's text hold other values, and leaves every line alone that can stay.

tomlkit writes the values, but does not choose their places: it would part a comment from the
heading below it, and takes minutes to add a glossary's worth of keys.
"""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array, Item, Table

from mojiokoshi_relay.config.misplaced import written, written_key
from mojiokoshi_relay.config.statements import Keys, Statement, statements

_SECTIONS = ("sources", "destinations")
_MOST_ON_ONE_LINE = 8


def rewritten(text: str, wanted: Mapping[str, Any]) -> str:
    """Gives the text, changed to hold the `wanted` values.

    A comment on a line of its own always stays. New lines end as the first line does.
    """
    newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    text += newline if text and not text.endswith("\n") else ""
    old = tomllib.loads(text)
    kept = [new for each in statements(text) for new in _updated(each, old, wanted, newline)]
    additions = _Additions(kept)
    additions.add((), wanted)
    pieces = []
    for at, statement in enumerate([*kept, Statement("blank", (), (), "")]):
        pieces += [line + newline for line in additions.before(at)]
        pieces.append(statement.text)
    return "".join(pieces)


def _updated(
    statement: Statement, old: Mapping[str, Any], wanted: Mapping[str, Any], newline: str
) -> Iterator[Statement]:
    """Gives the statement as it is to be written now, or nothing if its key has gone."""
    was, value = _at(old, statement.path), _at(wanted, statement.path)
    if not statement.path:
        yield statement
    elif array := _array_of_tables(old, statement.table):
        # Only an adapter's own setting is written so. It stays whole, or is written anew.
        if _at(old, array) == _at(wanted, array):
            yield statement._replace(path=array)
    elif statement.kind == "heading":
        if isinstance(value, Mapping):
            yield statement
    elif value == was:
        yield statement
    elif _is_long(value) and not _is_long(was):
        if comment := statement.end.strip():
            yield Statement("comment", statement.table, (), comment + newline)
    elif value is not None:
        # A long table would take tomlkit seconds to read.
        former = None if _is_long(was) else tomlkit.value(statement.value.replace("\r\n", "\n"))
        yield statement._replace(value=_inline(value, former).replace("\n", newline))


class _Additions:
    """The lines for the keys that no statement holds, by the statement that they go before."""

    def __init__(self, kept: list[Statement]) -> None:
        self._kept = kept
        self._pairs: dict[int, list[str]] = defaultdict(list)
        self._tables: dict[int, list[str]] = defaultdict(list)
        self._values = {each.path for each in kept if each.kind == "pair"}
        self._known = {each.path[: n + 1] for each in kept for n in range(len(each.path))}

    def before(self, at: int) -> list[str]:
        lines = [*self._pairs.get(at, ()), *self._tables.get(at, ())]
        if at in self._tables and at < len(self._kept):
            # A blank line above is reused for the new table, and the next table gets a new one.
            follows_blank = at not in self._pairs and (not at or self._kept[at - 1].kind == "blank")
            return [*lines[follows_blank:], ""]
        return lines

    def add(self, path: Keys, table: Mapping[str, Any]) -> None:
        new = {}
        for key, value in table.items():
            inner = (*path, key)
            if inner in self._values:
                continue
            if inner in self._known or (not path and key in _SECTIONS):
                if isinstance(value, Mapping):
                    self.add(inner, value)
            elif len(inner) == 2 and inner[0] in _SECTIONS:
                self._tables[self._end_of(inner[0])] += ["", written(inner), *_lines((), value)]
            else:
                new[key] = value
        if new:
            self._add_pairs(path, new)

    def _add_pairs(self, path: Keys, new: Mapping[str, Any]) -> None:
        inside = [
            (at, each)
            for at, each in enumerate(self._kept)
            if each.path and each.path[: len(path)] == path
        ]
        # The table's keys may stand under its own heading, or as dotted keys under an outer one.
        if own := [(at, each) for at, each in inside if len(each.table) <= len(path)]:
            at, last = own[-1]
            self._pairs[at + 1] += _lines(path[len(last.table) :], new)
            return
        at = self._above(inside[0][0]) if inside else len(self._kept)
        if path:
            self._tables[at] += ["", written(path), *_lines((), new)]
        else:
            self._pairs[at] += [*_lines((), new), *[""] * bool(inside)]

    def _end_of(self, section: str) -> int:
        """Finds where a new table goes. Sources go first, so the file ends with a destination."""
        headings = [(at, e.path[0]) for at, e in enumerate(self._kept) if e.kind == "heading"]
        last = max((at for at, name in headings if name == section), default=-1)
        later = [at for at, name in headings if at > last and name == "destinations"]
        return self._above(later[0]) if later else len(self._kept)

    def _above(self, heading: int) -> int:
        """Gives the index above a heading and the comments right over it, which belong to it."""
        while heading and self._kept[heading - 1].kind == "comment":
            heading -= 1
        return heading


def _lines(prefix: Keys, table: Mapping[str, Any]) -> Iterator[str]:
    """Gives a table's lines. No sub-table gets a heading, which would capture lines added below."""
    for key, value in table.items():
        if _is_long(value):
            yield from _lines((*prefix, key), value)
        else:
            yield f"{'.'.join(map(written_key, (*prefix, key)))} = {_inline(value)}"


def _inline(value: Any, former: object = None) -> str:
    """Writes a value as inline TOML. Parts that `former` had keep their spelling and comments."""
    # Dotted keys within braces come as a `Table`, which has no spelling of its own.
    if isinstance(former, Item) and not isinstance(former, Table) and former.unwrap() == value:
        return former.as_string()
    if isinstance(value, Mapping):
        had = former if isinstance(former, Mapping) else {}
        pairs = [f"{written_key(k)} = {_inline(v, had.get(k))}" for k, v in value.items()]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if not isinstance(value, list):
        return str(tomlkit.item(value).as_string())
    if not (isinstance(former, Array) and "\n" in former.as_string()):
        return f"[{', '.join(map(_inline, value))}]"
    for at in reversed(range(len(former))):
        if former[at] not in value:
            del former[at]
    for at, each in enumerate(value):
        if at == len(former) or former[at] != each:
            former.insert(at, tomlkit.value(_inline(each)))
    del former[len(value) :]
    return former.as_string()


def _is_long(value: object) -> bool:
    return isinstance(value, Mapping) and len(value) > _MOST_ON_ONE_LINE


def _at(document: Any, path: Keys) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, Mapping) else None
    return document


def _array_of_tables(document: Mapping[str, Any], heading: Keys) -> Keys | None:
    starts = (heading[: n + 1] for n in range(len(heading)))
    return next((start for start in starts if isinstance(_at(document, start), list)), None)
