"""The faults that a test can give a room of the fake Slack or the fake Discord."""

import asyncio
import json
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Fault:
    methods: tuple[str, ...]
    after: int
    times: int
    status: int | None = None
    """None lets the request take effect and drops the reply."""
    body: dict | list | str | None = None
    headers: dict | None = None

    def response(self):
        if self.body is None or isinstance(self.body, str):
            kind, text = "text/html", self.body or f"<html><h1>{self.status}</h1></html>"
        else:
            kind, text = "application/json", json.dumps(self.body)
        headers = {"Content-Type": kind, **(self.headers or {})}
        return web.Response(status=self.status, body=text.encode(), headers=headers)


class Faulty:
    def __init__(self, writes):
        self.down = False
        """While set, every request gets 503 and has no effect."""
        self._writes, self._faults = writes, []
        self._responsive = asyncio.Event()
        self._responsive.set()

    def fail_next(self, status, body=None, headers=None, after=0, times=1, method=None):
        """Let `after` requests pass, then answer `times` of them so, without effect.

        Only writes count, unless `method` names one of Slack's ("upload" for a file's bytes) or,
        on Discord, one of HTTP's. A `body` that is a string goes as HTML, any other as JSON.
        """
        methods = (method,) if method else self._writes
        self._faults.append(Fault(methods, after, times, status, body, headers))

    def drop_next_reply(self, after=0, times=1, method=None):
        """Like `fail_next`, but the request takes effect and the connection closes unanswered."""
        self.fail_next(None, after=after, times=times, method=method)

    @property
    def hang(self):
        """While set, requests are held. They never take effect, and get 503 when it is cleared."""
        return not self._responsive.is_set()

    @hang.setter
    def hang(self, value):
        if value:
            self._responsive.clear()
        else:
            self._responsive.set()

    async def fault_for(self, method):
        if self.down or self.hang:
            await self._responsive.wait()
            return Fault((), 0, 1, 503)
        due = None
        for fault in self._faults:
            if method in fault.methods:
                if fault.after:
                    fault.after -= 1
                elif fault.times and not due:
                    fault.times -= 1
                    due = fault
        return due
