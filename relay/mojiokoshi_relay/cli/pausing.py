"""`pause` and `resume`. They go through the store, so they work with or without a daemon."""

import time
from pathlib import Path

from mojiokoshi_relay import commands
from mojiokoshi_relay.cli.common import configured, destination_named
from mojiokoshi_relay.store.keeper import visit


def pause(file: Path, name: str, until_resumed: bool) -> None:
    config = configured(file)
    name = destination_named(config, name).name
    with visit(config.store_location()) as db:
        reply = commands.pause(db, name, until_resumed, config.style.words, time.time)
    print(f"{name}: {reply}")


def resume(file: Path, name: str) -> None:
    config = configured(file)
    name = destination_named(config, name).name
    with visit(config.store_location()) as db:
        reply = commands.resume(db, name, config.style.words, time.time)
    print(f"{name}: {reply}")
