"""The questions that set a Discord destination up, at a terminal or on the page."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mojiokoshi_adapters.discord.settings import DiscordSettings, parse_thread, parse_webhook
from mojiokoshi_relay.adapter import AdapterError, Channel, NeedsOperator, Questions, Secret, Text

TryOut = Callable[[DiscordSettings], Awaitable[Channel]]
"""Opens the webhook, and looks for the thread that the settings name."""


async def interview(ask: Questions, try_out: TryOut) -> dict[str, Any]:
    for text in (
        Text(
            "The relay posts through a webhook, an address for posting in one channel. To make "
            "one you need the Manage Webhooks permission."
        ),
        Text("1. In Discord, open Edit Channel for the channel that should get the minutes."),
        Text("2. Under Integrations, open Webhooks and press New Webhook."),
        Text("3. Press Copy Webhook URL, and paste it below."),
    ):
        ask.say(text)
    url, channel = await _ask_url(ask, try_out)
    settings: dict[str, Any] = {"webhook_url": url}
    if not parse_webhook(url.reveal()).thread_id and (
        thread := await _ask_thread(ask, try_out, url, channel)
    ):
        settings["thread_id"] = thread
    return settings


async def _ask_url(ask: Questions, try_out: TryOut) -> tuple[Secret, Channel | None]:
    while True:
        url = Secret(await ask.secret(Text("Webhook URL")))
        try:
            parse_webhook(url.reveal())
        except (ValueError, NeedsOperator):
            start = "https://discord.com/api/webhooks/"
            ask.say(Text("That is not a webhook URL. It starts with {start}", start=start))
            continue
        try:
            channel = await try_out(DiscordSettings(webhook_url=url))
        except AdapterError as error:
            # Typing it again mends a dead URL, but not a network that is down.
            if isinstance(error, NeedsOperator) and not error.retry:
                ask.say(Text("That URL does not work ({why}). Copy it again.", why=str(error)))
                continue
            ask.say(Text("The URL could not be checked just now ({why}).", why=str(error)))
            return url, None
        ask.say(Text("Found it: {name}", name=channel.name))
        return url, channel


async def _ask_thread(
    ask: Questions, try_out: TryOut, url: Secret, channel: Channel | None
) -> str | None:
    question = Text("Link to a thread to post in (leave it blank for the channel itself)")
    while answer := await ask.text(question, default=""):
        try:
            thread = parse_thread(answer)
        except ValueError:
            ask.say(Text("That is not a thread's link. Right-click the thread, then Copy Link."))
            continue
        if channel is None:
            return thread
        # A fault that may pass says nothing against the thread.
        with suppress(AdapterError):
            try:
                found = await try_out(DiscordSettings(webhook_url=url, thread_id=thread))
            except NeedsOperator as error:
                ask.say(
                    Text(
                        "That link cannot be used ({why}). Paste another, or leave it blank.",
                        why=str(error),
                    )
                )
                continue
            if found.address == channel.address:
                ask.say(Text("That link is the channel's own, so the posts go in no thread."))
                return None
        return thread
    return None
