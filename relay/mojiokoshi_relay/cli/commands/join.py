"""The command `join`."""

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
from mojiokoshi_relay.util.errors import FixNeeded, UsageError, explained
from mojiokoshi_relay.util.translation import Text

if TYPE_CHECKING:
    from mojiokoshi_relay.config import Config
    from mojiokoshi_relay.service.link import Link


def join(
    url: Annotated[str | None, typer.Argument(help="The overlay link from /link.")] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DESTINATION", help="Only here, whatever its filter. May be repeated."
        ),
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The meeting's name.")] = "",
    from_now: FromNow = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Relay one session from its overlay link. Needs no API key."""
    from mojiokoshi_relay.actions.links import checked_title, parsed
    from mojiokoshi_relay.daemon.one_off import narrowed

    to = to or []
    loaded = narrowed(configured(config, level=None), to)
    title = checked_title(title)
    if url is not None:
        _join(loaded, parsed(url), from_now, title, to)
        return
    failed = False
    while pasted := _ask():
        try:
            link = parsed(pasted)
        except UsageError as error:
            note(Text("error: {why}", why=error))
            continue
        try:
            if not _join(loaded, link, from_now, title, to):
                return
            failed = False
        except FixNeeded as error:
            note(Text("error: {why}", why=explained(error)))
            failed = True
    if failed:
        sys.exit(1)


def _join(config: "Config", link: "Link", from_now: bool, title: str, to: list[str]) -> bool:
    from mojiokoshi_relay.daemon.one_off import run

    asks = not from_now and at_a_terminal()
    skips_start = not confirmed(config.style.words.ask_before_join) if asks else None
    return asyncio.run(run(config, link, from_now, skips_start, title, to))


def _ask() -> str:
    prompt = Text("Paste the overlay link (Enter to quit): ")
    print(worded(prompt), end="", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        return ""
