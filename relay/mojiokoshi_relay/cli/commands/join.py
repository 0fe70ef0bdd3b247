"""`join`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.common import (
    DEFAULT_CONFIG,
    ConfigFile,
    FromNow,
    configured,
    note,
    worded,
)
from mojiokoshi_relay.cli.prompts import at_a_terminal, confirmed
from mojiokoshi_relay.util.errors import NeedsOperator, UsageError, explained
from mojiokoshi_relay.util.translation import Text

if TYPE_CHECKING:
    from mojiokoshi_relay.config import Config


def join(
    url: Annotated[str | None, typer.Argument(help="The overlay link from /link.")] = None,
    to: Annotated[
        list[str] | None, typer.Option(metavar="DESTINATION", help="Only here. May be repeated.")
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The meeting's name.")] = "",
    from_now: FromNow = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Relay one session from its overlay link. Needs no API key."""
    from mojiokoshi_relay.app.join import narrowed
    from mojiokoshi_relay.app.links import checked_title

    loaded = narrowed(configured(config, level=None), to or [])
    title = checked_title(title)
    if url is not None:
        _join(loaded, url, from_now, title)
        return
    failed = False
    while pasted := _ask():
        try:
            if not _join(loaded, pasted, from_now, title):
                return
            failed = False
        except UsageError as error:
            note(Text("error: {why}", why=error))
        except NeedsOperator as error:
            note(Text("error: {why}", why=explained(error)))
            failed = True
    if failed:
        sys.exit(1)


def _join(config: "Config", pasted: str, from_now: bool, title: str) -> bool:
    from mojiokoshi_relay.app.join import run
    from mojiokoshi_relay.app.links import parsed

    link = parsed(pasted)
    asks = not from_now and at_a_terminal()
    skips_start = not confirmed(config.style.words.ask_before_join) if asks else None
    return asyncio.run(run(config, link, from_now, skips_start, title))


def _ask() -> str:
    prompt = Text("Paste the overlay link (Enter to quit): ")
    print(worded(prompt), end="", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        return ""
