"""The commands `pause` and `resume`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.change_report import report
from mojiokoshi_relay.cli.common import (
    DEFAULT_CONFIG,
    ConfigFile,
    configured,
    configured_for_the_store,
    note,
    store_of,
)
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.translation import Text

if TYPE_CHECKING:
    from mojiokoshi_relay.actions.pause import Switched
    from mojiokoshi_relay.config import Config

_Name = Annotated[str | None, typer.Argument(metavar="[DESTINATION]", help="Its name.")]
_Session = Annotated[str | None, typer.Option("--session", metavar="ID", help="One meeting.")]


def pause(
    destination: _Name = None,
    every: Annotated[bool, typer.Option("--all", help="Every meeting and destination.")] = False,
    session: _Session = None,
    until_resumed: Annotated[
        bool, typer.Option("--until-resumed", help="Do not end with the meeting.")
    ] = False,
    back: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="Also take out what was said since.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Go off the record: a destination, a meeting, or all."""
    from mojiokoshi_relay.actions.pause import switch, switch_meeting

    # With no relay running, this command takes earlier lines out itself.
    loaded = configured_for_the_store(config) if back is None else configured(config)
    names = _names(destination, every, session)
    with store_of(loaded, create=True) as store:
        if session is None:
            switched = switch(store, loaded, names, True, until_resumed, back)
        else:
            switched = switch_meeting(store, session, True, back)
        if back is None:
            return _print(loaded, switched)
        _print(loaded, switched, loaded.style.words.paused_back.format(minutes=f"{back:g}"))
        report(store, loaded, switched.take_outs)


def resume(
    destination: _Name = None,
    every: Annotated[bool, typer.Option("--all", help="Lift every pause.")] = False,
    session: _Session = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Go back on the record. Only --all lifts another pause than the one that is named."""
    from mojiokoshi_relay.actions.pause import switch, switch_meeting

    loaded, names = configured_for_the_store(config), _names(destination, every, session)
    with store_of(loaded, create=True) as store:
        if session is None:
            switched = switch(store, loaded, names, to_paused=False)
        else:
            switched = switch_meeting(store, session, to_paused=False)
    _print(loaded, switched)
    if {"still_all_paused", "meeting_still_paused"} & set(switched.outcomes.values()):
        note(Text("`moji-relay resume --all` lifts every pause."))


def _names(destination: str | None, every: bool, session: str | None) -> list[str] | None:
    if [destination is not None, every, session is not None].count(True) != 1:
        raise problems.NAME_OR_ALL.mistake()
    return None if destination is None else [destination]


def _print(config: "Config", switched: "Switched", *more: str) -> None:
    for name, outcome in switched.outcomes.items():
        print(f"{short_name(name, 300)}:", getattr(config.style.words, outcome), *more, flush=True)
