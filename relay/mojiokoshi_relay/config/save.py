"""Writes a new config, with its secrets in private files beside it."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w

from mojiokoshi_relay.problems import NeedsOperator
from mojiokoshi_relay.secret import Secret

_HEAD = "# Every key is explained in config.example.toml. Save this file as UTF-8.\n"


def save(document: Mapping[str, Any], file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        text = tomli_w.dumps(_without_secrets(document, "", file.parent))
        file.write_text(_HEAD + text, encoding="utf-8")
    except OSError as error:
        raise NeedsOperator(
            f"cannot write {file} or its secrets ({error.strerror})",
            "run `moji-relay init` in a folder that you can write to",
        ) from None


def _without_secrets(table: Mapping[str, Any], name: str, folder: Path) -> dict[str, Any]:
    written = dict(table)
    for key, value in table.items():
        if isinstance(value, Secret):
            written[key] = {"file": _kept(value, f"{name}-{key}", folder)}
        elif isinstance(value, Mapping):
            written[key] = _without_secrets(value, key, folder)
    return written


def _kept(secret: Secret, name: str, folder: Path) -> str:
    (folder / "secrets").mkdir(mode=0o700, exist_ok=True)
    # Another config in this folder may have a secret of the same name.
    paths = (f"secrets/{name}{f'-{n}' if n > 1 else ''}.txt" for n in count(1))
    path = next(path for path in paths if not (folder / path).exists())
    (folder / path).touch(mode=0o600, exist_ok=False)
    (folder / path).write_text(secret.reveal(), encoding="utf-8")
    return path
