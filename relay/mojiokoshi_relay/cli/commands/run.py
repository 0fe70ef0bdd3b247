"""`run`."""

import asyncio
import sys

from mojiokoshi_relay.cli.common import (
    DEFAULT_CONFIG,
    ConfigFile,
    FromNow,
    configured,
    start_logging,
)
from mojiokoshi_relay.cli.prompts import at_a_terminal, confirmed

# A relay that starts at log-in has a terminal, but perhaps nobody to answer.
_ANSWER_SECONDS = 60


def run(from_now: FromNow = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Relay every session, until stopped."""
    from mojiokoshi_relay.app import daemon
    from mojiokoshi_relay.app.reload import CurrentConfig

    daemon.require_key(loaded := configured(config, level=None))
    if not from_now and at_a_terminal() and daemon.was_stopped_by_hand(loaded):
        from_now = not confirmed(loaded.style.words.ask_after_stop, _ANSWER_SECONDS)
    current = CurrentConfig(config, loaded, lambda new: start_logging(new, None))
    if sys.platform == "win32":
        asyncio.run(daemon.run(current, from_now))
    else:
        import uvloop

        uvloop.run(daemon.run(current, from_now))
