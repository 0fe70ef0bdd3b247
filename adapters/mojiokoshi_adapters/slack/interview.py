"""The questions of `moji-relay init`."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp

from mojiokoshi_adapters.slack.api import Api
from mojiokoshi_adapters.slack.app_token import AppToken
from mojiokoshi_adapters.slack.settings import API_URL
from mojiokoshi_adapters.slack.workspace import joined_channels, sign_in
from mojiokoshi_relay.adapter import NeedsOperator, Questions, Secret

_TRIES = 3

_WORDS = {
    "en": {
        "intro": "Create the Slack app first, as docs/slack.md shows.",
        "bot_token": "Bot User OAuth Token (starts with xoxb-)",
        "app_token": "App-Level Token for /minutes (starts with xapp-; Enter to skip)",
        "refused": "That token does not work: {cause}. To fix it, {fix}.",
        "channel": "Which channel should get the minutes?",
        "private": " (private)",
        "other": "Another channel",
        "invite": "In the channel, send /invite @{bot} and then press Enter here",
    },
    "ja": {
        "intro": "先に docs/ja/slack.md の手順で Slack アプリを作ってください。",
        "bot_token": "Bot User OAuth Token（xoxb- で始まります）",
        "app_token": "/minutes 用の App-Level Token（xapp- で始まります。使わないなら Enter）",
        "refused": "このトークンは使えません。コピーし直してください（{cause}）。",
        "channel": "どのチャンネルに投稿しますか？",
        "private": "（プライベート）",
        "other": "ほかのチャンネル",
        "invite": "投稿先のチャンネルで /invite @{bot} と送信してから、Enter を押してください",
    },
}


async def interview(ask: Questions, http: aiohttp.ClientSession) -> dict[str, Any]:
    words = _WORDS.get(ask.language, _WORDS["en"])
    given_url = os.environ.get("SLACK_API_URL", "").strip()
    url = given_url or API_URL

    async def working_token(key: str, check: Callable[[str], Awaitable[object]]) -> str:
        tries = 0
        while token := ask.secret(words[key], optional=key == "app_token"):
            try:
                await check(Secret(token).reveal())
                break
            except NeedsOperator as problem:
                if (tries := tries + 1) == _TRIES:
                    raise
                ask.say(words["refused"].format(cause=problem, fix=problem.fix))
        return token

    ask.say(words["intro"])
    bot_token = await working_token("bot_token", lambda token: sign_in(Api(token, url, http)))
    settings: dict[str, Any] = {
        "bot_token": Secret(bot_token),
        "channel": await _channel(ask, words, Api(bot_token, url, http)),
    }
    if app_token := await working_token("app_token", lambda t: AppToken(t, url, http).check()):
        settings["app_token"] = Secret(app_token)
    if given_url:
        settings["api_url"] = given_url
    return settings


async def _channel(ask: Questions, words: dict[str, str], api: Api) -> str:
    """The chosen channel's id, which outlasts a renaming."""
    workspace = await sign_in(api)
    while True:
        channels = [each for each in await joined_channels(api, workspace) if not each.archived]
        channels.sort(key=lambda channel: channel.name)
        if channels:
            names = [f"#{c.name}{words['private'] if c.private else ''}" for c in channels]
            # Workspaces of one organisation can use the same name.
            names = [
                f"{name} ({channel.id})" if names.count(name) > 1 else name
                for name, channel in zip(names, channels, strict=True)
            ]
            chosen = ask.choose(words["channel"], [*names, words["other"]])
            if chosen < len(channels):
                return channels[chosen].id
        ask.text(words["invite"].format(bot=api.bot), default="")
