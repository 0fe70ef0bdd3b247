"""The questions that set a Discord destination up, at a terminal or on the page."""

from collections.abc import Awaitable, Callable
from typing import Any

from mojiokoshi_adapters.discord.settings import parse_thread, parse_webhook
from mojiokoshi_relay.adapter import AdapterError, Channel, NeedsOperator, Questions, Secret, Text

TryOut = Callable[[Secret], Awaitable[Channel]]


async def interview(ask: Questions, try_out: TryOut) -> dict[str, Any]:
    _say(
        ask,
        Text("The relay posts through a webhook. You need the Manage Webhooks permission."),
        Text("1. In Discord, open Edit Channel for the channel that should get the minutes."),
        Text("2. Under Integrations, open Webhooks and press New Webhook."),
        Text("3. Press Copy Webhook URL, and paste it below."),
    )
    url = await _ask_url(ask, try_out)
    settings: dict[str, Any] = {"webhook_url": url}
    if not parse_webhook(url.reveal()).thread_id and (thread := _ask_thread(ask)):
        settings["thread_id"] = thread
    return settings


async def _ask_url(ask: Questions, try_out: TryOut) -> Secret:
    while True:
        url = Secret(ask.secret(Text("Webhook URL").translated(ask.language)))
        try:
            parse_webhook(url.reveal())
        except (ValueError, NeedsOperator):
            start = "https://discord.com/api/webhooks/"
            _say(ask, Text("That is not a webhook URL. It starts with {start}", start=start))
            continue
        try:
            _say(ask, Text("Found it: {name}", name=(await try_out(url)).name))
        except AdapterError as error:
            # Typing it again mends a dead URL, but not a network that is down.
            if isinstance(error, NeedsOperator) and not error.retry:
                _say(ask, Text("That URL does not work ({why}). Copy it again.", why=str(error)))
                continue
            _say(ask, Text("The URL could not be checked just now ({why}).", why=str(error)))
        return url


def _ask_thread(ask: Questions) -> str | None:
    question = Text("Link to a thread to post in (leave it blank for the channel itself)")
    while answer := ask.text(question.translated(ask.language), default=""):
        try:
            return parse_thread(answer)
        except ValueError:
            _say(ask, Text("That is not a thread's link. Right-click the thread, then Copy Link."))
    return None


def _say(ask: Questions, *texts: Text) -> None:
    for text in texts:
        ask.say(text.translated(ask.language))
