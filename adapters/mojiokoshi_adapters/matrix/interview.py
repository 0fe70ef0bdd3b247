"""The questions of `moji-relay init`."""

import json
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from mojiokoshi_adapters.matrix.client import Client, Json, body_of, discover, path
from mojiokoshi_adapters.matrix.errors import errcode, is_forbidden
from mojiokoshi_adapters.matrix.settings import parse_homeserver, parse_room
from mojiokoshi_relay.adapter import AdapterError, NotSent, Questions, RateLimited, Secret

_STATE = ["m.room.name", "m.room.canonical_alias", "m.room.encryption", "m.room.tombstone"]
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

    def words(self, en: str, ja: str) -> str:
        return ja if self.ask.language == "ja" else en

    async def homeserver(self, http: aiohttp.ClientSession) -> Client:
        question = self.words(
            "Homeserver (such as matrix.example.org)", "ホームサーバー（例: matrix.example.org）"
        )
        while True:
            answer = self.ask.text(question)
            try:
                return Client(http, await discover(http, parse_homeserver(answer)))
            except (ValueError, AdapterError) as error:
                failed = self.words("That did not work", "ホームサーバーに接続できませんでした")
                self.ask.say(f"{failed}: {error}")

    async def account(self, anonymous: Client) -> tuple[Client, str]:
        question = self.words(
            "How should the relay sign in? Use an account made for it.",
            "ログイン方法を選んでください（中継専用のアカウントをおすすめします）",
        )
        ways = [
            self.words(
                "User name and password (the password is not saved)",
                "ユーザー名とパスワード（パスワードは保存しません）",
            ),
            self.words("Paste an access token", "アクセストークンを貼り付ける"),
        ]
        takes_passwords = await _takes_passwords(anonymous)
        if not takes_passwords:
            self.ask.say(
                self.words(
                    "This homeserver takes no passwords. Ask its admin for an access token that "
                    "does not expire.",
                    "このホームサーバーにはパスワードでログインできません。"
                    "期限のないアクセストークンを管理者に発行してもらってください。",
                )
            )
        while True:
            try:
                if takes_passwords and self.ask.choose(question, ways) == 0:
                    token = await self._log_in(anonymous)
                else:
                    pasted = self.ask.secret(self.words("Access token", "アクセストークン"))
                    token = Secret(pasted).reveal()
                client = replace(anonymous, token=token)
                user = (await client.whoami())["user_id"]
                # What the Matrix Authentication Service gives to chat apps.
                if token.startswith("mat_"):
                    self._warn_of_expiry()
                return client, user
            except RateLimited as error:
                minutes = int((error.seconds or 0) // 60) + 1
                self.ask.say(
                    self.words(
                        f"Too many attempts. Wait {minutes} min before the next.",
                        f"試行回数が多すぎます。{minutes} 分ほど待ってからやり直してください。",
                    )
                )
            except AdapterError as error:
                failed = self.words("Could not sign in", "ログインできませんでした")
                self.ask.say(f"{failed}: {error}")

    async def _log_in(self, anonymous: Client) -> str:
        user = self.ask.text(self.words("User name", "ユーザー名"))
        # Asking for no refresh token is what makes the access token last.
        request = {
            "type": "m.login.password",
            "identifier": {
                "type": "m.id.user",
                "user": user if ":" in user else user.removeprefix("@"),
            },
            "password": self.ask.secret(self.words("Password", "パスワード")),
            "initial_device_display_name": "mojiokoshi-relay",
        }
        reply = await anonymous.ask("POST", path("login"), json=request)
        if is_forbidden(reply):
            raise NotSent(
                self.words("wrong user name or password", "ユーザー名かパスワードが違います")
            )
        if reply.status in (400, 404, 405):
            raise NotSent(
                self.words(
                    "this homeserver may not take passwords; ask its admin for an access token",
                    "パスワードでログインできないサーバーのようです。"
                    "管理者にアクセストークンを発行してもらってください",
                )
            )
        if "expires_in_ms" in body_of(reply):
            self._warn_of_expiry()
        return str(reply.body.get("access_token", ""))

    def _warn_of_expiry(self) -> None:
        self.ask.say(
            self.words(
                "This token will expire, and posting will stop then. Ask the homeserver's admin "
                "for one that does not.",
                "このトークンには期限があり、切れると投稿が止まります。"
                "期限のないトークンを管理者に発行してもらってください。",
            )
        )

    async def room(self, client: Client, user: str) -> str:
        self.ask.say(
            self.words(
                f"The room must have encryption off, and {user} must be invited to it.",
                f"暗号化していないルームに {user} を招待しておいてください。",
            )
        )
        if rooms := await _usable_rooms(client):
            other = self.words("Another room", "ほかのルーム")
            choice = self.ask.choose(
                self.words("Which room?", "どのルームに投稿しますか"), [*rooms.values(), other]
            )
            if choice < len(rooms):
                return list(rooms)[choice]
        while True:
            answer = self.ask.text(
                self.words("The room's address or link", "ルームのアドレスまたはリンク")
            )
            try:
                parse_room(answer)
            except ValueError:
                self.ask.say(
                    self.words(
                        "Give it as #minutes:example.org, or paste the room's Share link.",
                        "#minutes:example.org の形で入力するか、共有リンクを貼り付けてください。",
                    )
                )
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
        if "m.room.encryption" not in state and "m.room.tombstone" not in state:
            name = state.get("m.room.name", {}).get("name")
            address = state.get("m.room.canonical_alias", {}).get("alias") or room_id
            label = f"{name} ({address})" if name else str(address)
            # Anyone can send an invitation, and this goes to a terminal.
            labels[room_id] = "".join(c if c.isprintable() else " " for c in label)
    return dict(sorted(labels.items(), key=lambda item: item[1]))
