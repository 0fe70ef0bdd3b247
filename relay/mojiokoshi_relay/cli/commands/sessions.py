"""`sessions`."""

import asyncio
import json
import sys
from typing import Any

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, AsJson, ConfigFile, configured, note
from mojiokoshi_relay.util.errors import Problem, explained
from mojiokoshi_relay.util.text import short_name


def sessions(as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """List the service's sessions. Shows their fields, and where each would go."""
    from mojiokoshi_relay.app.sessions import by_source

    def report(source: str, fault: str) -> None:
        note(f"source {source}: {fault}")

    entries, failed = [], False
    for source, listed in asyncio.run(by_source(configured(config), report)).items():
        if isinstance(listed, Problem):
            failed = True
            report(source, explained(listed))
        else:
            entries += listed
    if as_json:
        print(json.dumps(entries, ensure_ascii=False, indent=2))
    elif entries or not failed:
        print("\n\n".join(map(_described, entries)) or "The service lists no session yet.")
    if failed:
        sys.exit(1)


def _described(entry: dict[str, Any]) -> str:
    from mojiokoshi_relay.config.selection import flattened

    rows = [
        f"{path} = {json.dumps(value, ensure_ascii=False)}"
        for path, value in flattened(entry["fields"])
    ]
    rows.append(f"goes to: {', '.join(entry['destinations']) or 'nowhere'}")
    rows += [f"not to {name}: {why}" for name, why in entry["skipped_by"].items()]
    head = f"{entry['session_id']} ({entry['source']}, {'live' if entry['live'] else 'ended'})"
    return "\n  ".join(short_name(row, 300) for row in [head, *rows])
