"""Keeps the Japanese catalogue in step with the source. `make messages` runs it."""

import ast
import io
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from mojiokoshi_relay.util.translation import LOCALES

ROOT = Path(__file__).parents[1]
WRITTEN = LOCALES / "ja/LC_MESSAGES/messages.po"
COMPILED = WRITTEN.with_suffix(".mo")

_STRICT = {"silent": "false"}
# How many of a call's first arguments are templates. A problem has a cause and a fix.
MAKERS = {"Text": 1, "_": 1, "P": 2, "Problem": 2}


def sources(ending):
    return sorted(
        file for top in ("relay", "adapters") for file in (ROOT / top).rglob(f"*{ending}")
    )


def calls(source):
    """Each with its function's name."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            yield getattr(node.func, "id", None) or getattr(node.func, "attr", ""), node


def templates():
    """Every one in the source."""
    # Not Babel's reader of Python, which misses a call inside another.
    found = {
        argument.value
        for file in sources(".py")
        for name, call in calls(file.read_text("utf-8"))
        for argument in call.args[: MAKERS.get(name, 0)]
        if isinstance(argument, ast.Constant)
    }
    for file in sources(".html"):
        pages = extract_from_file("jinja2.ext:babel_extract", file, {"_": None}, (), _STRICT)
        found |= {each[1] for each in pages}
    return found - {""}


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
