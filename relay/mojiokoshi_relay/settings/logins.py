"""The logins that a set-up makes. Each is made once, and is ended unless it is saved."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.adapter import Login
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.waiting import Tasks

_LOG_OUT_SECONDS = 10
# A log-out outlasts the set-up that began it.
_logging_out = Tasks()


class Logins:
    def __init__(self) -> None:
        self._made: dict[object, Login] = {}
        self._saved: list[Secret] = []

    async def once(self, key: object, log_in: Callable[[], Awaitable[Login]]) -> Login:
        if key not in self._made:
            self._made[key] = await log_in()
        return self._made[key]

    def keep(self, tables: Iterable[Mapping[str, Any]]) -> None:
        """Keeps the logins whose tokens are in these settings from being ended."""
        self._saved += [x for table in tables for x in table.values() if isinstance(x, Secret)]

    async def log_out_unsaved(self) -> None:
        """Ends the unsaved logins. A platform that does not answer keeps one with a lost token."""
        made, self._made = self._made.values(), {}
        if unsaved := [each for each in made if each.token not in self._saved]:
            async with open_connections() as connections:
                ends = (each.log_out(connections.platforms) for each in unsaved)
                timed = (asyncio.wait_for(each, _LOG_OUT_SECONDS) for each in ends)
                await asyncio.gather(*timed, return_exceptions=True)

    def log_out_unsaved_soon(self) -> None:
        """Runs `log_out_unsaved` in the background, so that a slow platform holds up no screen."""
        if self._made:
            _logging_out.spawn(self.log_out_unsaved())
