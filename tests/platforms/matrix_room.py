"""A room on the test homeserver, as its moderator and only reader sees it."""

import json
import secrets
from dataclasses import dataclass
from urllib.parse import quote

import aiohttp

from tests.platforms.base import Shown
from tests.platforms.matrix_content import check, visible
from tests.platforms.matrix_filter import list_of
from tests.platforms.matrix_proxy import Fault

V3 = "/_matrix/client/v3"


@dataclass
class User:
    url: str
    id: str = ""
    token: str = ""
    password: str = ""

    async def fetch(self, method, path, body=None, **query):
        # A session per call, so that a room needs no closing and works on any event loop.
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        async with aiohttp.request(
            method, self.url + path, json=body, params=query, headers=headers
        ) as reply:
            data = await reply.read()
        assert reply.status == 200, f"{method} {path}: {reply.status} {data!r}"
        return data

    async def call(self, method, path, body=None, **query):
        return json.loads(await self.fetch(method, path, body, **query))

    async def pages(self, path, items, cursor, **query):
        found = []
        while True:
            page = await self.call("GET", path, limit=500, **query)
            found += page[items]
            if not page.get(cursor):
                return found
            query["from"] = page[cursor]

    async def log_in(self):
        """The token of a new device."""
        identifier = {"type": "m.id.user", "user": self.id}
        request = {"type": "m.login.password", "identifier": identifier, "password": self.password}
        return (await User(self.url).call("POST", f"{V3}/login", request))["access_token"]


class MatrixRoom:
    def __init__(self, room_id, alias, bot, reader, proxy, synapse):
        self.id = room_id
        self.alias = alias
        self.bot = bot
        self.reader = reader
        self.app = None
        """The reader's device, once the room is encrypted."""
        self._proxy, self._synapse = proxy, synapse
        self._decrypted = {}
        self._refused = list_of(synapse.folder, room_id)
        self.path = f"{V3}/rooms/{quote(room_id, safe='')}"

    def settings(self):
        return {
            "adapter": "matrix",
            "homeserver": self._proxy.url if self._proxy else self.bot.url,
            "access_token": self.bot.token,
            "room": self.alias,
        }

    async def raw_events(self):
        """Every message as the homeserver has it, oldest first: edits and redacted ones too."""
        only = json.dumps({"types": ["m.room.message", "m.room.encrypted"]})
        return await self.reader.pages(
            f"{self.path}/messages", "chunk", "end", dir="f", filter=only
        )

    async def events(self):
        """The same, decrypted. A strict app must be able to read each, and show no warning."""
        events = await self.raw_events()
        sealed = [each for each in events if "ciphertext" in each["content"]]
        if new := [each for each in sealed if each["event_id"] not in self._decrypted]:
            for event, result in zip(new, await self.app.decrypt(self, new), strict=True):
                assert result.keys() == {"event"}, result
                self._decrypted[event["event_id"]] = result["event"]["content"]
        for event in sealed:
            event["content"] = self._decrypted[event["event_id"]]
        for event in events:
            if event["sender"] == self.bot.id and event["content"]:
                check(event["content"])
        return events

    async def shown(self):
        messages = {}
        for event in await self.events():
            content = event["content"]
            if event["sender"] != self.bot.id or not content:
                continue
            relation = content.get("m.relates_to", {})
            if relation.get("rel_type") == "m.replace":
                if original := messages.get(relation["event_id"]):
                    original.text = visible(content["m.new_content"])
                    original.edits += 1
                continue
            message = messages[event["event_id"]] = Shown(event["event_id"], "")
            if relation.get("rel_type") == "m.thread":
                message.thread = relation["event_id"]
            if content["msgtype"] == "m.file":
                data = await self.download(content.get("file", content)["url"])
                if "file" in content:
                    data = await self.app.decrypt_file(data, content["file"])
                message.files[content["filename"]] = data
            else:
                message.text = visible(content)
        return list(messages.values())

    async def download(self, url):
        media = "/_matrix/client/v1/media/download/" + url.removeprefix("mxc://")
        return await self.reader.fetch("GET", media)

    async def pings(self):
        pings = []
        for item in await self.reader.pages(f"{V3}/notifications", "notifications", "next_token"):
            event = item["event"]
            highlights = any(
                action.get("set_tweak") == "highlight" and action.get("value", True)
                for action in item["actions"]
                if isinstance(action, dict)
            )
            is_file = event["content"].get("msgtype") == "m.file"
            if highlights:
                pings.append(f"highlight: {event['content'].get('body')}")
            elif not is_file and event["type"] != "m.room.member":
                pings.append(f"notification: {event['content'].get('body')}")
        # Previews are made by readers' apps, so all there is to see is whether none was asked for.
        for event in await self.events():
            content = event["content"].get("m.new_content", event["content"])
            if "://" in content.get("body", "") and content.get("com.beeper.linkpreviews") != []:
                pings.append(f"preview: {content['body']}")
        return pings

    async def moderate(self, message_id):
        path = f"{self.path}/redact/{quote(message_id, safe='')}/{secrets.token_hex(8)}"
        await self.reader.call("PUT", path, {})

    async def set_state(self, kind, content):
        await self.reader.call("PUT", f"{self.path}/state/{kind}/", content)

    async def set_levels(self, **changes):
        levels = await self.reader.call("GET", f"{self.path}/state/m.room.power_levels/")
        await self.set_state("m.room.power_levels", levels | changes)

    async def encrypt(self, **rotation):
        self.app = self.app or await self._synapse.app(self.reader)
        await self.set_state("m.room.encryption", {"algorithm": "m.megolm.v1.aes-sha2", **rotation})

    async def admit(self, user):
        await self.invite(user)
        await user.call("POST", f"{self.path}/join", {})

    async def kick(self):
        await self.reader.call("POST", f"{self.path}/kick", {"user_id": self.bot.id})

    async def invite(self, user=None):
        await self.reader.call("POST", f"{self.path}/invite", {"user_id": (user or self.bot).id})

    def refuse(self, *words, errcode="M_FORBIDDEN"):
        """Synapse's spam checker refuses messages that hold any of these, and no others."""
        draft = self._refused.with_suffix(".new")
        draft.write_text(json.dumps(dict.fromkeys(words, errcode)), encoding="utf-8")
        draft.replace(self._refused)

    def fail_next(self, status, body=None, headers=None, after=0, times=1, path=None, about=""):
        """Answer sends, or requests whose path holds `path`, without the homeserver seeing them."""
        self.proxy.faults.append(
            Fault(status, "" if body is None else body, headers, after, times, path, about=about)
        )

    def drop_next_reply(self, after=0, times=1, path=None, hold=False, about=""):
        """The send takes effect; then the connection closes, or with `hold` stays silent."""
        self.proxy.faults.append(
            Fault(None, after=after, times=times, path=path, hold=hold, about=about)
        )

    @property
    def proxy(self):
        assert self._proxy, "this needs a room made with proxied=True"
        return self._proxy

    @property
    def requests(self):
        return list(self.proxy.requests)

    @property
    def sends(self):
        return [request for request in self.requests if request.is_send]

    @property
    def down(self):
        """While set, every request gets a 503."""
        return self.proxy.down

    @down.setter
    def down(self, value):
        self.proxy.down = value

    @property
    def hang(self):
        """While set, requests wait. Those whose client gives up never reach the homeserver."""
        return self.proxy.hang

    @hang.setter
    def hang(self, value):
        self.proxy.hang = value
