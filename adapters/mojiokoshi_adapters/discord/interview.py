"""The questions that `moji-relay init` asks about a Discord destination."""

from collections.abc import Awaitable, Callable
from typing import Any

from mojiokoshi_adapters.discord.settings import parse_thread, parse_webhook
from mojiokoshi_relay.adapter import AdapterError, Channel, NeedsOperator, Questions, Secret

_WORDS = {
    "en": {
        "how": "In Discord, open Edit Channel > Integrations > Webhooks, create a webhook"
        " and press Copy Webhook URL.",
        "url": "Webhook URL",
        "malformed": "That is not a webhook URL. It starts with https://discord.com/api/webhooks/",
        "refused": "That URL does not work ({reason}). Copy it again.",
        "unchecked": "The URL could not be checked ({reason}). Run `moji-relay check` later.",
        "found": "Found it: {name}",
        "thread": "To post in an existing thread, paste its link (or just press Enter)",
        "no thread": "That is not a thread's link. Right-click the thread, then Copy Link.",
    },
    "ja": {
        "how": "Discord で「チャンネルの編集」→「連携サービス」→「ウェブフック」を開き、"
        "ウェブフックを作って「ウェブフックURLをコピー」を押してください。",
        "url": "ウェブフックの URL",
        "malformed": "ウェブフックの URL ではないようです。"
        "https://discord.com/api/webhooks/ で始まるものを貼り付けてください。",
        "refused": "この URL は使えません（{reason}）。もう一度コピーしてください。",
        "unchecked": "URL を確認できませんでした（{reason}）。"
        "あとで `moji-relay check` を実行してください。",
        "found": "確認できました: {name}",
        "thread": "既存のスレッドに投稿する場合はそのリンク（不要ならそのまま Enter）",
        "no thread": "スレッドのリンクではないようです。"
        "スレッドを右クリックして「リンクをコピー」を選んでください。",
    },
}

TryOut = Callable[[Secret], Awaitable[Channel]]


async def interview(ask: Questions, try_out: TryOut) -> dict[str, Any]:
    words = _WORDS[ask.language]
    ask.say(words["how"])
    url = await _ask_url(ask, words, try_out)
    settings: dict[str, Any] = {"webhook_url": url}
    if not parse_webhook(url.reveal()).thread_id and (thread := _ask_thread(ask, words)):
        settings["thread_id"] = thread
    return settings


async def _ask_url(ask: Questions, words: dict[str, str], try_out: TryOut) -> Secret:
    while True:
        url = Secret(ask.secret(words["url"]))
        try:
            parse_webhook(url.reveal())
        except (ValueError, NeedsOperator):
            ask.say(words["malformed"])
            continue
        try:
            ask.say(words["found"].format(name=(await try_out(url)).name))
        except AdapterError as error:
            # Typing it again mends a dead URL, but not a network that is down.
            if isinstance(error, NeedsOperator) and not error.retry:
                ask.say(words["refused"].format(reason=error))
                continue
            ask.say(words["unchecked"].format(reason=error))
        return url


def _ask_thread(ask: Questions, words: dict[str, str]) -> str | None:
    while answer := ask.text(words["thread"], default=""):
        try:
            return parse_thread(answer)
        except ValueError:
            ask.say(words["no thread"])
    return None
