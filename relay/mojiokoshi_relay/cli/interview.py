"""The questions of `init`."""

import asyncio
import contextlib
import signal
from pathlib import Path
from typing import Any

import typer
from pydantic import ValidationError

from mojiokoshi_relay.adapter import Interviewer
from mojiokoshi_relay.app.connections import Connections, open_connections
from mojiokoshi_relay.app.init import NewConfig, offered_adapters
from mojiokoshi_relay.cli.commands.check import try_all, warn
from mojiokoshi_relay.cli.commands.demo import demo
from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, configured
from mojiokoshi_relay.cli.prompts import Prompts
from mojiokoshi_relay.config.adapters import broken
from mojiokoshi_relay.config.keys import DEFAULT_BASE_URL
from mojiokoshi_relay.util import logs
from mojiokoshi_relay.util.errors import AdapterError, explained

_DEMO_SPEED = 1.5


def interview(file: Path) -> None:
    new = NewConfig(file)
    logs.configure("error", "text", ())
    ask = Prompts()
    # asyncio's own handler would put off Ctrl-C until the question had been answered.
    signal.signal(signal.SIGINT, lambda *frame: signal.default_int_handler(*frame))
    asyncio.run(_fill_in(ask, new))
    new.save(ask.language)
    ask.say(ask.pick(f"\n{file} に保存しました。", f"\nSaved {file}."))
    option = "" if file == DEFAULT_CONFIG else f' --config "{file}"'
    # The config is saved, so to leave now is only to decline the rest.
    with contextlib.suppress(typer.Abort):
        if not _try_out(ask, file):
            mend = ask.pick("FAILED の行を直してから確認: ", "Mend what FAILED, then run: ")
            ask.say(f"\n{mend}moji-relay check{option}")
    start = ask.pick("配信を始めるには: ", "To start relaying: ")
    ask.say(f"\n{start}moji-relay {'run' if new.source else 'join'}{option}")


def _try_out(ask: Prompts, file: Path) -> bool:
    """False if the check failed."""
    config = configured(file)
    warn(config)
    wanted = ask.confirm(ask.pick("接続を確認しますか？", "Check that it works?"), True)
    if wanted and not asyncio.run(try_all(config)):
        return False
    sample = ask.pick("見本の会議を実際に投稿してみますか？", "Post a sample meeting for real?")
    if ask.confirm(sample, False):
        demo(_DEMO_SPEED, file)
    return True


async def _fill_in(ask: Prompts, new: NewConfig) -> None:
    ask.language = ("ja", "en")[ask.choose("言語 / Language", ["日本語", "English"])]
    async with open_connections() as connections:
        titles = await _source(ask, new, connections)
        another = ask.pick("\n投稿先をもう一つ追加しますか？", "\nAdd another destination?")
        while not new.destinations or ask.confirm(another, False):
            if table := await _destination(ask, connections):
                new.add_destination(table, _title(ask, titles) if titles else None)


async def _source(ask: Prompts, new: NewConfig, connections: Connections) -> list[str]:
    ask.say(
        ask.pick(
            "\nAPI キー（mjk_live_…）があれば、会議を自動で見つけて配信します。"
            "Discord サーバーの管理者が発行できます。\n"
            "なければ Enter を押してください。会議のたびに /link の URL を貼り付けて使えます。",
            "\nWith an API key (mjk_live_…) meetings are found by themselves. "
            "The Discord server's admin can issue one.\n"
            "Without one, press Enter. You then paste the link from /link for each meeting.",
        )
    )
    while key := ask.secret(ask.pick("API キー", "API key"), optional=True):
        url = ask.text(ask.pick("文字おこしくんの URL", "The service's address"), DEFAULT_BASE_URL)
        try:
            return await new.set_key(key, url, connections, ask.say)
        except ValidationError:
            ask.say(ask.pick("URL は https:// から入力してください。", "Begin it with https://."))
        except AdapterError as error:
            ask.say(ask.pick("確認できませんでした: ", "That did not work: ") + explained(error))
            if ask.confirm(ask.pick("このまま保存しますか？", "Keep it all the same?"), False):
                return []
    new.source = {}
    return []


async def _destination(ask: Prompts, connections: Connections) -> dict[str, Any] | None:
    names = list(classes := offered_adapters())
    question = ask.pick("どこに投稿しますか？", "Where should the minutes go?")
    name = names[ask.choose(question, [name.capitalize() for name in names])]
    if not issubclass(adapter := classes[name], Interviewer):
        return {"adapter": name}
    try:
        return {"adapter": name, **await adapter.interview(ask, connections.platforms)}
    except AdapterError as error:
        ask.say(explained(error))
    except typer.Abort:
        raise
    except (Exception, SystemExit) as error:
        ask.say(explained(broken(name, "failed while asking", error)))
    return None


def _title(ask: Prompts, titles: list[str]) -> str | None:
    options = [ask.pick(f"「{title}」だけ", f'Only "{title}"') for title in titles]
    question = ask.pick("どの会議を配信しますか？", "Which meetings should go there?")
    chosen = ask.choose(question, [ask.pick("すべての会議", "All of them"), *options])
    return [None, *titles][chosen]
