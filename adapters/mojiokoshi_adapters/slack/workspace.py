"""Who the bot is, and which channel the settings mean."""

import difflib
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mojiokoshi_adapters.slack.api import Api, expected_shape
from mojiokoshi_adapters.slack.errors import BOT_TOKEN_FIX, ROTATION_FIX, invite, missing_scope
from mojiokoshi_relay.adapter import AdapterError, NeedsOperator, Text


@dataclass(frozen=True, slots=True)
class Workspace:
    id: str
    name: str
    org_wide: bool
    rotates_tokens: bool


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
        raise NeedsOperator(Text("bot_token holds another kind of Slack token"), BOT_TOKEN_FIX)
    if api.token.startswith("xoxe-"):
        raise NeedsOperator(
            Text("bot_token holds a refresh token, which cannot post"), ROTATION_FIX
        )
    found = (await api.read("auth.test")).body
    api.bot = found.get("user") or api.bot
    with expected_shape():
        team = found.get("team_id") or found["enterprise_id"]
    return Workspace(
        team,
        found.get("team") or team,
        org_wide=bool(found.get("is_enterprise_install")),
        rotates_tokens=api.token.startswith("xoxe.") or bool(found.get("expires_in")),
    )


async def joined_channels(api: Api, workspace: Workspace) -> list[Conversation]:
    places: list[dict[str, str]] = [{}]
    if workspace.org_wide:
        teams = [team async for team in api.pages("auth.teams.list", "teams")]
        with expected_shape():
            places = [{"team_id": team["id"]} for team in teams]
    channels = [
        _conversation(channel)
        for place in places
        async for channel in api.pages(
            "users.conversations", "channels", types="public_channel,private_channel", **place
        )
    ]
    # A channel that workspaces share is listed for each.
    return list({channel.id: channel for channel in channels}.values())


async def usable_channel(api: Api, workspace: Workspace, wanted: str) -> Conversation:
    """Gives the channel with this id or "#name", provided that the bot can work in it."""
    if wanted.startswith("#"):
        channel = _named(wanted[1:], await joined_channels(api, workspace), api.bot)
    else:
        reply = await api.read("conversations.info", channel=wanted)
        channel = _conversation(reply.body.get("channel"))
    if channel.archived:
        raise NeedsOperator(
            Text("#{name} is archived", name=channel.name),
            Text("unarchive it, or set another `channel`"),
        )
    if not channel.joined:
        raise NeedsOperator(Text("the bot is not in #{name}", name=channel.name), invite(api.bot))
    if api.scopes and "chat:write" not in api.scopes:
        raise missing_scope("chat:write")
    return channel


async def check_extras(api: Api, channel: Conversation) -> None:
    """Checks that files and search work, and leaves any problem in `api.problems`.

    Otherwise a problem would show only after a lost reply, or at a meeting's end.
    """
    api.needs_scope("files", "files:write")
    api.needs_scope("search", "groups:history" if channel.private else "channels:history")
    if not api.scopes:
        with suppress(AdapterError):
            await api.read("conversations.history", channel=channel.id, limit="1")
        # Slack discards an upload that is never completed.
        with suppress(AdapterError):
            await api.form("files.getUploadURLExternal", filename="check.txt", length="1")


def _named(name: str, channels: list[Conversation], bot: str) -> Conversation:
    by_name = {_folded(channel.name): channel for channel in channels}
    alike = [channel for channel in channels if _folded(channel.name) == _folded(name)]
    found = [channel for channel in alike if channel.name == name] or alike
    found = [channel for channel in found if not channel.archived] or found
    # Workspaces of one organisation can use the same name, and have different readers.
    if len(found) > 1:
        raise NeedsOperator(
            Text("the bot is in several channels named #{name}", name=name),
            Text("set `channel` to the link of one"),
        )
    if found:
        return found[0]
    near = difflib.get_close_matches(_folded(name), by_name, n=1)
    hint = Text(" (did you mean #{name}?)", name=by_name[near[0]].name) if near else ""
    raise NeedsOperator(
        Text("the bot is in no channel named #{name}", name=name),
        Text("check the name{hint}, or {invite}", hint=hint, invite=invite(bot)),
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
