"""A channel of the fake Discord and its webhook, with the faults that a test can give it."""

import itertools
import secrets
from dataclasses import dataclass, field

from tests.platforms import discord_text
from tests.platforms.base import Shown
from tests.platforms.discord_rules import Refusal, Window, too_many
from tests.platforms.faults import Faulty

WRITES = ("POST", "PATCH", "DELETE")
_ids = itertools.count(1_400_000_000_000_000_001)


def new_id():
    return str(next(_ids))


@dataclass
class Message:
    id: str
    webhook_id: str
    content: str
    flags: int
    thread: str | None
    files: dict = field(default_factory=dict)
    edits: int = 0


@dataclass
class Thread:
    name: str
    archived: bool = False
    locked: bool = False


@dataclass
class Channel:
    forum: bool = False
    requires_tag: bool = False
    most_active_threads: int | None = None
    blocked_words: set = field(default_factory=set)
    edit_refusal: tuple[int, float] | None = None
    as_reported: bool = False
    """As users report, against the docs: 50083 for a lock, and for deleting in an archive."""
    id: str = field(default_factory=new_id)
    messages: dict = field(default_factory=dict)
    threads: dict = field(default_factory=dict)
    pinged: list = field(default_factory=list)
    window: Window = field(default_factory=lambda: Window(30, 60))
    """No header announces it. Edits, deletes, threads and all its webhooks count."""


class DiscordRoom(Faulty):
    def __init__(self, discord, channel, limited):
        self.channel = channel
        self.limited = limited
        self.webhook_id = new_id()
        self.token = secrets.token_urlsafe(51)
        self.url = f"{discord.url}/api/webhooks/{self.webhook_id}/{self.token}"
        self.window = Window(5, 2)
        self.deleted = False
        self.requests = []
        super().__init__(WRITES)

    def settings(self):
        return {"adapter": "discord", "webhook_url": self.url}

    async def shown(self):
        # The first message of a forum post has the post's own id.
        return [
            Shown(
                m.id,
                discord_text.as_read(m.content),
                None if m.thread == m.id else m.thread,
                m.edits,
                dict(m.files),
            )
            for m in self.channel.messages.values()
        ]

    async def pings(self):
        """A post that is not silent counts too."""
        return list(self.channel.pinged)

    async def moderate(self, message_id):
        del self.channel.messages[message_id]

    def delete_webhook(self):
        self.deleted = True

    def new_thread(self, name="thread", thread_id=None):
        """Start a thread as a person does. Gives its id."""
        thread_id = thread_id or new_id()
        self.channel.threads[thread_id] = Thread(name)
        return thread_id

    def delete_thread(self, thread_id):
        del self.channel.threads[thread_id]
        kept = {id: m for id, m in self.channel.messages.items() if m.thread != thread_id}
        self.channel.messages = kept

    def lock_thread(self, thread_id):
        self.channel.threads[thread_id].locked = True

    def unlock_thread(self, thread_id):
        self.channel.threads[thread_id].locked = False

    def archive_thread(self, thread_id):
        self.channel.threads[thread_id].archived = True

    def block_word(self, word):
        """AutoMod refuses posts, edits and forum titles that hold it."""
        self.channel.blocked_words.add(word)

    def cap_threads(self, most):
        """None lifts the cap."""
        self.channel.most_active_threads = most

    def limit_edits(self, code=20028, seconds=1163):
        self.channel.edit_refusal = code, seconds

    def allow_edits(self):
        self.channel.edit_refusal = None

    def create(self, body, files, thread_id):
        channel, message_id, name = self.channel, new_id(), body.get("thread_name")
        if name and thread_id:
            raise Refusal(400, 220002, "Cannot have both a thread_name and thread_id")
        if name and not channel.forum:
            raise Refusal(400, 220003, "Webhooks can only create threads in forum channels")
        if channel.forum and not (name or thread_id):
            raise Refusal(400, 220001, "Must have a thread_name or thread_id")
        if name and channel.requires_tag:
            raise Refusal(400, 40067, "A tag is required to create a forum post in this channel")
        self._filter(body)
        if name:
            active = sum(not thread.archived for thread in channel.threads.values())
            if channel.most_active_threads is not None and active >= channel.most_active_threads:
                raise Refusal(400, 160006, "Maximum number of active threads reached")
            thread_id = self.new_thread(name, message_id)
        if thread_id:
            self._thread(thread_id, "POST").archived = False
        content, flags = body.get("content") or "", body.get("flags") or 0
        message = Message(message_id, self.webhook_id, content, flags, thread_id, files)
        channel.messages[message_id] = message
        self._record_pings(message, body, edit=False)
        return message

    def find(self, message_id, thread_id, method="GET"):
        if thread_id:
            self._thread(thread_id, method)
        message = self.channel.messages.get(message_id)
        if not message or (message.webhook_id, message.thread) != (self.webhook_id, thread_id):
            raise Refusal(404, 10008, "Unknown Message")
        return message

    def update(self, message, body, files):
        if self.channel.edit_refusal:
            code, seconds = self.channel.edit_refusal
            refusal = too_many(seconds, "shared", code)
            # Reported: the header is wrong here, and the body right.
            refusal.headers["Retry-After"] = "1"
            raise refusal
        self._filter(body)
        message.content = body["content"]
        message.edits += 1
        if body.get("flags") is not None:
            message.flags = message.flags & ~discord_text.SUPPRESS_EMBEDS | body["flags"]
        if "attachments" in body:
            message.files = {}
        message.files |= files
        self._record_pings(message, body, edit=True)

    def _thread(self, thread_id, method):
        if not (thread := self.channel.threads.get(thread_id)):
            raise Refusal(400, 10003, "Unknown Channel")
        reported = self.channel.as_reported
        if method == "GET":
            return thread
        if thread.locked and (method != "DELETE" or thread.archived):
            if reported:
                raise Refusal(400, 50083, "Thread is archived")
            raise Refusal(403, 160005, "Thread is locked")
        if thread.archived and (method == "PATCH" or (method == "DELETE" and reported)):
            raise Refusal(400, 50083, "Thread is archived")
        return thread

    def _filter(self, body):
        for name, code in (("thread_name", 200001), ("content", 200000)):
            if any(word in (body.get(name) or "") for word in self.channel.blocked_words):
                raise Refusal(400, code, "Blocked by automatic moderation")

    def _record_pings(self, message, body, *, edit):
        allowed = body.get("allowed_mentions")
        found = discord_text.pings(message.content, allowed, message.flags, edit=edit)
        self.channel.pinged += found
