"""Writes a new config, with its secrets in private files beside it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w
from pydantic_core import to_jsonable_python

from mojiokoshi_relay.config.misplaced import written, written_key
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.disk import is_lack_of_room
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.system_words import system_words

_HEAD = "# Every key is explained in config.example.toml. Save this file as UTF-8.\n"


def save(document: Mapping[str, Any], file: Path) -> None:
    """All or nothing: half a config would stop the next `init`."""
    made: list[Path] = []
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        text = "\n".join(_lines(_without_secrets(document, "", file.parent, made)))
        file.touch(exist_ok=False)
        made.append(file)
        file.write_text(f"{_HEAD}{text}\n", encoding="utf-8")
        made.clear()
    except OSError as error:
        if is_lack_of_room(error):
            raise problems.NO_ROOM.error(subject=file, why=system_words(error)) from None
        raise problems.CONFIG_NOT_SAVED.error(file=file, why=system_words(error)) from None
    finally:
        for each in made:
            with suppress(OSError):
                each.unlink()


def _lines(document: Mapping[str, Any]) -> Iterator[str]:
    """Sub-tables are inline, so that a line added at the end belongs to the last destination."""
    sections = ("sources", "destinations")
    yield from _pairs({key: value for key, value in document.items() if key not in sections})
    for section in sections:
        for name, table in document.get(section, {}).items():
            yield f"\n{written((section, name))}"
            yield from _pairs(table)


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{written_key(k)} = {_inline(v)}" for k, v in table.items() if v is not None]


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": to_jsonable_python(value)}).removeprefix("v = ").rstrip("\n")


def _without_secrets(
    table: Mapping[str, Any], name: str, folder: Path, made: list[Path]
) -> dict[str, Any]:
    public = dict(table)
    for key, value in table.items():
        if isinstance(value, Secret):
            public[key] = {"file": _kept(value, f"{name}-{key}", folder, made)}
        elif isinstance(value, Mapping):
            public[key] = _without_secrets(value, key, folder, made)
        elif isinstance(value, list | tuple):
            items = {f"{key}{n}": each for n, each in enumerate(value, 1)}
            public[key] = list(_without_secrets(items, name, folder, made).values())
    return public


def _kept(secret: Secret, name: str, folder: Path, made: list[Path]) -> str:
    (folder / "secrets").mkdir(mode=0o700, exist_ok=True)
    # Another config in this folder may have a secret of the same name.
    paths = (f"secrets/{name}{f'-{n}' if n > 1 else ''}.txt" for n in count(1))
    path = next(path for path in paths if not (folder / path).exists())
    (folder / path).touch(mode=0o600, exist_ok=False)
    made.append(folder / path)
    (folder / path).write_text(secret.reveal(), encoding="utf-8")
    return path
