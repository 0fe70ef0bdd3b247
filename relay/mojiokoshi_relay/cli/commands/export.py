"""`export`."""

import asyncio
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, SessionId, configured, note
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.disk import is_lack_of_room
from mojiokoshi_relay.util.system_words import system_words
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.translation import Text

_BY_EXTENSION = {"txt": "text", "text": "text", "csv": "csv", "json": "json"}
_BY_EXTENSION |= {"md": "markdown", "markdown": "markdown", "docx": "docx"}


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    DOCX = "docx"


def export(
    session_id: Annotated[str | None, typer.Argument(help="By default, the latest.")] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", help="By default, as --output's extension says, or text."),
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here.")] = None,
    links: Annotated[
        bool, typer.Option("--links", help="Ask the service for download links instead.")
    ] = False,
    shown_at: Annotated[
        str | None,
        typer.Option("--as", metavar="DESTINATION", help="Only what this destination shows."),
    ] = None,
    session: SessionId = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write out a stored transcript, or its minutes."""
    from mojiokoshi_relay.app import export as exports
    from mojiokoshi_relay.meeting.export import DOCUMENTS
    from mojiokoshi_relay.service.api import LINK_SECONDS

    loaded, session_id = configured(config), (session or session_id or "").strip() or None
    if output and output.resolve() in (config.resolve(), Path(loaded.store_location()).resolve()):
        raise problems.OUTPUT_IS_OURS.mistake(file=output)
    if links:
        if shown_at is not None:
            raise problems.LINKS_HOLD_ALL.mistake()
        found = asyncio.run(exports.links(loaded, session_id, note))
        note(
            Text(
                "warning: for {minutes} minutes anyone who has these links can read everything "
                "that was said, in pauses and by excluded speakers too. They cannot be revoked.",
                minutes=LINK_SECONDS // 60,
            )
        )
        rows = (f"{name}: {short_name(url, 10_000)}\n" for name, url in found.items())
        return _write("".join(rows).encode(), output)
    extension = output.suffix.lower().removeprefix(".") if output else ""
    chosen, words = form or _BY_EXTENSION.get(extension, "text"), loaded.style.words
    if chosen == "docx" and not output and sys.stdout.isatty():
        raise problems.WORD_NEEDS_FILE.mistake()
    destination = None if shown_at is None else loaded.destination(shown_at)
    data, withheld = exports.transcript(loaded, session_id, chosen, destination)
    if names := sorted({name for each in withheld.values() for name in each}):
        mark = "withheldFrom" if chosen == "json" else words.withheld.strip()
        values = {
            "count": len(withheld),
            "destinations": words.comma.join(names),
            "first": names[0],
        }
        note(
            (words.left_out if chosen in DOCUMENTS else words.warn_withheld).format(
                mark=mark, **values
            )
        )
    _write(data, output)
    if extension and _BY_EXTENSION.get(extension) != chosen:
        note(
            Text(
                "wrote {format} to {file}, whatever its name says; "
                "the formats are text (.txt), csv, json, markdown (.md) and docx",
                format=Text("plain text") if chosen == "text" else chosen,
                file=output,
            )
        )


def _write(data: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(data)
        return
    try:
        output.write_bytes(data)
    except OSError as error:
        problem = problems.OUTPUT_NO_ROOM if is_lack_of_room(error) else problems.OUTPUT_NOT_SAVED
        raise problem.error(file=output, why=system_words(error)) from None
