"""`init`: a few questions, and then a config that works."""

import asyncio
import contextlib
import os.path
import signal
from itertools import count
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import typer
from pydantic import ValidationError

from mojiokoshi_relay.adapter import Interviewer
from mojiokoshi_relay.app.connections import Connections, open_connections
from mojiokoshi_relay.cli.commands import run
from mojiokoshi_relay.cli.commands.check import try_all, warn
from mojiokoshi_relay.cli.commands.sessions import recent
from mojiokoshi_relay.cli.common import can_write, configured, service_api
from mojiokoshi_relay.cli.prompts import Prompts
from mojiokoshi_relay.config.adapters import broken, usable_adapters
from mojiokoshi_relay.config.keys import DEFAULT_BASE_URL, SourceKeys
from mojiokoshi_relay.config.load import local_zone, refuse_quotes
from mojiokoshi_relay.config.save import save
from mojiokoshi_relay.model.transcript import SessionInfo
from mojiokoshi_relay.util import logs
from mojiokoshi_relay.util.disk import no_room, shortage
from mojiokoshi_relay.util.errors import AdapterError, UsageError, explained
from mojiokoshi_relay.util.secret import Secret

Table = dict[str, Any]

_FIRST = ("slack", "discord", "matrix")
_DEMO_SPEED = 1.5


def init(file: Path) -> None:
    refuse_quotes(file)
    if os.path.exists(file):
        raise UsageError(f"{file} exists already; edit it, or name a new file with --config")
    if not can_write(file):
        raise UsageError(f"cannot write {file}; run this in a folder that you can write to")
    if words := shortage(file):
        raise no_room(file, words)
    logs.configure("error", "text", ())
    ask = Prompts()
    # asyncio's own handler would put off Ctrl-C until the question had been answered.
    signal.signal(signal.SIGINT, lambda *frame: signal.default_int_handler(*frame))
    document = asyncio.run(_interview(ask))
    save(document, file)
    ask.say(ask.pick(f"\n{file} に保存しました。", f"\nSaved {file}."))
    option = "" if file == Path("config.toml") else f' --config "{file}"'
    # The config is saved, so to leave now is only to decline the rest.
    with contextlib.suppress(typer.Abort):
        if not _try_out(ask, file):
            mend = ask.pick("FAILED の行を直してから確認: ", "Mend what FAILED, then run: ")
            ask.say(f"\n{mend}moji-relay check{option}")
    start = ask.pick("配信を始めるには: ", "To start relaying: ")
    ask.say(f"\n{start}moji-relay {'run' if 'sources' in document else 'join'}{option}")


def _try_out(ask: Prompts, file: Path) -> bool:
    """False if the check failed."""
    config = configured(file)
    warn(config)
    wanted = ask.confirm(ask.pick("接続を確認しますか？", "Check that it works?"), True)
    if wanted and not asyncio.run(try_all(config)):
        return False
    sample = ask.pick("見本の会議を実際に投稿してみますか？", "Post a sample meeting for real?")
    if ask.confirm(sample, False):
        run.demo(file, _DEMO_SPEED)
    return True


async def _interview(ask: Prompts) -> Table:
    ask.language = ("ja", "en")[ask.choose("言語 / Language", ["日本語", "English"])]
    document: Table = {"language": ask.language, **_timezone()}
    destinations: Table = {}
    async with open_connections() as connections:
        source, sessions = await _source(ask, connections)
        another = ask.pick("\n投稿先をもう一つ追加しますか？", "\nAdd another destination?")
        while not destinations or ask.confirm(another, False):
            if table := await _destination(ask, connections):
                names = (f"{table['adapter']}{n if n > 1 else ''}" for n in count(1))
                name = next(name for name in names if name not in destinations)
                destinations[name] = table | _match(ask, sessions)
    return (
        document
        | ({"sources": {"team": source}} if source else {})
        | {"destinations": destinations}
    )


def _timezone() -> Table:
    """Written down, so that the config means the same on a server that keeps UTC."""
    name = str(local_zone())
    return {"timezone": name} if name in available_timezones() else {}


async def _source(ask: Prompts, connections: Connections) -> tuple[Table, list[SessionInfo]]:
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
        table = {"api_key": Secret(key)} | ({} if url == DEFAULT_BASE_URL else {"base_url": url})
        try:
            keys = SourceKeys.model_validate(table)
            return table, await recent(service_api(connections, keys, ask.say))
        except ValidationError:
            ask.say(ask.pick("URL は https:// から入力してください。", "Begin it with https://."))
        except AdapterError as error:
            ask.say(ask.pick("確認できませんでした: ", "That did not work: ") + explained(error))
            if ask.confirm(ask.pick("このまま保存しますか？", "Keep it all the same?"), False):
                return table, []
    return {}, []


async def _destination(ask: Prompts, connections: Connections) -> Table | None:
    usable = usable_adapters()
    classes = {name: usable[name] for name in (*_FIRST, *usable) if name in usable}
    names = [
        name
        for name, adapter in classes.items()
        if issubclass(adapter, Interviewer) or not adapter.Settings.model_fields
    ]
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


def _match(ask: Prompts, sessions: list[SessionInfo]) -> Table:
    titles = list(dict.fromkeys(info.title for info in sessions if info.title.strip()))
    if not titles:
        return {}
    options = [ask.pick(f"「{title}」だけ", f'Only "{title}"') for title in titles]
    question = ask.pick("どの会議を配信しますか？", "Which meetings should go there?")
    chosen = ask.choose(question, [ask.pick("すべての会議", "All of them"), *options])
    return {"match": {"title": [titles[chosen - 1]]}} if chosen else {}
