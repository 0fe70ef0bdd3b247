"""The questions of `init`."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import typer
from pydantic import ValidationError

from mojiokoshi_relay.actions.connections import Connections, open_connections
from mojiokoshi_relay.adapter import Interviewer, Login
from mojiokoshi_relay.cli.commands.check import try_all, warn
from mojiokoshi_relay.cli.commands.demo import demo
from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, configured, speak
from mojiokoshi_relay.cli.prompts import Prompts
from mojiokoshi_relay.config.adapters import broken
from mojiokoshi_relay.config.keys import DEFAULT_BASE_URL
from mojiokoshi_relay.settings.init import NewConfig, offered_adapters
from mojiokoshi_relay.settings.logins import Logins
from mojiokoshi_relay.util import logs
from mojiokoshi_relay.util.errors import RelayError, explained
from mojiokoshi_relay.util.translation import Text

_DEMO_SPEED = 1.5


class _Questions(Prompts):
    """What adapters are given."""

    def __init__(self) -> None:
        super().__init__()
        self.logins = Logins()

    async def log_in(self, key: object, log_in: Callable[[], Awaitable[Login]]) -> Login:
        return await self.logins.once(key, log_in)


def interview(file: Path) -> None:
    new = NewConfig(file)
    logs.configure("error", "text", ())
    ask = _Questions()
    # asyncio's own handler would put off Ctrl-C until the question had been answered.
    signal.signal(signal.SIGINT, lambda *frame: signal.default_int_handler(*frame))
    try:
        asyncio.run(_fill_in(ask, new))
        speak(ask.language)
        ask.logins.keep(new.destinations.values())
        new.save(ask.language)
    finally:
        asyncio.run(ask.logins.end_others())
    _paragraph(ask, Text("Saved {file}.", file=file))
    option = "" if file == DEFAULT_CONFIG else f' --config "{file}"'
    # The config is saved, so to leave now is only to decline the rest.
    with contextlib.suppress(typer.Abort):
        if not _try_out(ask, file):
            check = f"moji-relay check{option}"
            _paragraph(ask, Text("Mend what FAILED, then run: {command}", command=check))
    start = f"moji-relay {'run' if new.source else 'join'}{option}"
    _paragraph(ask, Text("To start relaying: {command}", command=start))


def _paragraph(ask: Prompts, text: Text) -> None:
    ask.say("")
    ask.say(text)


def _try_out(ask: Prompts, file: Path) -> bool:
    """False if the check failed."""
    config = configured(file)
    warn(config)
    wanted = ask.confirm(Text("Check that it works?"), True)
    if wanted and not asyncio.run(try_all(config)):
        return False
    if ask.confirm(Text("Post a sample meeting for real?"), False):
        demo(_DEMO_SPEED, file)
    return True


async def _fill_in(ask: _Questions, new: NewConfig) -> None:
    ask.language = ("ja", "en")[await ask.choose("言語 / Language", ["日本語", "English"])]
    async with open_connections() as connections:
        titles = await _source(ask, new, connections)
        while not new.destinations or ask.confirm(Text("Add another destination?"), False):
            if table := await _destination(ask, connections):
                new.add_destination(table, await _title(ask, titles) if titles else None)
                ask.say("")


async def _source(ask: Prompts, new: NewConfig, connections: Connections) -> list[str]:
    _paragraph(
        ask,
        Text(
            "With an API key (mjk_live_…) meetings are found by themselves. "
            "The Discord server's admin can issue one."
        ),
    )
    ask.say(Text("Without one, press Enter. You then paste the link from /link for each meeting."))
    while key := await ask.secret(Text("API key"), optional=True):
        url = await ask.text(Text("The service's address"), DEFAULT_BASE_URL)
        try:
            return await new.set_key(key, url, connections, ask.say)
        except ValidationError:
            ask.say(Text("Begin it with https://."))
        except RelayError as error:
            ask.say(Text("That did not work: {why}", why=explained(error)))
            if ask.confirm(Text("Keep it all the same?"), False):
                return []
    new.source = {}
    return []


async def _destination(ask: _Questions, connections: Connections) -> dict[str, Any] | None:
    names = list(classes := offered_adapters())
    question = Text("Where should the minutes go?")
    name = names[await ask.choose(question, [name.capitalize() for name in names])]
    if not issubclass(adapter := classes[name], Interviewer):
        return {"adapter": name}
    try:
        return {"adapter": name, **await adapter.interview(ask, connections.platforms)}
    except RelayError as error:
        ask.say(explained(error))
    except typer.Abort:
        raise
    except (Exception, SystemExit) as error:
        ask.say(explained(broken(name, Text("failed while asking"), error)))
    return None


async def _title(ask: Prompts, titles: list[str]) -> str | None:
    options = [Text('Only "{title}"', title=title) for title in titles]
    question = Text("Which meetings should go there?")
    chosen = await ask.choose(question, [Text("All of them"), *options])
    return [None, *titles][chosen]
