"""Finds the language for messages about a config, which may be missing or unreadable."""

import os
import re
from pathlib import Path

from mojiokoshi_relay.util.secret import unquoted
from mojiokoshi_relay.util.text import normalised
from mojiokoshi_relay.util.translation import DEFAULT_LANGUAGE, Language

_MOST_BYTES = 100_000
_HEADING = re.compile(r"^[ \t]*\[", re.MULTILINE)
# A pattern finds the key, since the TOML reader gives nothing of a file that has a mistake.
_KEY = re.compile(r"""^[ \t"']*language[ \t"']*[=:][^\w\n]*(ja|en)\b""", re.MULTILINE)


def language_of(file: Path) -> Language:
    """Gives the config's language. As in `load`, the environment wins over the file."""
    variable = normalised(unquoted(os.environ.get("MOJI_RELAY_LANGUAGE", ""))).lower()
    # Under a heading, the key is one destination's own.
    top = _HEADING.split(normalised(_start_of(file)).lower(), maxsplit=1)[0]
    for named in (variable, *_KEY.findall(top)):
        if named in ("ja", "en"):
            return "ja" if named == "ja" else "en"
    return DEFAULT_LANGUAGE


def _start_of(file: Path) -> str:
    # What is read from a pipe would be lost to the config's real reading.
    if not os.path.isfile(file):
        return ""
    try:
        with file.open("rb") as stream:
            data = stream.read(_MOST_BYTES)
    except OSError:
        return ""
    # Only the key's letters matter, and without zeros they read the same in UTF-16.
    return data.decode("utf-8-sig", "ignore").replace("\0", "")
