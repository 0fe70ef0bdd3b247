"""The settings, in the spellings that people paste."""

import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AfterValidator, Field

from mojiokoshi_adapters.http import is_loopback
from mojiokoshi_relay.adapter import AdapterSettings, Secret, Text

# matrix.to links, and the address bar of Element and its forks.
_WEB_LINK = re.compile(r"(?:https?://)?[^/#\s]+/[^#\s]*#/(?:room/)?([^/?]+)[^?]*(?:\?(.*))?")
_MATRIX_URI = re.compile(r"matrix:(r|roomid)/([^/?]+)[^?]*(?:\?(.*))?")
# Ids of newer rooms have no server part.
_ROOM = re.compile(r"#[^:\s]+:[^\s/]+|![^:\s]+(?::[^\s/]+)?")
_FULL_WIDTH = str.maketrans("＃！：", "#!:")


@dataclass(frozen=True, slots=True)
class RoomAddress:
    name: str
    """The room's alias or id."""
    via: tuple[str, ...] = ()
    """Servers that are in the room, through which ours can join it."""


def parse_room(pasted: str) -> RoomAddress:
    name, query = pasted.strip(), ""
    if link := _WEB_LINK.fullmatch(name):
        name, query = unquote(link[1]), link[2]
    elif uri := _MATRIX_URI.fullmatch(name):
        name, query = ("#" if uri[1] == "r" else "!") + unquote(uri[2]), uri[3]
    elif not _ROOM.fullmatch(name):
        name = name.translate(_FULL_WIDTH)
    if not _ROOM.fullmatch(name):
        raise ValueError(
            Text(
                "give the room's address (#minutes:example.org), its id (!…) or its matrix.to link"
            )
        )
    return RoomAddress(name, tuple(parse_qs(query or "").get("via", ())))


def parse_homeserver(pasted: str) -> str:
    """Gives the base URL in a pasted address, without a trailing slash."""
    text = pasted.strip()
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        host = url.hostname or ""
        valid = url.port != 0 and re.fullmatch(r"[\w.:-]+", host) and host.encode("idna")
    except ValueError:
        valid = False
    if not valid or url.scheme not in ("", "http", "https") or "@" in url.netloc or url.query:
        raise ValueError(Text("give the homeserver's address, such as https://matrix.example.org"))
    scheme = url.scheme or ("http" if is_loopback(host) else "https")
    return f"{scheme}://{url.netloc.lower()}{url.path.partition('/_matrix')[0].rstrip('/')}"


def _checked_room(pasted: str) -> str:
    parse_room(pasted)
    return pasted


class MatrixSettings(AdapterSettings):
    homeserver: Annotated[str, AfterValidator(parse_homeserver)] = Field(
        title=Text("Homeserver (such as matrix.example.org)")
    )
    access_token: Secret = Field(
        title=Text("Access token"), json_schema_extra={"is_address": False}
    )
    room: Annotated[str, AfterValidator(_checked_room)] = Field(
        title=Text("Room (its address, id or link)"), json_schema_extra={"is_address": False}
    )
