"""What a reload did, in sentences."""

import asyncio
from itertools import chain

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.store import reloads
from mojiokoshi_relay.store.database import Location, transaction
from mojiokoshi_relay.store.lock import has_active_relay
from mojiokoshi_relay.store.reloads import Refusal, Reloaded
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.translation import Text, listed


def report(done: Reloaded) -> list[Text]:
    said = [Text("The config is reloaded.")]
    if done.restarted:
        names = listed(done.restarted)
        said.append(Text("Sources restarted, with their destinations: {names}", names=names))
    if done.started:
        said.append(Text("Sources started: {names}", names=listed(done.started)))
    if done.stopped:
        said.append(Text("Sources stopped: {names}", names=listed(done.stopped)))
    if not (done.restarted or done.started or done.stopped):
        said.append(Text("No source or destination had to be restarted."))
    if done.needs_restart:
        keys = listed(done.needs_restart)
        said.append(Text("To take up {keys}, stop the relay and start it again.", keys=keys))
    return said


# Longer than a request in flight can take, which a reload waits for.
WAIT_SECONDS = 150
_LOOK_SECONDS = 0.2


async def ask_relay(location: Location) -> Reloaded:
    """Has each running relay take up its own file, and waits for their answers."""

    def ask() -> int:
        with transaction(location, create=False) as db:
            running = has_active_relay(location, db)
        if not running:
            raise problems.NO_RELAY_TO_RELOAD.error()
        # Apart, since SQLite refuses to write in a transaction that another's commit has outdated.
        with transaction(location) as db:
            return reloads.ask(db)

    def look(key: int) -> list[Reloaded | Refusal | None]:
        with transaction(location) as db:
            answers = reloads.answers_to(db, key)
            if not answers or (None in answers and not has_active_relay(location, db)):
                raise problems.STOPPED_IN_RELOAD.error()
            return answers

    key, loop = await asyncio.to_thread(ask), asyncio.get_running_loop()
    deadline = loop.time() + WAIT_SECONDS
    while None in (answers := await asyncio.to_thread(look, key)):
        if loop.time() > deadline:
            raise problems.RELOAD_UNANSWERED.error(seconds=WAIT_SECONDS)
        await asyncio.sleep(_LOOK_SECONDS)
    for each in answers:
        if isinstance(each, Refusal):
            raise ConfigError(each.mistakes) if each.mistakes else problems.TAKES_NO_RELOAD.error()
    fields = zip(*(each for each in answers if isinstance(each, Reloaded)), strict=True)
    return Reloaded(*(list(dict.fromkeys(chain(*names))) for names in fields))
