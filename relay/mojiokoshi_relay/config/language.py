"""The language in which to tell of a config that may be missing or unreadable."""

import os
import re
from pathlib import Path

from mojiokoshi_relay.util.secret import unquoted
from mojiokoshi_relay.util.text import normalised
from mojiokoshi_relay.util.translation import DEFAULT_LANGUAGE, Language

_MOST_BYTES = 100_000
_HEADING = re.compile(r"^[ \t]*\[", re.MULTILINE)
# The TOML reader gives nothing of a file with a mistake, which is when this is needed.
_KEY = re.compile(r"""^[ \t"']*language[ \t"']*[=:][^\w\n]*(ja|en)\b""", re.MULTILINE)


def language_of(file: Path) -> Language:
    """As when the config is read, the environment wins over the file."""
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
