"""The questions that set a Matrix destination up, at a terminal or on the page."""

import json
import secrets
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import aiohttp

from mojiokoshi_adapters.asking import patiently
from mojiokoshi_adapters.matrix.client import (
    DEVICE_NAME,
    Client,
    Json,
    body_of,
    discover,
    is_relay_device,
    nested,
    path,
)
from mojiokoshi_adapters.matrix.errors import errcode, is_forbidden, login_refusal, refusal
from mojiokoshi_adapters.matrix.room import shown_name
from mojiokoshi_adapters.matrix.settings import parse_homeserver, parse_room
from mojiokoshi_relay.adapter import AdapterError, Login, Questions, Secret, Text

_STATE = ["m.room.name", "m.room.canonical_alias", "m.room.tombstone"]
_NOTHING: Json = {"not_types": ["*"]}
_ROOM_LIST = {
    "account_data": _NOTHING,
    "room": {
        "state": {"types": _STATE},
        "timeline": {"types": _STATE, "limit": 1},
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    },
}
_BY_PASSWORD = Text("User name and password (the password is not saved)")
_WILL_EXPIRE = Text(
    "This token will expire, and posting will stop then. Ask the homeserver's admin for one that "
    "does not."
)


async def interview(ask: Questions, http: aiohttp.ClientSession) -> dict[str, Any]:
    questions = _Interview(ask)
    client, user = await questions.account(await questions.homeserver(http))
    room = await questions.room(client, user)
    return {"homeserver": client.base, "access_token": Secret(client.token), "room": room}


@dataclass(frozen=True, slots=True)
class _Interview:
    ask: Questions

    async def homeserver(self, http: aiohttp.ClientSession) -> Client:
        self.ask.say(
            Text(
                "The relay posts from a Matrix account of its own, so make one first. Its "
                "homeserver is the server that it was made on: for @minutes:example.org, that is "
                "example.org."
            )
        )
        while True:
            answer = await self.ask.text(Text("Homeserver (such as matrix.example.org)"))
            try:
                return Client(http, await discover(http, parse_homeserver(answer)))
            except (ValueError, AdapterError) as error:
                self.ask.say(Text("That address does not work: {why}", why=str(error)))

    async def account(self, anonymous: Client) -> tuple[Client, str]:
        question = Text("How should the relay sign in? Use an account made for it.")
        ways = [_BY_PASSWORD, Text("Paste an access token")]
        takes_passwords = await _takes_passwords(anonymous)
        if not takes_passwords:
            self.ask.say(
                Text(
                    "This homeserver takes no passwords. Ask its admin for an access token that "
                    "does not expire."
                )
            )
        while True:
            try:
                if takes_passwords and await self.ask.choose(question, ways) == 0:
                    token = await self._log_in(anonymous)
                else:
                    token = Secret(await self.ask.secret(Text("Access token"))).reveal()
                client = replace(anonymous, token=token)
                identity = await patiently(self.ask, client.whoami)
                if not await _can_encrypt(client, identity) and await self._signs_in_anew(
                    takes_passwords
                ):
                    client = replace(anonymous, token=await self._log_in(anonymous))
                    identity = await patiently(self.ask, client.whoami)
                # The Matrix Authentication Service gives such tokens to chat apps.
                if client.token.startswith("mat_"):
                    self.ask.say(_WILL_EXPIRE)
                return client, identity["user_id"]
            except AdapterError as error:
                self.ask.say(Text("Could not sign in: {why}", why=str(error)))

    async def _log_in(self, anonymous: Client) -> str:
        user = await self.ask.text(Text("User name of the relay's account"))
        password = await self.ask.secret(Text("Password"))
        log_in = partial(patiently, self.ask, partial(_new_login, anonymous, user, password))
        login = await self.ask.log_in((anonymous.base, user, Secret(password)), log_in)
        if login.expires:
            self.ask.say(_WILL_EXPIRE)
        return login.token.reveal()

    async def _signs_in_anew(self, takes_passwords: bool) -> bool:
        self.ask.say(
            Text(
                "This token cannot post in encrypted rooms: it belongs to another app, or to no "
                "device. The relay needs a login of its own for those."
            )
        )
        options = [_BY_PASSWORD, Text("Keep this token, for a room without encryption")]
        return (
            takes_passwords
            and await self.ask.choose(Text("Sign in as a new device?"), options) == 0
        )

    async def room(self, client: Client, user: str) -> str:
        self.ask.say(Text("Invite {user} to the room first. It may be encrypted.", user=user))
        self.ask.say(
            Text(
                "In an encrypted room, people can read the posts only on devices that they have "
                "verified in their Matrix app."
            )
        )
        others = [Text("I have invited it: load the list again"), Text("Another room, by its link")]
        before = None
        while True:
            try:
                rooms = await _usable_rooms(client)
            except AdapterError as error:
                # The room can still be pasted.
                self.ask.say(Text("The rooms could not be listed: {why}", why=str(error)))
                rooms = {}
            else:
                if rooms == before:
                    self.ask.say(Text("No new invitation has come yet."))
                before = rooms
            choice = await self.ask.choose(Text("Which room?"), [*rooms.values(), *others])
            if choice < len(rooms):
                return list(rooms)[choice]
            if choice > len(rooms):
                return await self._pasted_room()

    async def _pasted_room(self) -> str:
        while True:
            answer = await self.ask.text(Text("The room's address or link"))
            try:
                parse_room(answer)
            except ValueError:
                self.ask.say(
                    Text("Give it as #minutes:example.org, or paste the room's Share link.")
                )
            else:
                return answer


