"""Opens a store as a command does."""

import contextlib

from mojiokoshi_relay.store.side_connection import SideConnection


@contextlib.contextmanager
def transaction(location, create=True):
    with SideConnection(location, create) as store, store.transaction() as db:
        yield db


def call(config, job, *arguments):
    """For a job that only reads, and takes the config first."""
    with transaction(config.store_location(), create=False) as db:
        return job(db, config, *arguments)
