"""Keeps the Japanese catalogue in step with the source. `make messages` runs it."""

import io
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from mojiokoshi_relay.util.translation import LOCALES

ROOT = Path(__file__).parents[1]
WRITTEN = LOCALES / "ja/LC_MESSAGES/messages.po"
COMPILED = WRITTEN.with_suffix(".mo")

_READERS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
# Babel takes one argument of a call at a time, and a problem has a cause and a fix.
_PASSES = [
    dict.fromkeys(("Text", "_", "P", "Problem"), (1,)),
    dict.fromkeys(("P", "Problem"), (2,)),
]


def templates():
    """Every one in the source."""
    options = {"**.html": {"silent": "false"}}
    return {
        found[2]
        for folder in ("relay", "adapters")
        for keywords in _PASSES
        for found in extract_from_dir(ROOT / folder, _READERS, options, keywords)
    }


def read():
    with WRITTEN.open("rb") as file:
        return read_po(file, abort_invalid=True)


def compiled(catalogue):
    write_mo(file := io.BytesIO(), catalogue)
    return file.getvalue()


def update():
    """Adds what is new, with an empty translation, and drops what is no longer said."""
    old = read()
    new = Catalog("ja", header_comment=old.header_comment, fuzzy=False)
    new.mime_headers = old.mime_headers
    for template in sorted(templates()):
        new.add(template, old[template].string if template in old else "").flags.clear()
    with WRITTEN.open("wb") as file:
        write_po(file, new, width=0, no_location=True)
    COMPILED.write_bytes(compiled(read()))
    print(f"{WRITTEN}: {sum(not each.string for each in new)} to translate")


if __name__ == "__main__":
    update()