async def _new_login(anonymous: Client, user: str, password: str) -> Login:
    """Logs in by password. A refusal is a plain `AdapterError`, since a retry would not help."""
    # Asking for no refresh token is what makes the access token last.
    request = {
        "type": "m.login.password",
        "identifier": {
            "type": "m.id.user",
            "user": user if ":" in user else user.removeprefix("@"),
        },
        "password": password,
        "initial_device_display_name": DEVICE_NAME,
    }
    reply = await anonymous.ask("POST", path("login"), json=request)
    if is_forbidden(reply):
        raise AdapterError(login_refusal(reply))
    if reply.status in (400, 404, 405):
        raise AdapterError(
            Text("this homeserver may not take passwords; ask its admin for an access token")
        )
    if not (token := str(body_of(reply).get("access_token", ""))):
        raise refusal(reply)

    async def log_out(http: aiohttp.ClientSession) -> None:
        await Client(http, anonymous.base, token).post(path("logout"), {})

    return Login(Secret(token), log_out, expires="expires_in_ms" in reply.body)


async def _takes_passwords(anonymous: Client) -> bool:
    """Tells whether the homeserver takes passwords. Gives True on doubt: the login will tell."""
    try:
        reply = await anonymous.ask("GET", path("login"))
    except AdapterError:
        return True
    if isinstance(flows := reply.body.get("flows"), list):
        return any(isinstance(f, dict) and f.get("type") == "m.login.password" for f in flows)
    # A server that has only OAuth 2.0 answers with this code.
    return errcode(reply) != "M_UNRECOGNIZED"


async def _can_encrypt(client: Client, identity: Json) -> bool:
    """Tells whether the token's device is free for the relay's keys.

    It gives True on doubt, since `check` will tell.
    """
    user, device_id = identity["user_id"], identity.get("device_id")
    if not device_id:
        return False
    try:
        listed = nested(await client.keys_of(user), "device_keys", user, device_id)
    except AdapterError:
        return True
    return not listed or is_relay_device(listed)


async def _usable_rooms(client: Client) -> dict[str, str]:
    """Gives the rooms' labels by id. Only a sync lists invitations, all that a new account has."""
    # Synapse can answer a sync from its cache if the filter is the same, so no two are.
    wanted = _ROOM_LIST | {"presence": {"not_types": ["*", secrets.token_hex(8)]}}
    synced = await client.get(path("sync"), filter=json.dumps(wanted), set_presence="offline")
    rooms = synced.get("rooms", {})
    names = {}
    for room_id, room in (rooms.get("join", {}) | rooms.get("invite", {})).items():
        state = {
            event["type"]: event.get("content", {})
            for section in ("invite_state", "state", "timeline")
            for event in room.get(section, {}).get("events", ())
        }
        if "m.room.tombstone" not in state:
            name = shown_name(state.get("m.room.name", {}).get("name"))
            alias = shown_name(state.get("m.room.canonical_alias", {}).get("alias"))
            label = f"{name} ({alias})" if name and alias else name or alias
            names[room_id] = label or Text("A room without a name")
    counts = Counter(names.values())
    labels = {
        room_id: Text("{name} ({which})", name=name, which=shown_name(room_id))
        if counts[name] > 1
        else name
        for room_id, name in names.items()
    }
    return dict(sorted(labels.items(), key=lambda item: item[1]))
