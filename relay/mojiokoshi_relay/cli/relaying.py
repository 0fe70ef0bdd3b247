"""The commands that relay: `run`, `join` and `demo`."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import structlog

from mojiokoshi_relay import daemon, visits
from mojiokoshi_relay.cli.common import configured, destination_named, note, start_logging
from mojiokoshi_relay.config import LINK_SOURCE, Config
from mojiokoshi_relay.config.load import is_exposed, parse
from mojiokoshi_relay.problems import NeedsOperator, UsageError, explained
from mojiokoshi_relay.relay import Relay
from mojiokoshi_relay.source.link import Link

log = structlog.get_logger()

_PROMPT = "/link のオーバーレイ URL を貼り付け / Paste the overlay link (Enter to quit): "


def run(file: Path) -> None:
    config = _loaded(file)
    sources = {destination.source for destination in config.destinations.values()}
    if LINK_SOURCE in sources or not any(config.sources[name].api_key for name in sources):
        raise UsageError(
            "`run` finds sessions with an API key: add [sources.NAME] with an api_key, "
            "or use `moji-relay join`, which needs none"
        )
    if sys.platform == "win32":
        asyncio.run(daemon.run(config))
    else:
        import uvloop

        uvloop.run(daemon.run(config))


def join(file: Path, url: str | None, to: Sequence[str]) -> None:
    config = _narrowed(_loaded(file), to)
    if url is not None:
        try:
            link = Link.parse(url)
        except ValueError as error:
            raise UsageError(str(error)) from None
        _join(config, link)
        return
    while pasted := _ask():
        try:
            if not _join(config, Link.parse(pasted)):
                return
        except ValueError as error:
            note(f"error: {error}")
        except NeedsOperator as problem:
            note(f"error: {explained(problem)}")


def demo(file: Path | None, speed: float) -> None:
    from mojiokoshi_relay.demo.show import show

    if file:
        config = _loaded(file)
    else:
        config = parse({"destinations": {"terminal": {"adapter": "console"}}}, Path())
        start_logging(config, "warning")
    asyncio.run(show(config, speed))


def _loaded(file: Path) -> Config:
    config = configured(file, level=None)
    for warning in config.warnings:
        log.warning(warning)
    return config


def _narrowed(config: Config, names: Sequence[str]) -> Config:
    chosen = [destination_named(config, name) for name in names] or config.destinations.values()
    # One server's meeting must not reach another's channels, nor slip past its exclusions.
    if len({destination.source for destination in chosen}) > 1:
        raise UsageError("these destinations have different sources; name those of one with --to")
    return replace(config, destinations={destination.name: destination for destination in chosen})


def _join(config: Config, link: Link) -> bool:
    """False if a signal stopped it."""

    async def visit(relay: Relay) -> bool:
        await visits.join(relay, link)
        return True

    if is_exposed(link.base_url):
        log.warning("this link is not encrypted, so others can read the speech")
    return bool(asyncio.run(daemon.run_until_signal(config, visit)))


def _ask() -> str:
    print(_PROMPT, end="", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        return ""
