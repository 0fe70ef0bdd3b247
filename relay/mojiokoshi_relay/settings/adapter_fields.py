"""An adapter's `Settings` as the fields of a form, read from their JSON schema."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ImportString, SecretStr
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from mojiokoshi_relay.adapter import Adapter
from mojiokoshi_relay.model import Json
from mojiokoshi_relay.util.secret import Secret

Kind = Literal["secret", "private", "text", "number", "choice", "lines", "path", "other"]

# Another package's adapter may give a path or a token the type `str`, and the page must neither
# name a file nor show a secret. So a name can make a field stricter than its schema, never laxer.
_NAMES_A_FILE = re.compile(
    r"(path|file|filename|folder|directory)s?(_|$)"
    r"|(^|_)(dir|env|environ|envvar|var|variable|cmd|command|program|script|store|db|database"
    r"|cert|certificate|ca|pem|socket)s?(_|$)"
)
_NAMES_A_SECRET = re.compile(r"token|secret|pass|pwd|key|credential|auth|hook|cookie|dsn")


class Field(NamedTuple):
    key: str
    label: str
    hint: str
    kind: Kind
    """The kind of input. A "private" field is secret, but must be plain text in the config."""
    required: bool
    default: str
    choices: dict[str, object]
    may_be_address: bool
    """Whether the field may be an address, whose change could send the saved secrets elsewhere."""

    @property
    def is_in_file_only(self) -> bool:
        """Whether the field names something on this computer, or has a shape that no form has."""
        return self.kind in ("path", "other")


class _AnySchema(GenerateJsonSchema):
    """Gives an empty schema for a type that JSON cannot describe, which no form can take either."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        """Stays silent, since a default that JSON cannot hold is simply left out."""


def fields_of(adapter: type[Adapter]) -> list[Field]:
    try:
        whole = adapter.Settings.model_json_schema(by_alias=False, schema_generator=_AnySchema)
    except Exception:
        # One adapter's broken schema must not stop the set-up of the others.
        whole = {}
    definitions = whole.get("$defs", {})
    properties = next(_alternatives(whole, definitions)).get("properties", {})
    return [
        _field(name, info, properties.get(name, {}), definitions)
        for name, info in adapter.Settings.model_fields.items()
    ]


def in_words(key: str) -> str:
    """Gives the label of a setting that has no title."""
    return key.replace("_", " ").capitalize()


def spelled(value: object) -> str:
    """Gives a value as a form shows it."""
    if isinstance(value, list | tuple):
        return "\n".join(map(spelled, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _field(name: str, info: FieldInfo, schema: Json, definitions: Json) -> Field:
    key = info.validation_alias if isinstance(info.validation_alias, str) else name
    types = [each for each in _alternatives(schema, definitions) if each.get("type") != "null"]
    choices = {spelled(value): value for each in types for value in _choices(each)}
    kind = _kind(name.lower(), types, info)
    default = "" if kind in ("secret", "private") else spelled(schema.get("default"))
    # The label and the hint come from `info`, since the schema's copies cannot be translated.
    label, hint = info.title or in_words(key), info.description or ""
    may_be_address = schema.get("is_address", True)
    return Field(key, label, hint, kind, info.is_required(), default, choices, may_be_address)


def _kind(name: str, types: list[Json], info: FieldInfo) -> Kind:
    # An adapter may rewrite its schema, so the annotation too can make a field stricter.
    if _mentions(info.annotation, Secret):
        is_nested = any(each.get("type") in ("array", "object") for each in types)
        return "other" if is_nested else "secret"
    if _mentions(info.annotation, PurePath, ImportString):
        return "path"
    if types and all(map(_choices, types)):
        return "choice"
    if types and all(each.get("type") in ("integer", "number") for each in types):
        return "number"
    if _NAMES_A_FILE.search(name):
        return "path"
    is_private = _mentions(info.annotation, SecretStr) or _NAMES_A_SECRET.search(name)
    if info.annotation is str or any(each.get("type") == "string" for each in types):
        return "private" if is_private or not info.repr else "text"
    is_list = any(each.get("items") == {"type": "string"} for each in types)
    return "lines" if is_list and info.repr and not is_private else "other"


def _mentions(annotation: Any, *kinds: Any) -> bool:
    outer = get_origin(annotation) or annotation
    is_one = isinstance(outer, type) and issubclass(outer, kinds)
    return is_one or any(_mentions(each, *kinds) for each in get_args(annotation))


def _alternatives(schema: Json, definitions: Json) -> Iterator[Json]:
    if "$ref" in schema:
        yield definitions.get(schema["$ref"].rpartition("/")[2], {})
    elif "anyOf" in schema:
        for each in schema["anyOf"]:
            yield from _alternatives(each, definitions)
    else:
        yield schema


def _choices(schema: Json) -> list[object]:
    if schema.get("type") == "boolean":
        return [True, False]
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))
