"""The daemon's side of a reload that another process asks for through the store."""

import structlog

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.store import reloads
from mojiokoshi_relay.store.reloads import Refusal, Reloaded
from mojiokoshi_relay.util.errors import FixNeeded, unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.translation import clauses, translated

log = structlog.get_logger()


async def answer(relay: Relay, current: CurrentConfig | None) -> None:
    """Answers each request for a reload, for as long as the relay runs.

    Without `current` it refuses them, since such a relay runs only part of a config.
    """
    while True:
        await relay.reload_asked.wait()
        if keys := await relay.store.run(reloads.waiting, relay.store.relay):
            outcome = await reload_and_answer(current) if current else Refusal()
            if outcome is not None:
                await relay.store.run(reloads.answer, relay.store.relay, keys, outcome)


async def reload_and_answer(current: CurrentConfig) -> Reloaded | Refusal | None:
    """Reloads, and gives the answer to store. Gives None if no relay runs here, or it stops."""
    try:
        return await current.reload_here()
    except FixNeeded:
        return None
    except ConfigError as error:
        mistakes = str(error)
    except Exception as error:
        log.error("cannot reload", cause=unexpected(error), fix=REPORT_BUG)
        mistakes = clauses([unexpected(error), REPORT_BUG])
    return Refusal(translated(mistakes, current.config.top.language))
