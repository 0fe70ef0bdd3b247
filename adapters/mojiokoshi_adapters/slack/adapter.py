"""The adapter's calls, as Slack's methods."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import aiohttp

from mojiokoshi_adapters.http import attempt, seconds
from mojiokoshi_adapters.slack import render
from mojiokoshi_adapters.slack.api import Api, expected_shape
from mojiokoshi_adapters.slack.app_token import AppToken
from mojiokoshi_adapters.slack.interview import interview
from mojiokoshi_adapters.slack.settings import SlackSettings
from mojiokoshi_adapters.slack.workspace import address, sign_in, usable_channel
from mojiokoshi_relay.adapter import (
    AdapterSettings,
    Channel,
    CommandHandler,
    Content,
    Limit,
    MessageGone,
    NotSent,
    OutcomeUnknown,
    Post,
    Questions,
    RateLimited,
    Receipt,
)

# Slack drops metadata whose type has a dot.
_EVENT_TYPE = "mojiokoshi_relay_post"
# How far our clock may run ahead of Slack's before a lost post is missed.
_CLOCK_SKEW_SECONDS = 600


class SlackAdapter:
    Settings: ClassVar[type[AdapterSettings]] = SlackSettings

    # Set by `open`.
    _api: Api
    _channel: str
    _post_limit: str
    _edit_limit: str

    def __init__(self, settings: SlackSettings, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._http = http

    @classmethod
    async def interview(cls, ask: Questions, http: aiohttp.ClientSession) -> Mapping[str, Any]:
        return await interview(ask, http)

    async def open(self) -> Channel:
        api = Api(self._settings.bot_token.reveal(), self._settings.api_url, self._http)
        workspace = await sign_in(api)
        channel = await usable_channel(api, workspace, self._settings.channel)
        if app_token := self._app_token():
            await app_token.check()
        place = address(workspace.id, channel.id)
        self._api, self._channel = api, channel.id
        self._post_limit, self._edit_limit = f"{place}:posts", f"slack:{workspace.id}:edits"
        return Channel(
            address=place,
            name=f"#{channel.name} in {workspace.name}",
            post_limits=(
                Limit(self._post_limit, per_second=1),
                Limit(f"slack:{workspace.id}:posts", per_second=300 / 60, burst=20),
            ),
            edit_limits=(Limit(self._edit_limit, per_second=50 / 60, burst=3),),
            command_connection=app_token.digest if app_token else None,
        )

    def fullness(self, content: Content) -> float:
        return render.fullness(content)

    async def post(self, post: Post) -> Receipt:
        body = render.message(post.content)
        body.update(
            render.INERT,
            channel=self._channel,
            metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": post.key}},
        )
        if post.thread:
            body["thread_ts"] = post.thread
        # A 429 does not say which limit it was. Blaming the channel's spares the other channels.
        return _receipt(post, await self._api.write("chat.postMessage", body, self._post_limit))

    async def edit(self, key: str, ref: str, content: Content) -> Receipt:
        body = render.message(content)
        body.update(channel=self._channel, ts=ref)
        await self._api.write("chat.update", body, self._edit_limit)
        return Receipt(ref)

    async def delete(self, key: str, ref: str) -> Receipt:
        body = {"channel": self._channel, "ts": ref}
        await self._api.write("chat.delete", body, self._edit_limit)
        return Receipt(ref)

    async def find(self, post: Post, sent_at: float) -> Receipt | None:
        method = "conversations.replies" if post.thread else "conversations.history"
        fields = {
            "channel": self._channel,
            "oldest": f"{max(sent_at - _CLOCK_SKEW_SECONDS, 0):.6f}",
            "include_all_metadata": "true",
        }
        if post.thread:
            fields["ts"] = post.thread
        try:
            async for message in self._api.pages(method, "messages", **fields):
                with expected_shape():
                    if _came_from(post, message):
                        return Receipt() if post.filename else _receipt(post, message)
        except MessageGone:
            # The thread is gone, and with it whatever was posted there.
            return None
        return None

    async def upload(self, post: Post, data: bytes) -> Receipt:
        try:
            file = await self._store(post.filename, data)
        except OutcomeUnknown as error:
            # Slack discards a file that is never shared.
            raise NotSent(str(error)) from None
        fields = {"files": json.dumps([{"id": file, "title": post.filename}])}
        if post.thread:
            fields["thread_ts"] = post.thread
        # Not `initial_comment`, which is markup.
        if blocks := render.blocks(post.content):
            fields["blocks"] = json.dumps(blocks)
        await self._api.form("files.completeUploadExternal", channel_id=self._channel, **fields)
        # Slack does not say which message shows the file.
        return Receipt()

    async def listen(self, handle: CommandHandler) -> None:
        # Bolt is slow to import, and most destinations take no commands.
        from mojiokoshi_adapters.slack import commands

        if app_token := self._app_token():
            await commands.listen(app_token, handle)

    def _app_token(self) -> AppToken | None:
        secret = self._settings.app_token
        return AppToken(secret.reveal(), self._settings.api_url, self._http) if secret else None

    async def _store(self, filename: str, data: bytes) -> str:
        """Hand Slack the bytes, unshared. Gives the file's id."""
        slot = await self._api.form(
            "files.getUploadURLExternal", filename=filename, length=str(len(data))
        )
        with expected_shape():
            url, file = slot.body["upload_url"], str(slot.body["file_id"])
        reply = await attempt(self._http, "Slack", "POST", url, data=data)
        if reply.status == 429:
            raise RateLimited(seconds(reply.headers.get("Retry-After")))
        if reply.status != 200:
            raise NotSent(f"Slack answered HTTP {reply.status} to the file")
        return file


def _receipt(post: Post, message: dict[str, Any]) -> Receipt:
    ts = message.get("ts")
    if not ts or not isinstance(ts, str):
        raise OutcomeUnknown("Slack's reply names no message")
    return Receipt(ts, thread=ts if post.opens_thread else None)


def _came_from(post: Post, message: dict[str, Any]) -> bool:
    # A shared file takes no metadata.
    if post.filename:
        return any(file.get("name") == post.filename for file in message.get("files") or ())
    metadata = message.get("metadata") or {}
    return metadata.get("event_type") == _EVENT_TYPE and (
        metadata.get("event_payload", {}).get("key") == post.key
    )
