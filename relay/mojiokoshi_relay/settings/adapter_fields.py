"""An adapter's `Settings` as the fields of a form."""

import re
from collections.abc import Iterator
from enum import Enum
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import AnyUrl, SecretStr
from pydantic.fields import FieldInfo

from mojiokoshi_relay.adapter import Adapter
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.translation import Text

Kind = Literal["secret", "private", "text", "number", "choice", "lines", "path", "other"]

# A stranger's adapter may give a path or a token the type `str`, so its name counts too.
_NAMES_A_FILE = re.compile(
    r"(path|file|filename|folder|directory)s?(_|$)"
    r"|(^|_)(dir|env|environ|envvar|var|variable|cmd|command|program|script|store|db|database"
    r"|cert|certificate|ca|pem|socket)s?(_|$)"
)
_NAMES_A_SECRET = re.compile(r"token|secret|pass|pwd|key|credential|auth|hook|cookie|dsn")

# Our own adapters' settings: the label, and whether it is known to be no address.
_OURS = {
    ("slack", "bot_token"): (Text("Bot User OAuth Token (starts with xoxb-)"), True),
    ("slack", "app_token"): (Text("App-Level Token for /minutes (starts with xapp-)"), True),
    ("slack", "channel"): (Text("Channel (its name, id or link)"), True),
    ("slack", "api_url"): (Text("Address of Slack's API (only for a gateway)"), False),
    ("discord", "webhook_url"): (Text("Webhook URL"), False),
    ("discord", "thread_id"): (Text("Thread to post in (its link or id)"), True),
    ("matrix", "homeserver"): (Text("Homeserver (such as matrix.example.org)"), False),
    ("matrix", "access_token"): (Text("Access token"), True),
    ("matrix", "room"): (Text("Room (its address, id or link)"), True),
}


class Field(NamedTuple):
    key: str
    label: str
    hint: str
    kind: Kind
    """A "private" one is secret, but its adapter takes it only as plain text in the config."""
    required: bool
    default: str
    choices: dict[str, object]
    may_be_address: bool

    @property
    def is_in_file_only(self) -> bool:
        """It names something on this computer, or has a shape that no form has."""
        return self.kind in ("path", "other")


def fields_of(name: str, adapter: type[Adapter]) -> list[Field]:
    return [_field(name, *each) for each in adapter.Settings.model_fields.items()]


def in_words(key: str) -> str:
    """The label of a setting that has no title."""
    return key.replace("_", " ").capitalize()


def spelled(value: object) -> str:
    """As a form shows it."""
    if isinstance(value, list | tuple):
        return "\n".join(map(spelled, value))
    value = value.value if isinstance(value, Enum) else value
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _field(adapter: str, name: str, info: FieldInfo) -> Field:
    key = info.validation_alias if isinstance(info.validation_alias, str) else name
    types = [each for each in _alternatives(info.annotation) if each is not NoneType]
    choices = {spelled(value): value for each in types for value in _choices(each)}
    kind = "choice" if all(map(_choices, types)) else _kind(name.lower(), types, info)
    label, is_no_address = _OURS.get((adapter, key), (info.title or in_words(key), False))
    has_default = not (info.is_required() or info.default_factory or kind in ("secret", "private"))
    default = spelled(info.default) if has_default else ""
    hint = info.description or ""
    return Field(key, label, hint, kind, info.is_required(), default, choices, not is_no_address)


def _kind(name: str, types: list[Any], info: FieldInfo) -> Kind:
    if Secret in types:
        return "secret"
    if all(each in (int, float) for each in types):
        return "number"
    if _NAMES_A_FILE.search(name) or any(map(_holds_a_path, types)):
        return "path"
    is_private = SecretStr in types or not info.repr or _NAMES_A_SECRET.search(name)
    if any(_is_a(each, str, SecretStr, AnyUrl) for each in types):
        return "private" if is_private else "text"
    if not is_private and any(each in (list[str], tuple[str, ...]) for each in types):
        return "lines"
    return "other"


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for each in get_args(annotation):
            yield from _alternatives(each)
    else:
        yield annotation


def _choices(annotation: Any) -> list[object]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if _is_a(annotation, Enum):
        return [each.value for each in annotation]
    return [True, False] if annotation is bool else []


def _holds_a_path(annotation: Any) -> bool:
    return _is_a(annotation, PurePath) or any(map(_holds_a_path, get_args(annotation)))


def _is_a(annotation: Any, *kinds: type) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, kinds)
