"""What the service lists, and where each session would go."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from mojiokoshi_relay.actions.connections import Connections, open_connections
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.model.transcript import SessionInfo
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.parsing import ReportUnreadable
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import Problem, RelayError, problem_of
from mojiokoshi_relay.util.translation import Text

_RECENT = 20

SourceSessions = list[dict[str, Any]] | Problem


async def by_source(
    config: Config, report: Callable[[str, str], None]
) -> dict[str, SourceSessions]:
    """Gives each source's recent sessions, or the problem that kept them from being listed.

    `report` is called with a source's name and with whatever could not be read.
    """

    async def listed(name: str, connections: Connections) -> SourceSessions:
        api = connections.api(config.sources[name], partial(report, name))
        try:
            return [_entry(config, name, info) for info in await recent(api)]
        except RelayError as error:
            return problem_of(error)

    if not (names := [name for name, keys in config.sources.items() if keys.api_key]):
        raise problems.NEEDS_KEY.mistake(what=Text("listing sessions"))
    async with open_connections() as connections:
        found = await asyncio.gather(*(listed(name, connections) for name in names))
    return dict(zip(names, found, strict=True))


async def recent(api: ServiceApi) -> list[SessionInfo]:
    """Gives every live session, and then the latest that have ended."""
    found = {info.session_id: info async for info in api.sessions(active_only=True)}
    most = len(found) + _RECENT
    async with aclosing(api.sessions(active_only=False)) as listed:
        async for info in listed:
            found.setdefault(info.session_id, info)
            if len(found) >= most:
                break
    return list(found.values())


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


async def recent_titles(
    keys: SourceKeys, connections: Connections, report: ReportUnreadable
) -> list[str]:
    """Gives the recent sessions' titles. Raises `RelayError` if the key does not work."""
    sessions = await recent(connections.api(keys, report))
    return list(dict.fromkeys(info.title for info in sessions if info.title.strip()))
