"""The questions of set-up, at a terminal or on the page."""

import json
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from mojiokoshi_adapters.matrix.client import (
    DEVICE_NAME,
    Client,
    Json,
    body_of,
    discover,
    is_a_relays,
    nested,
    path,
)
from mojiokoshi_adapters.matrix.errors import errcode, is_forbidden, login_refusal
from mojiokoshi_adapters.matrix.settings import parse_homeserver, parse_room
from mojiokoshi_relay.adapter import AdapterError, NotSent, Questions, RateLimited, Secret, Text

_STATE = ["m.room.name", "m.room.canonical_alias", "m.room.tombstone"]
_NOTHING: Json = {"not_types": ["*"]}
_ROOM_LIST = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {
        "state": {"types": _STATE},
        "timeline": {"types": _STATE, "limit": 1},
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    },
}


async def interview(ask: Questions, http: aiohttp.ClientSession) -> dict[str, Any]:
    questions = _Interview(ask)
    client, user = await questions.account(await questions.homeserver(http))
    room = await questions.room(client, user)
    return {"homeserver": client.base, "access_token": Secret(client.token), "room": room}


@dataclass(frozen=True, slots=True)
class _Interview:
    ask: Questions

    def words(self, text: Text) -> str:
        return text.translated(self.ask.language)

    def say(self, text: Text) -> None:
        self.ask.say(self.words(text))

    async def homeserver(self, http: aiohttp.ClientSession) -> Client:
        while True:
            answer = self.ask.text(self.words(Text("Homeserver (such as matrix.example.org)")))
            try:
                return Client(http, await discover(http, parse_homeserver(answer)))
            except (ValueError, AdapterError) as error:
                self.say(Text("Could not reach the homeserver: {why}", why=str(error)))

    async def account(self, anonymous: Client) -> tuple[Client, str]:
        question = self.words(Text("How should the relay sign in? Use an account made for it."))
        ways = [
            self.words(Text("User name and password (the password is not saved)")),
            self.words(Text("Paste an access token")),
        ]
        takes_passwords = await _takes_passwords(anonymous)
        if not takes_passwords:
            self.say(
                Text(
                    "This homeserver takes no passwords. Ask its admin for an access token that "
                    "does not expire."
                )
            )
        while True:
            try:
                if takes_passwords and self.ask.choose(question, ways) == 0:
                    token = await self._log_in(anonymous)
                else:
                    token = Secret(self.ask.secret(self.words(Text("Access token")))).reveal()
                client = replace(anonymous, token=token)
                identity = await client.whoami()
                if not await _can_encrypt(client, identity) and self._signs_in_anew(
                    takes_passwords
                ):
                    client = replace(anonymous, token=await self._log_in(anonymous))
                    identity = await client.whoami()
                # What the Matrix Authentication Service gives to chat apps.
                if client.token.startswith("mat_"):
                    self._warn_of_expiry()
                return client, identity["user_id"]
            except RateLimited as error:
                minutes = int((error.seconds or 0) // 60) + 1
                self.say(
                    Text("Too many attempts. Wait {minutes} min before the next.", minutes=minutes)
                )
            except AdapterError as error:
                self.say(Text("Could not sign in: {why}", why=str(error)))

    async def _log_in(self, anonymous: Client) -> str:
        user = self.ask.text(self.words(Text("User name")))
        # Asking for no refresh token is what makes the access token last.
        request = {
            "type": "m.login.password",
            "identifier": {
                "type": "m.id.user",
                "user": user if ":" in user else user.removeprefix("@"),
            },
            "password": self.ask.secret(self.words(Text("Password"))),
            "initial_device_display_name": DEVICE_NAME,
        }
        reply = await anonymous.ask("POST", path("login"), json=request)
        if is_forbidden(reply):
            raise NotSent(login_refusal(reply))
        if reply.status in (400, 404, 405):
            raise NotSent(
                Text("this homeserver may not take passwords; ask its admin for an access token")
            )
        if "expires_in_ms" in body_of(reply):
            self._warn_of_expiry()
        return str(reply.body.get("access_token", ""))

    def _signs_in_anew(self, takes_passwords: bool) -> bool:
        self.say(
            Text(
                "This token cannot post in encrypted rooms: it belongs to another app, or to no "
                "device. The relay needs a login of its own for those."
            )
        )
        options = [
            self.words(Text("User name and password (the password is not saved)")),
            self.words(Text("Keep this token, for a room without encryption")),
        ]
        question = self.words(Text("Sign in as a new device?"))
        return takes_passwords and self.ask.choose(question, options) == 0

    def _warn_of_expiry(self) -> None:
        self.say(
            Text(
                "This token will expire, and posting will stop then. Ask the homeserver's admin "
                "for one that does not."
            )
        )

    async def room(self, client: Client, user: str) -> str:
        self.say(Text("Invite {user} to the room first. It may be encrypted.", user=user))
        if rooms := await _usable_rooms(client):
            options = [*rooms.values(), self.words(Text("Another room"))]
            choice = self.ask.choose(self.words(Text("Which room?")), options)
            if choice < len(rooms):
                return list(rooms)[choice]
        while True:
            answer = self.ask.text(self.words(Text("The room's address or link")))
            try:
                parse_room(answer)
            except ValueError:
                self.say(Text("Give it as #minutes:example.org, or paste the room's Share link."))
            else:
                return answer


async def _takes_passwords(anonymous: Client) -> bool:
    """True on doubt: the attempt will tell."""
    try:
        reply = await anonymous.ask("GET", path("login"))
    except AdapterError:
        return True
    if isinstance(flows := reply.body.get("flows"), list):
        return any(isinstance(f, dict) and f.get("type") == "m.login.password" for f in flows)
    # So answers a server that has only OAuth 2.0.
    return errcode(reply) != "M_UNRECOGNIZED"


async def _can_encrypt(client: Client, identity: Json) -> bool:
    """Whether the token's device is free for the relay's keys. True on doubt: `check` will tell."""
    user, device_id = identity["user_id"], identity.get("device_id")
    if not device_id:
        return False
    try:
        listed = nested(await client.keys_of(user), "device_keys", user, device_id)
    except AdapterError:
        return True
    return not listed or is_a_relays(listed)


async def _usable_rooms(client: Client) -> dict[str, str]:
    """Labels by room id. Only a sync lists invitations, which are all that a new account has."""
    try:
        synced = await client.get(
            path("sync"), filter=json.dumps(_ROOM_LIST), set_presence="offline"
        )
    except AdapterError:
        return {}  # The room can still be pasted, and the login is not lost.
    rooms = synced.get("rooms", {})
    labels = {}
    for room_id, room in (rooms.get("join", {}) | rooms.get("invite", {})).items():
        state = {
            event["type"]: event.get("content", {})
            for section in ("invite_state", "state", "timeline")
            for event in room.get(section, {}).get("events", ())
        }
        if "m.room.tombstone" not in state:
            name = state.get("m.room.name", {}).get("name")
            address = state.get("m.room.canonical_alias", {}).get("alias") or room_id
            label = f"{name} ({address})" if name else str(address)
            # Anyone can send an invitation, and this goes to a terminal.
            labels[room_id] = "".join(c if c.isprintable() else " " for c in label)
    return dict(sorted(labels.items(), key=lambda item: item[1]))
