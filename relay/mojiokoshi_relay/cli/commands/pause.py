"""`pause` and `resume`."""

from pathlib import Path
from typing import Annotated

import typer

from mojiokoshi_relay.cli.change_report import report
from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, DestinationName, configured


def pause(
    destination: DestinationName,
    until_resumed: Annotated[
        bool, typer.Option("--until-resumed", help="Do not end with the meeting.")
    ] = False,
    back: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="Also take out what was said since.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Go off the record. What is said now never reaches this destination."""
    from mojiokoshi_relay.app.pause import back_from_outside

    if back is None:
        return _change(config, destination, "pause", until_resumed)
    name = (loaded := configured(config)).destination(destination).name
    outcome, asked = back_from_outside(loaded, name, until_resumed, back)
    said = (
        getattr(words := loaded.style.words, outcome),
        words.paused_back.format(minutes=f"{back:g}"),
    )
    print(f"{name}:", *said, flush=True)
    report(loaded, asked)


def resume(destination: DestinationName, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Go back on the record."""
    _change(config, destination, "resume")


def _change(file: Path, typed: str, change: str, *more: object) -> None:
    from mojiokoshi_relay.app import pause as pauses

    name = (config := configured(file)).destination(typed).name
    outcome = pauses.from_outside(config, name, getattr(pauses, change), *more)
    print(f"{name}: {getattr(config.style.words, outcome)}")
