"""`status`, as tables or JSON."""

import json
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from mojiokoshi_relay.cli.common import configured
from mojiokoshi_relay.status import Json, report
from mojiokoshi_relay.store.keeper import is_kept, visit
from mojiokoshi_relay.text import label

_STATES = {
    "waiting": "waiting for a slot or for the service",
    "limited": "stopped by max_hours_per_day",
}


def status(file: Path, as_json: bool) -> None:
    config = configured(file)
    location = config.store_location()
    with visit(location, create=False) as db:
        found = report(db, config, is_kept(location, db), time.time())
    if as_json:
        print(json.dumps(found, ensure_ascii=False, indent=2))
        return
    if not found["running"]:
        print("No daemon is running on this store. Start one with `moji-relay run`.")
    elif found["store_stalled"]:
        print("The daemon is running, but has stopped writing to the store. See its log.")
    else:
        print("The daemon is running.")
    _table("Source|State|Held today|Connected today|Rejected", map(_source, found["sources"]))
    _table(
        "Session|Title|State|Held|Connected|Received|Delivered", map(_session, found["sessions"])
    )
    _table(
        "Destination|State|Received|Delivered|Backlog|Possible duplicates",
        map(_destination, found["destinations"]),
    )
    for session in found["sessions"]:
        if reason := session.get("reason"):
            print(f"\nSkipped {label(session['session_id'])}: {reason}")
    for kind in ("source", "destination"):
        for each in found[f"{kind}s"]:
            if each["error"]:
                print(f"\nLast error of {kind} {each['name']}, {each['error_at']}: {each['error']}")
                if each["fix"]:
                    print(f"  fix: {each['fix']}")


def _source(source: Json) -> Sequence[object]:
    held, connected = source["held_seconds_today"], source["connected_seconds_today"]
    return (
        source["name"],
        source["state"],
        _span(held),
        _span(connected),
        source["rejected_messages"],
    )


def _session(session: Json) -> Sequence[object]:
    named = session["session_id"], session["title"], _STATES.get(session["state"], session["state"])
    if session["state"] == "skipped":
        return named
    clocks = _span(session["held_seconds"]), _span(session["connected_seconds"])
    delivered = ", ".join(f"{name} {count}" for name, count in session["delivered"].items())
    return *named, *clocks, session["received"], delivered


def _destination(each: Json) -> Sequence[object]:
    state = each["state"] + ", paused" * each["paused"]
    backlog = each["backlog"] and f"{each['backlog']} for {_span(each['backlog_age_seconds'])}"
    counts = each["received"], each["delivered"], backlog, each["possible_duplicates"]
    return each["name"], state, *counts


def _table(columns: str, rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for column in columns.split("|"):
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(Text(label(str(cell), 500)) for cell in row))
    if table.rows:
        console = Console()
        print()
        (console if console.is_terminal else Console(width=400)).print(table)


def _span(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
