"""Keys in the wrong table. TOML puts a line under the last [heading] above it, whatever that is."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel

from mojiokoshi_relay.config.errors import at
from mojiokoshi_relay.config.keys import DestinationKeys, SourceKeys, TopKeys
from mojiokoshi_relay.config.statements import Heading
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.translation import Text

_TOP, _SOURCE, _DESTINATION = (each.model_fields for each in (TopKeys, SourceKeys, DestinationKeys))
# The keys in these tables are the user's own: session fields, speakers and words.
_FREE_TABLES = {
    "match": Text("a session's field"),
    "speaker_names": Text("a speaker"),
    "glossary": Text("a word"),
}
_EVERYDAY_WORDS = ("language", "timezone", "source")


class MisplacedKey(NamedTuple):
    """The report of a key that seems to be in the wrong table."""

    text: str
    certain: bool
    """Whether the key is surely misplaced. If not, it may be meant, and is left where it is."""


def elsewhere(key: str) -> str | None:
    """Says where to move a key, or gives None if it is not one of the relay's own."""
    if key in _TOP:
        return Text("move this key up, above the first [table]")
    if key in _SOURCE:
        return Text("move this key under [sources.NAME]")
    if key in _DESTINATION:
        return Text("move this key under [destinations.NAME]")
    return None


def remove_misplaced_keys(
    owner: Heading,
    table: dict[str, Any],
    models: Collection[type[BaseModel]],
    headings: Iterable[Heading],
) -> Iterator[MisplacedKey]:
    """Reports misplaced keys under `table`'s sub-headings, and removes the certain ones from it."""
    fields = {key: field for model in models for key, field in model.model_fields.items()}
    secrets = {k for k, f in fields.items() if Secret in (f.annotation, *get_args(f.annotation))}
    for heading in headings:
        steps = heading[len(owner) :]
        inner = _table_at(table, steps) if steps and steps[0] in fields else {}
        for key, value in list(inner.items()):
            home = _move_up(owner, heading) if key in fields else elsewhere(key)
            if home is None or (*heading, key) in headings:
                continue
            text = at(".".join((*heading, key)), home)
            ours = elsewhere(key) is not None and key not in _EVERYDAY_WORDS
            if key == "thread":
                ours = isinstance(value, bool)
            needed = key in fields and key not in table and fields[key].is_required()
            if steps[0] in secrets:
                certain = key not in ("env", "file")
            elif meaning := _FREE_TABLES.get(steps[0]):
                certain = ours or needed or key in secrets
                text = Text(
                    "{mistake}; if it is {meaning}, write {key} = {{ … }} with no heading",
                    mistake=text,
                    meaning=meaning,
                    key=steps[0],
                )
                if not (certain or key in table or isinstance(value, list)):
                    yield MisplacedKey(text, False)
            else:
                # An adapter's own sub-table may use any word.
                certain = False
                if ours:
                    yield MisplacedKey(text, False)
            if certain:
                del inner[key]
                yield MisplacedKey(text, True)


def _table_at(table: Any, steps: Heading) -> dict[str, Any]:
    for step in steps:
        table = table.get(step) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _move_up(owner: Heading, heading: Heading) -> str:
    if not owner:
        return Text("move this key up, above the first [table]")
    return Text(
        "move this key up: it belongs under {table}, above {heading}",
        table=written(owner),
        heading=written(heading),
    )


def written(heading: Heading) -> str:
    return f"[{'.'.join(map(written_key, heading))}]"


def written_key(key: str) -> str:
    # tomlkit is slow to import, and most commands write no key.
    import tomlkit

    return tomlkit.key(key).as_string()
