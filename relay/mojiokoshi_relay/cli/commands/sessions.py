"""`sessions`: what the service lists, and where each session would go."""

import asyncio
import json
import sys
import time
from contextlib import aclosing
from pathlib import Path
from typing import Any

from mojiokoshi_relay.app.connections import Connections, open_connections
from mojiokoshi_relay.cli.common import configured, note, service_api
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.selection import flattened
from mojiokoshi_relay.model.transcript import SessionInfo
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.util.errors import AdapterError, UsageError, explained
from mojiokoshi_relay.util.text import short_name

_RECENT = 20


def sessions(file: Path, as_json: bool) -> None:
    config = configured(file)
    if not any(keys.api_key for keys in config.sources.values()):
        raise UsageError("listing sessions needs a source with an api_key")
    found = asyncio.run(_of_all_sources(config))
    entries = [entry for listed in found for entry in listed or ()]
    if as_json:
        print(json.dumps(entries, ensure_ascii=False, indent=2))
    elif entries:
        print("\n\n".join(map(_described, entries)))
    elif None not in found:
        print("The service lists no session yet.")
    if None in found:
        sys.exit(1)


async def recent(api: ServiceApi) -> list[SessionInfo]:
    """Every live session, and then the latest that have ended."""
    found = {info.session_id: info async for info in api.sessions(active_only=True)}
    most = len(found) + _RECENT
    async with aclosing(api.sessions(active_only=False)) as listed:
        async for info in listed:
            found.setdefault(info.session_id, info)
            if len(found) >= most:
                break
    return list(found.values())


async def _of_all_sources(config: Config) -> list[list[dict[str, Any]] | None]:
    async with open_connections() as connections:
        names = [name for name, keys in config.sources.items() if keys.api_key]
        return await asyncio.gather(*(_of_source(config, name, connections) for name in names))


async def _of_source(
    config: Config, name: str, connections: Connections
) -> list[dict[str, Any]] | None:
    keys = config.sources[name]
    api = service_api(connections, keys, lambda fault: note(f"source {name}: {fault}"))
    try:
        return [_entry(config, name, info) for info in await recent(api)]
    except AdapterError as error:
        note(f"source {name}: {explained(error)}")
        return None


def _entry(config: Config, source: str, info: SessionInfo) -> dict[str, Any]:
    objections = {
        destination.name: destination.selection.objection(info, time.time())
        for destination in config.destinations_of(source)
    }
    return {
        "source": source,
        "session_id": info.session_id,
        "live": info.active,
        "fields": info.fields,
        "destinations": [name for name, why in objections.items() if why is None],
        "skipped_by": {name: why for name, why in objections.items() if why},
    }


def _described(entry: dict[str, Any]) -> str:
    rows = [
        f"{path} = {json.dumps(value, ensure_ascii=False)}"
        for path, value in flattened(entry["fields"])
    ]
    rows.append(f"goes to: {', '.join(entry['destinations']) or 'nowhere'}")
    rows += [f"not to {name}: {why}" for name, why in entry["skipped_by"].items()]
    head = f"{entry['session_id']} ({entry['source']}, {'live' if entry['live'] else 'ended'})"
    return "\n  ".join(short_name(row, 300) for row in [head, *rows])
