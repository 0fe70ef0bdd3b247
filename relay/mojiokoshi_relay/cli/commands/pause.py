"""`pause` and `resume`. They go through the store, so they work with or without a daemon."""

import time
from pathlib import Path

from mojiokoshi_relay.app import reader_commands
from mojiokoshi_relay.cli.common import configured, destination_named
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.store import health, lease
from mojiokoshi_relay.store.database import Transaction, transaction
from mojiokoshi_relay.store.lock import has_active_relay


def pause(file: Path, name: str, until_resumed: bool) -> None:
    config = configured(file)
    name = destination_named(config, name).name
    with transaction(config.store_location()) as db:
        for each in _names(db, config, name):
            reply = reader_commands.pause(db, each, until_resumed, config.style.words, time.time)
    print(f"{name}: {reply}")


def resume(file: Path, name: str) -> None:
    config = configured(file)
    name = destination_named(config, name).name
    with transaction(config.store_location()) as db:
        for each in _names(db, config, name):
            reply = reader_commands.resume(db, each, config.style.words, time.time)
    print(f"{name}: {reply}")


def _names(db: Transaction, config: Config, name: str) -> list[str]:
    # First, since a SQLite transaction that has read cannot wait for its turn to write.
    lease.raise_signal(db)
    running = has_active_relay(config.store_location(), db)
    return [*health.former_names(db, name, config.destinations) * running, name]
