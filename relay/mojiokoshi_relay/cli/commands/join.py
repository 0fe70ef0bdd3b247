"""`join`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, FromNow, configured, note
from mojiokoshi_relay.cli.prompts import at_a_terminal, confirmed
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.util.errors import NeedsOperator, UsageError, explained

if TYPE_CHECKING:
    from mojiokoshi_relay.config import Config

_PROMPT = "/link のオーバーレイ URL を貼り付け / Paste the overlay link (Enter to quit): "


def join(
    url: Annotated[str | None, typer.Argument(help="The overlay link from /link.")] = None,
    to: Annotated[
        list[str] | None, typer.Option(metavar="DESTINATION", help="Only here. May be repeated.")
    ] = None,
    from_now: FromNow = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Relay one session from its overlay link. Needs no API key."""
    from mojiokoshi_relay.app.join import narrowed

    loaded = narrowed(configured(config, level=None), to or [])
    if url is not None:
        _join(loaded, url, from_now)
        return
    failed = False
    while pasted := _ask():
        try:
            if not _join(loaded, pasted, from_now):
                return
            failed = False
        except UsageError as error:
            note(f"error: {error}")
        except NeedsOperator as error:
            note(f"error: {explained(error)}")
            failed = True
    if failed:
        sys.exit(1)


def _join(config: "Config", pasted: str, from_now: bool) -> bool:
    from mojiokoshi_relay.app.join import run

    try:
        link = Link.parse(pasted)
    except ValueError as error:
        raise UsageError(str(error)) from None
    asks = not from_now and at_a_terminal()
    skips_start = asks and not confirmed(config.style.words.ask_before_join)
    return asyncio.run(run(config, link, from_now, skips_start))


def _ask() -> str:
    print(_PROMPT, end="", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        return ""
