"""A channel of the fake Slack, with the faults that a test can give it."""

import asyncio
import json
from dataclasses import dataclass

from tests.platforms import slack_text
from tests.platforms.base import Shown
from tests.platforms.slack_state import Message, new_id

WRITES = ("chat.postMessage", "chat.update", "chat.delete", "files.completeUploadExternal")


@dataclass
class Fault:
    methods: tuple[str, ...]
    after: int
    times: int
    status: int | None = None
    """None lets the request take effect and drops the reply."""
    body: dict | list | str | None = None
    headers: dict | None = None


class SlackRoom:
    """Each room has a bot token of its own, so that a fault touches one destination only."""

    def __init__(self, slack, workspace, name, *, limited, private, joined):
        self.slack = slack
        self.workspace = workspace
        self.id = new_id("C")
        self.name = name or f"minutes-{len(workspace.rooms) + 1}"
        self.token = new_id("xoxb-1-")
        self.address = f"slack:{workspace.id}:{self.id}"
        self.limited = limited
        self.private = private
        self.joined = joined
        self.archived = False
        self.editable = True
        self.revoked = False
        self.down = False
        """While set, every request gets 503 and has no effect."""
        self.messages = {}
        self.pinged = []
        self.requests = []
        self._faults = []
        self._responsive = asyncio.Event()
        self._responsive.set()

    def settings(self, commands=False):
        return {
            "adapter": "slack",
            "bot_token": self.token,
            "channel": self.id,
            "api_url": self.slack.api_url,
            **({"app_token": self.workspace.app_token} if commands else {}),
        }

    async def shown(self):
        return [
            Shown(m.ts, slack_text.as_read(m.text, m.blocks), m.thread, m.edits, dict(m.files))
            for m in self.messages.values()
        ]

    async def pings(self):
        return list(self.pinged)

    async def moderate(self, message_id):
        del self.messages[message_id]

    def say(self, text, thread=None):
        """Post as a person."""
        ts = self.workspace.new_ts()
        self.messages[ts] = Message(ts, text, thread=thread, ours=False)
        return ts

    async def command(self, text):
        """Type `/minutes text`, once the app is connected. Gives the reply as it reads."""
        payload = {
            "command": "/minutes",
            "text": text,
            "team_id": self.workspace.id,
            "channel_id": self.id,
            "user_id": "U0READER",
        }
        reply = await self.slack.send_command(self.workspace, payload)
        self.pinged += slack_text.pings(reply)
        if reply.get("mrkdwn") is False and not reply.get("blocks"):
            return slack_text.unescape(reply["text"])
        return slack_text.as_read(reply.get("text", ""), reply.get("blocks"))

    def fail_next(self, status, body=None, headers=None, after=0, times=1, method=None):
        """Let `after` requests pass, then answer `times` of them so, without effect.

        Only writes count, unless `method` names another ("upload" for a file's bytes).
        A `body` that is a string goes as HTML, any other as JSON.
        """
        self._faults.append(Fault(_methods(method), after, times, status, body, headers))

    def drop_next_reply(self, after=0, times=1, method=None):
        """Like `fail_next`, but the request takes effect and the connection closes unanswered."""
        self._faults.append(Fault(_methods(method), after, times))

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

    def revoke_token(self):
        self.revoked = True

    def restore_token(self):
        self.revoked = False

    def remove_bot(self):
        self.joined = False

    def invite_bot(self):
        self.joined = True

    def close_edit_window(self):
        self.editable = False

    def open_edit_window(self):
        self.editable = True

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


def fault_body(fault):
    """The content type and text of an injected reply."""
    if fault.body is None or isinstance(fault.body, str):
        return "text/html", fault.body or f"<html><h1>{fault.status}</h1></html>"
    return "application/json", json.dumps(fault.body)


def _methods(method):
    return (method,) if method else WRITES
