"""The command `held`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.change_report import report
from mojiokoshi_relay.cli.commands.lines import row
from mojiokoshi_relay.cli.common import (
    DEFAULT_CONFIG,
    ConfigFile,
    configured,
    note,
    say,
    store_of,
    worded,
)
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.translation import Text

if TYPE_CHECKING:
    from mojiokoshi_relay.actions.held import HeldMeeting
    from mojiokoshi_relay.config import Config


def held(
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="The meeting. By default, all.")
    ] = None,
    post: Annotated[bool, typer.Option("--post", help="Post it.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Erase it for good.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """List, post or discard the speech that is held."""
    from mojiokoshi_relay.actions import held as holds
    from mojiokoshi_relay.store import restores

    if post and discard:
        raise problems.POST_OR_DISCARD.mistake()
    with store_of(loaded := configured(config)) as store:
        found = store.call(holds.listed, loaded, session)
        if was_restored := store.call(restores.is_unacknowledged):
            note(problems.RESTORE_WARNING)
        if not found:
            note(Text("No speech is held."))
        if not (post or discard):
            return _print(found, loaded)
        if not (found or was_restored):
            return
        asked = store.call(holds.ask, store.call(holds.plans, found, post), session is None)
        count = sum(len(each.lines) for each in found)
        if post:
            say(Text("Held lines to post: {count}", count=count))
        else:
            say(Text("Held lines to discard: {count}", count=count))
        report(store, loaded, asked)


def _print(meetings: Sequence["HeldMeeting"], config: "Config") -> None:
    from mojiokoshi_relay.actions.held import how_long_kept

    style = config.style
    for meeting in meetings:
        session = meeting.session
        title, date = session.title or style.words.untitled, style.date(session.started_at)
        print(short_name(session.session_id, 300), title, date, sep="  ")
        print(f"  {worded(how_long_kept(meeting, config))}")
        for line in meeting.lines:
            print(f"  {row(line, style, line.number in meeting.paused)}")
        if meeting.holds_the_rest:
            say(Text("  What is said from now on is held too, until you post or discard."))
    if meetings:
        note(Text("Post it with `moji-relay held --post`, or erase it with --discard."))
