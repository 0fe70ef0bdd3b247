"""`pause` and `resume`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.change_report import report
from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, configured
from mojiokoshi_relay.util import problems

if TYPE_CHECKING:
    from mojiokoshi_relay.app.pause import Switched
    from mojiokoshi_relay.config import Config

_Name = Annotated[str | None, typer.Argument(metavar="[DESTINATION]", help="Its name.")]
_All = Annotated[bool, typer.Option("--all", help="Every destination.")]


def pause(
    destination: _Name = None,
    every: _All = False,
    until_resumed: Annotated[
        bool, typer.Option("--until-resumed", help="Do not end with the meeting.")
    ] = False,
    back: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="Also take out what was said since.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Go off the record. What is said now never reaches this destination."""
    from mojiokoshi_relay.app.pause import switch

    loaded = configured(config)
    switched = switch(loaded, _names(destination, every), True, until_resumed, back)
    if back is None:
        return _print(loaded, switched)
    _print(loaded, switched, loaded.style.words.paused_back.format(minutes=f"{back:g}"))
    report(loaded, switched.asked)


def resume(
    destination: _Name = None, every: _All = False, config: ConfigFile = DEFAULT_CONFIG
) -> None:
    """Go back on the record."""
    from mojiokoshi_relay.app.pause import switch

    loaded = configured(config)
    _print(loaded, switch(loaded, _names(destination, every), pauses=False))


def _names(destination: str | None, every: bool) -> list[str] | None:
    if every == (destination is not None):
        raise problems.NAME_OR_ALL.mistake()
    return None if destination is None else [destination]


def _print(config: "Config", switched: "Switched", *more: str) -> None:
    for name, outcome in switched.outcomes.items():
        print(f"{name}:", getattr(config.style.words, outcome), *more, flush=True)
