"""Shorthands for telling whether a restore was noticed."""

import time

from mojiokoshi_relay.store import controls, restores
from tests.store.access import transaction


def query(location, job, *arguments):
    with transaction(location) as db:
        return job(db, *arguments)


def is_noticed(location):
    return query(location, restores.is_unacknowledged)


def pause(location):
    query(location, controls.pause, "out", False, time.time)
