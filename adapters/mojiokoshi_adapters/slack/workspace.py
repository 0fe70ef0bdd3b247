"""Who the bot is, and which channel the settings mean."""

import difflib
import unicodedata
from dataclasses import dataclass
from typing import Any

from mojiokoshi_adapters.slack.api import Api, expected_shape
from mojiokoshi_adapters.slack.errors import BOT_TOKEN_FIX, invite, missing_scope
from mojiokoshi_relay.adapter import NeedsOperator


@dataclass(frozen=True, slots=True)
class Workspace:
    id: str
    name: str
    scopes: frozenset[str]
    """Empty if Slack did not say."""


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    name: str
    private: bool
    archived: bool
    joined: bool


def address(team: str, channel: str) -> str:
    return f"slack:{team}:{channel}"


async def sign_in(api: Api) -> Workspace:
    # Slack would accept these, and with a user's token the minutes would be posted as that person.
    if api.token.startswith(("xapp-", "xoxp-")):
        raise NeedsOperator("bot_token holds another kind of Slack token", BOT_TOKEN_FIX)
    reply = await api.read("auth.test")
    scopes = frozenset(reply.headers.get("X-OAuth-Scopes", "").replace(",", " ").split())
    api.bot = reply.body.get("user") or api.bot
    with expected_shape():
        team = reply.body["team_id"]
    return Workspace(team, reply.body.get("team") or team, scopes)


async def joined_channels(api: Api) -> list[Conversation]:
    listed = api.pages("users.conversations", "channels", types="public_channel,private_channel")
    return [_conversation(channel) async for channel in listed]


async def usable_channel(api: Api, workspace: Workspace, wanted: str) -> Conversation:
    """The channel with this id or "#name", provided that the bot can work in it."""
    if wanted.startswith("#"):
        channel = _named(wanted[1:], await joined_channels(api), api.bot)
    else:
        reply = await api.read("conversations.info", channel=wanted)
        channel = _conversation(reply.body.get("channel"))
    if channel.archived:
        raise NeedsOperator(
            f"#{channel.name} is archived", "unarchive it, or set another `channel`"
        )
    if not channel.joined:
        raise NeedsOperator(f"the bot is not in #{channel.name}", invite(api.bot))
    # History is read only after a lost reply: a bad moment to learn that it is not allowed.
    for scope in ("chat:write", "groups:history" if channel.private else "channels:history"):
        if workspace.scopes and scope not in workspace.scopes:
            raise missing_scope(scope)
    return channel


def _named(name: str, channels: list[Conversation], bot: str) -> Conversation:
    by_name = {_folded(channel.name): channel for channel in channels}
    exact = next((channel for channel in channels if channel.name == name), None)
    if channel := exact or by_name.get(_folded(name)):
        return channel
    near = difflib.get_close_matches(_folded(name), by_name, n=1)
    hint = f" (did you mean #{by_name[near[0]].name}?)" if near else ""
    raise NeedsOperator(
        f"the bot is in no channel named #{name}", f"check the name{hint}, or {invite(bot)}"
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _conversation(channel: Any) -> Conversation:
    with expected_shape():
        return Conversation(
            id=channel["id"],
            name=channel.get("name") or channel["id"],
            private=bool(channel.get("is_private")),
            archived=bool(channel.get("is_archived")),
            # A list of the bot's own channels leaves this field out.
            joined=bool(channel.get("is_member", True)),
        )
