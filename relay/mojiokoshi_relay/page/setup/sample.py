"""What has become of the sample meeting at one destination."""

import time
from typing import Literal, NamedTuple

from mojiokoshi_relay.actions import status
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.store import health, transcripts
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.lock import has_active_relay

ArrivalState = Literal["waiting", "arriving", "arrived", "short", "failing", "paused", "gone"]


class Arrival(NamedTuple):
    state: ArrivalState
    """How far the sample has come. "short" means it is over, and some lines are never posted."""
    delivered: int = 0
    received: int = 0
    channel: str = ""
    cause: str = ""
    fix: str = ""


def arrival(db: Transaction, config: Config, name: str, key: int, is_active: bool) -> Arrival:
    """Reads how far the sample with `key` has come at the destination `name`.

    `is_active` says that this process is the relay.
    """
    running = is_active or has_active_relay(config.store_location(), db)
    found = status.report(db, config, running, time.time())
    session = transcripts.session_by_key(db, key)
    record = health.all_records(db).get(("destination", name))
    meetings = {each["session_id"]: each for each in found["sessions"]}
    there = {each["name"]: each for each in found["destinations"]}.get(name)
    if not (session and record and there and (meeting := meetings.get(session.session_id))):
        return Arrival("gone")
    delivered, received = meeting["delivered"].get(name, 0), meeting["received"]
    is_over = session.ended_at is not None
    state: ArrivalState
    if is_over and 0 < received <= delivered:
        state = "arrived"
    elif record.state in ("parked", "retrying"):
        state = "failing"
    elif there["paused"] or meeting["paused"]:
        state = "paused"
    elif is_over and not there["backlog"]:
        state = "short"
    else:
        state = "arriving" if delivered else "waiting"
    is_its_error = state == "failing" or (record.error_at or 0) >= session.started_at
    cause, fix = (record.error, record.fix) if is_its_error else ("", "")
    return Arrival(state, delivered, received, record.channel or "", cause, fix)
