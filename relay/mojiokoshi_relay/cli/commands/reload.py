"""`reload`."""

import asyncio

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, configured, say


def reload(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Have the running relay take up the config file. A bad file changes nothing."""
    from mojiokoshi_relay.actions.reload import ask_relay, report

    loaded = configured(config)
    for sentence in report(asyncio.run(ask_relay(loaded.store_location()))):
        say(sentence)
