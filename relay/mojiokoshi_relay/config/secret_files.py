"""Puts the secrets of a config that is being saved in private files beside it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, time
from itertools import count
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.disk import is_lack_of_room, nearest_folder
from mojiokoshi_relay.util.errors import Problem
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.system_words import system_words

_SECRETS_READ_ONLY = Problem(
    "the folder {folder} is read-only, so no key or token can be saved",
    "ask whoever looks after the relay to make it writable; in a container, to mount it so",
)


@contextmanager
def all_or_nothing(file: Path, failure: Problem) -> Iterator[list[Path]]:
    """Gives a list for the files that are made, and removes those if anything fails."""
    made: list[Path] = []
    try:
        yield made
        made.clear()
    except OSError as error:
        if is_lack_of_room(error):
            raise problems.NO_ROOM.error(subject=file, why=system_words(error)) from None
        raise failure.error(file=file, why=system_words(error)) from None
    finally:
        for each in reversed(made):
            with suppress(OSError):
                each.rmdir() if each.is_dir() else each.unlink()


def without_secrets(
    table: Mapping[str, Any], folder: Path, made: list[Path], name: str = ""
) -> dict[str, Any]:
    """Gives the table as TOML can hold it: a `Secret` goes to a new file, and None is left out."""
    public: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Secret):
            public[key] = {"file": _kept(value, secret_stem(name, key), folder, made)}
        elif isinstance(value, Mapping):
            public[key] = without_secrets(value, folder, made, key)
        elif isinstance(value, list | tuple):
            items = {f"{key}{n}": each for n, each in enumerate(value, 1)}
            public[key] = list(without_secrets(items, folder, made, name).values())
        elif value is not None:
            is_toml = isinstance(value, date | time) or type(value) in (str, int, float, bool)
            public[key] = value if is_toml else to_jsonable_python(value)
    return public


def secret_stem(table: str, key: str) -> str:
    """Gives a safe start for the name of a secret's file. A table's name may hold any character."""
    return "secrets/" + re.sub(r"[^\w-]", "_", f"{table[:40]}-{key[:40]}")


def _kept(secret: Secret, stem: str, folder: Path, made: list[Path]) -> str:
    if os.path.isdir(nearest := nearest_folder(folder / stem)) and not os.access(nearest, os.W_OK):
        raise _SECRETS_READ_ONLY.error(folder=nearest)
    if not (folder / "secrets").is_dir():
        (folder / "secrets").mkdir(mode=0o700)
        made.append(folder / "secrets")
    # Another config in this folder may have a secret of the same name.
    paths = (f"{stem}{f'-{n}' if n > 1 else ''}.txt" for n in count(1))
    path = next(path for path in paths if not (folder / path).exists())
    (folder / path).touch(mode=0o600, exist_ok=False)
    made.append(folder / path)
    write_through(folder / path, secret.reveal().encode())
    return path


def write_through(file: Path, data: bytes) -> None:
    """Writes and syncs a file, so that it is on the disk before anything refers to it."""
    with file.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
