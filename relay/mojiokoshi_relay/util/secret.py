"""A secret setting: given in place, in an environment variable or in a file."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo
from pydantic_core import CoreSchema, core_schema

from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.postgres_address import is_postgres_address
from mojiokoshi_relay.util.system_words import system_words
from mojiokoshi_relay.util.translation import Text

_QUOTES = ('""', "''", "“”", "‘’")
_PASTED_SECRET = re.compile(
    r"""
      (?<![A-Za-z0-9_]) (mjk_live_ | whsec_ | xox[a-z]-\d | xoxe[-.] | xapp-\d | eyJ[\w-]{8})
    | :// | webhooks/\d+/
    # Matrix's prefixes are short enough to begin a file's name, which has an extension.
    | (?<![A-Za-z0-9_/\\.-]) (sy[tr] | m[ca][tr] | mpt) _ (?![\w-]*[./\\]\w)
    | (sy[tr] | m[ca][tr] | mpt) _ \w* [A-Za-z0-9]{20}
    # Some homeservers' tokens have no prefix.
    | ^ (?=.*[a-z]) (?=.*[A-Z]) (?=.*\d) [A-Za-z0-9_-]{32,} $
    """,
    re.VERBOSE,
)


def unquoted(text: str) -> str:
    """Trims the text, and removes the quotes that Docker's env files and Windows' `set` keep."""
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] + text[-1] in _QUOTES else text


@dataclass(frozen=True)
class Secret:
    """A secret setting. It is read at each `reveal`, so a mended file needs no restart."""

    _value: str = field(default="", repr=False)
    _env: str | None = None
    _file: Path | None = None

    def reveal(self) -> str:
        """Gives the value, trimmed and unquoted. Raises `NeedsOperator` if it is unusable."""
        if self._file is not None:
            value, place = _read(self._file), Text("the file {file}", file=self._file)
        elif self._env is not None:
            value, place = (
                os.environ.get(self._env, ""),
                Text("the environment variable {name}", name=self._env),
            )
        else:
            value, place = self._value, Text("the config")
        given, value = value.strip(), unquoted(value)
        if not value:
            raise (problems.EMPTY_SECRET_FILE if self._file else problems.NO_SECRET).adapter_error(
                place=place
            )
        # Such an address may end in a quoted password, and name a database in Japanese.
        if is_postgres_address(value) and value.isprintable():
            return value
        if value == given and {value[0], value[-1]} & set("".join(_QUOTES)):
            raise problems.STRAY_QUOTE.adapter_error(place=place)
        # Secrets go into HTTP headers, whose libraries quote a bad value in their errors.
        if not (value.isascii() and value.isprintable()):
            raise problems.ODD_SECRET.adapter_error(place=place)
        return value

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(_from_config)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"type": "string", "format": "password"}


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise problems.SECRET_UNREADABLE.adapter_error(file=file, why=system_words(error)) from None
    except UnicodeDecodeError:
        raise problems.SECRET_NOT_UTF8.adapter_error(file=file) from None


def _is_pasted(name: str) -> bool:
    # No name is longer, and a search of megabytes would be slow.
    return len(name) > 4096 or _PASTED_SECRET.search(unquoted(name)) is not None


def _from_config(given: object, info: ValidationInfo) -> Secret:
    match given:
        case Secret():
            return given
        case str() if given.strip():
            return Secret(given)
        case {"env": str(name), **rest} if not rest:
            # The name is shown in errors, so a secret pasted here by mistake must not pass.
            name = name.strip()
            if not name.isidentifier() or (_is_pasted(name) and name not in os.environ):
                raise ValueError(
                    Text("env takes the name of an environment variable, not the secret")
                )
            return Secret(_env=name)
        case {"file": str(path), **rest} if not rest:
            folder = (info.context or {}).get("folder", Path())
            if _is_pasted(path) and not os.path.exists(folder / os.path.expanduser(path.strip())):
                raise ValueError(Text("file takes the name of a file that holds the secret"))
            if re.search(r"[\x00-\x1f]", path):
                raise ValueError(
                    Text("write a Windows path in single quotes, or with / in place of \\")
                )
            return Secret(_file=folder / os.path.expanduser(path.strip()))
        case {"env": _} | {"file": _} if isinstance(given, dict) and given.keys() - {"env", "file"}:
            raise ValueError(Text("a secret takes only env or file; move the other keys above it"))
    raise ValueError(
        Text('write the secret in quotes, or as {{ env = "NAME" }} or {{ file = "path" }}')
    )
