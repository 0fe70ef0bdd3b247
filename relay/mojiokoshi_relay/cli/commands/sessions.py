"""The command `sessions`."""

import asyncio
import json
import sys
from typing import Any

from mojiokoshi_relay.cli.common import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    configured,
    note,
    say,
    worded,
)
from mojiokoshi_relay.util.errors import Problem, explained
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.translation import Text, listed


def sessions(as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """List the service's sessions. Shows their fields, and where each would go."""
    from mojiokoshi_relay.actions.sessions import by_source

    def report(source: str, fault: str) -> None:
        note(Text("source {name}: {fault}", name=source, fault=fault))

    entries, failed = [], False
    for source, found in asyncio.run(by_source(configured(config), report)).items():
        if isinstance(found, Problem):
            failed = True
            report(source, explained(found))
        else:
            entries += found
    if as_json:
        print(json.dumps(entries, ensure_ascii=False, indent=2))
    elif entries or not failed:
        say("\n\n".join(map(_described, entries)) or Text("The service lists no session yet."))
    if failed:
        sys.exit(1)


def _described(entry: dict[str, Any]) -> str:
    from mojiokoshi_relay.config.selection import flattened

    rows = [
        f"{path} = {json.dumps(value, ensure_ascii=False)}"
        for path, value in flattened(entry["fields"])
    ]
    rows.append(Text("goes to: {names}", names=listed(entry["destinations"]) or Text("nowhere")))
    rows += [
        Text("not to {name}: {why}", name=k, why=why) for k, why in entry["skipped_by"].items()
    ]
    state = Text("live") if entry["live"] else Text("ended")
    head = Text(
        "{id} ({source}, {state})", id=entry["session_id"], source=entry["source"], state=state
    )
    return "\n  ".join(short_name(worded(row), 300) for row in [head, *rows])
