"""`status`, in words and tables or as JSON."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, AsJson, ConfigFile, configured
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.wording import ENGLISH, Style

Json = dict[str, Any]

_UNHEARD = {
    "detached": "connection lost; reconnecting",
    "waiting": "waiting for a free slot, or for the service",
    "limited": "stopped by max_hours_per_day",
    "unattended": "nobody is listening",
    "unauthorized": "the service does not let us listen",
    "quota_exceeded": "stopped by the service's daily limit",
    "superseded": "the service closed our connection for a newer one",
    "protocol_version_unsupported": "the service needs a newer relay",
    "invalid_message": "the service did not understand us",
    "refused": "the service gave us no token",
}
_EXTRAS = {
    "commands": "may not get commands",
    "files": "cannot attach transcripts",
    "search": "cannot search its history",
}
_TROUBLES = {"parked": "is parked until you mend it", "retrying": "is failing, and is tried again"}


def status(as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Say whether it is working, and if not, why."""
    from mojiokoshi_relay.app import status as statuses

    found = statuses.status(configured(config))
    if as_json:
        print(json.dumps(found, ensure_ascii=False, indent=2))
        return
    console = Console()
    if not (console.is_terminal or "COLUMNS" in os.environ):
        # Whatever reads a pipe wants whole lines.
        console.width = 5000
    console.print(Text(_headline(found)))
    for block in _blocks(found):
        console.line()
        console.print(block)


def _headline(found: Json) -> str:
    if not found["running"]:
        return "No daemon is running on this store. Start one with `moji-relay run`."
    if found["store_stalled"]:
        return "The daemon is running, but has stopped writing to its store. See its log."
    states = [each["state"] for each in (*found["sources"], *found["destinations"])]
    count = sum(state in _TROUBLES for state in states)
    count += sum(len(each["extras_off"]) for each in found["destinations"])
    if count := count + sum(each["state"] in _UNHEARD for each in found["sessions"]):
        return f"The daemon is running, with {count} problem{'s' * (count > 1)}: see below."
    return "The daemon is running."


def _blocks(found: Json) -> Iterator[RenderableType]:
    yield _table(
        "Source|State|Held today|Connected today|Unreadable messages",
        map(_source, found["sources"]),
    )
    yield _table(
        "Destination|State|Received|Delivered|Backlog|Possible duplicates",
        map(_destination, found["destinations"]),
    )
    if not found["sessions"]:
        yield Text("No session in the last 24 hours.")
    yield from map(_session, found["sessions"])
    # Last, where they stay on the screen, and the present ones last of all.
    failed = [
        (kind, each)
        for kind in ("Source", "Destination")
        for each in found[f"{kind.lower()}s"]
        if each["error"]
        and all(each["error"] != off["error"] for off in each.get("extras_off", ()))
    ]
    for kind, each in sorted(failed, key=lambda pair: pair[1]["state"] in _TROUBLES):
        trouble = _TROUBLES.get(each["state"], "had a problem")
        details = {"When": _moment(each["error_at"]), "Cause": each["error"], "Fix": each["fix"]}
        yield _card(f"{kind} {each['name']} {trouble}", details)
    for each in found["destinations"]:
        for off in each["extras_off"]:
            title = f"Destination {each['name']} goes on posting, but {_EXTRAS[off['extra']]}"
            yield _card(title, {"Cause": off["error"], "Fix": off["fix"]})


def _source(each: Json) -> Sequence[object]:
    clocks = _span(each["held_seconds_today"]), _span(each["connected_seconds_today"])
    return each["name"], each["state"], *clocks, each["rejected_messages"]


def _destination(each: Json) -> Sequence[object]:
    state = each["state"]
    if each["paused"]:
        state = "paused" if state == "ok" else f"{state}, paused"
    backlog = each["backlog"] and f"{each['backlog']} for {_span(each['backlog_age_seconds'])}"
    counts = each["received"], each["delivered"], backlog, each["possible_duplicates"]
    return each["name"], state, *counts


def _session(each: Json) -> RenderableType:
    state = {"connected": "listening", **_UNHEARD}.get(each["state"], each["state"])
    details = {"Id": f"{each['session_id']} (source {each['source']})", "State": state}
    if each["state"] == "skipped":
        details["Why"] = each["reason"]
    else:
        held, connected = _span(each["held_seconds"]), _span(each["connected_seconds"])
        delivered = ", ".join(f"{count} to {name}" for name, count in each["delivered"].items())
        details["Time"] = f"from {_moment(each['started_at'])}; held {held}, connected {connected}"
        details["Lines"] = f"{each['received']} received; delivered {delivered}"
    return _card(f"Session: {each['title'] or '(no title)'}", details)


def _table(columns: str, rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for column in columns.split("|"):
        table.add_column(column, overflow="fold", min_width=len(column.split()[0]))
    for row in rows:
        table.add_row(*map(_plain, row))
    return table


def _card(title: str, details: Json) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    table.add_column(min_width=7, no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in details.items():
        if value:
            table.add_row(f"  {name}", _plain(value))
    return Group(_plain(title, "bold"), table)


def _plain(value: object, style: str = "") -> Text:
    # Titles and ids come from outside, and could hold markup or drive the terminal.
    return Text(short_name(str(value), 1000), style)


def _moment(stamp: str) -> str:
    return stamp[:16].replace("T", " ")


def _span(seconds: float) -> str:
    return Style(ENGLISH, UTC).duration(int(seconds))
