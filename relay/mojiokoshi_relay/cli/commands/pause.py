"""`pause` and `resume`. They go through the store, so they work with or without a daemon."""

import time
from pathlib import Path

from sqlalchemy import Connection

from mojiokoshi_relay.app import reader_commands
from mojiokoshi_relay.cli.common import configured, destination_named
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.store import health, lease
from mojiokoshi_relay.store.lock import is_kept, visit


def pause(file: Path, name: str, until_resumed: bool) -> None:
    config = configured(file)
    name = destination_named(config, name).name
    with visit(config.store_location()) as db:
        for each in _names(db, config, name):
            reply = reader_commands.pause(db, each, until_resumed, config.style.words, time.time)
    print(f"{name}: {reply}")


def resume(file: Path, name: str) -> None:
    config = configured(file)
    name = destination_named(config, name).name
    with visit(config.store_location()) as db:
        for each in _names(db, config, name):
            reply = reader_commands.resume(db, each, config.style.words, time.time)
    print(f"{name}: {reply}")


def _names(db: Connection, config: Config, name: str) -> list[str]:
    # First, since a SQLite transaction that has read cannot wait for its turn to write.
    lease.raise_signal(db)
    running = is_kept(config.store_location(), db)
    return [*health.former_names(db, name, config.destinations) * running, name]
