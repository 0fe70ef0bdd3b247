"""The questions that set a Slack destination up, at a terminal or on the page."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import aiohttp

from mojiokoshi_adapters.slack.api import Api
from mojiokoshi_adapters.slack.app_token import AppToken
from mojiokoshi_adapters.slack.manifest import creation_link
from mojiokoshi_adapters.slack.settings import API_URL
from mojiokoshi_adapters.slack.workspace import joined_channels, sign_in
from mojiokoshi_relay.adapter import NeedsOperator, Questions, Secret, Text

_TRIES = 3


async def interview(ask: Questions, http: aiohttp.ClientSession) -> dict[str, Any]:
    given_url = os.environ.get("SLACK_API_URL", "").strip()
    questions = _Interview(ask, given_url or API_URL, http)
    bot_token = await questions.bot_token()
    settings: dict[str, Any] = {
        "bot_token": Secret(bot_token),
        "channel": await questions.channel(bot_token),
    }
    if app_token := await questions.app_token():
        settings["app_token"] = Secret(app_token)
    if given_url:
        settings["api_url"] = given_url
    return settings


@dataclass(frozen=True, slots=True)
class _Interview:
    ask: Questions
    url: str
    http: aiohttp.ClientSession

    def words(self, text: Text) -> str:
        return text.translated(self.ask.language)

    def say(self, *texts: Text) -> None:
        for text in texts:
            self.ask.say(self.words(text))

    async def bot_token(self) -> str:
        self.say(
            Text("The relay posts through a Slack app of your own. If you have one, go to step 3."),
            Text("1. Open this link. It shows Slack's form for a new app, already filled in."),
        )
        self.ask.say(Text(creation_link()))
        self.say(
            Text("2. Choose your workspace, and press Next and then Create."),
            Text("3. Under OAuth & Permissions, press Install to Workspace, and allow it."),
            Text("4. Copy the Bot User OAuth Token from that page, and paste it below."),
        )
        question = Text("Bot User OAuth Token (starts with xoxb-)")
        return await self._token(question, lambda token: sign_in(Api(token, self.url, self.http)))

    async def app_token(self) -> str:
        self.say(
            Text(
                "With one more token, anyone in the channel can pause the posts with /minutes. "
                "If you do not need that, leave it blank."
            ),
            Text("1. In the app's settings, open Basic Information and find App-Level Tokens."),
            Text("2. Press Generate Token and Scopes, and add the scope connections:write."),
            Text("3. Press Generate, copy the token, and paste it below."),
        )
        question = Text("App-Level Token for /minutes (starts with xapp-)")
        return await self._token(
            question, lambda token: AppToken(token, self.url, self.http).check(), optional=True
        )

    async def channel(self, token: str) -> str:
        """The chosen channel's id, which outlasts a renaming."""
        workspace = await sign_in(api := Api(token, self.url, self.http))
        invited = False
        while True:
            channels = [each for each in await joined_channels(api, workspace) if not each.archived]
            channels.sort(key=lambda channel: channel.name)
            if channels:
                names = [self._label(each.name, each.private) for each in channels]
                # Workspaces of one organisation can use the same name.
                names = [
                    f"{name} ({channel.id})" if names.count(name) > 1 else name
                    for name, channel in zip(names, channels, strict=True)
                ]
                question = self.words(Text("Which channel should get the minutes?"))
                chosen = self.ask.choose(question, [*names, self.words(Text("Another channel"))])
                if chosen < len(channels):
                    return channels[chosen].id
            elif invited:
                self.say(Text("The app is in no channel yet."))
            invite = Text("In the channel for the minutes, send /invite @{bot}", bot=api.bot)
            self.ask.choose(self.words(invite), [self.words(Text("I have sent it"))])
            invited = True

    def _label(self, name: str, private: bool) -> str:
        return self.words(Text("#{name} (private)", name=name)) if private else f"#{name}"

    async def _token(
        self, question: Text, check: Callable[[str], Awaitable[object]], optional: bool = False
    ) -> str:
        tries = 0
        while token := self.ask.secret(self.words(question), optional=optional):
            try:
                await check(token := Secret(token).reveal())
                break
            except NeedsOperator as problem:
                if (tries := tries + 1) == _TRIES:
                    raise
                refused = Text(
                    "That token does not work: {cause}. To fix it, {fix}.",
                    cause=str(problem),
                    fix=problem.fix,
                )
                self.say(refused)
        return token
