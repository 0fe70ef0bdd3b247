"""The commands that relay: `run`, `join` and `demo`."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import structlog

from mojiokoshi_relay.app import daemon
from mojiokoshi_relay.app.join import join as join_link
from mojiokoshi_relay.app.relay import Relay
from mojiokoshi_relay.cli.common import configured, destination_named, note, start_logging
from mojiokoshi_relay.cli.prompts import at_a_terminal, confirmed
from mojiokoshi_relay.config import LINK_SOURCE, Config
from mojiokoshi_relay.config.load import is_exposed, parse
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.store import health
from mojiokoshi_relay.store.database import transaction
from mojiokoshi_relay.store.lock import has_active_relay
from mojiokoshi_relay.util.errors import NeedsOperator, UsageError, explained

log = structlog.get_logger()

_PROMPT = "/link のオーバーレイ URL を貼り付け / Paste the overlay link (Enter to quit): "
# A relay that starts at log-in has a terminal, but perhaps nobody to answer.
_ANSWER_SECONDS = 60


def run(file: Path, from_now: bool) -> None:
    config = _loaded(file)
    sources = {destination.source for destination in config.destinations.values()}
    if LINK_SOURCE in sources or not any(config.sources[name].api_key for name in sources):
        raise UsageError(
            "`run` finds sessions with an API key: add [sources.NAME] with an api_key, "
            "or use `moji-relay join`, which needs none"
        )
    if not from_now and at_a_terminal() and _was_stopped_by_hand(config):
        from_now = not confirmed(config.style.words.ask_after_stop, _ANSWER_SECONDS)
    if sys.platform == "win32":
        asyncio.run(daemon.run(config, from_now))
    else:
        import uvloop

        uvloop.run(daemon.run(config, from_now))


def join(file: Path, url: str | None, to: Sequence[str], from_now: bool) -> None:
    config = _narrowed(_loaded(file), to)
    if url is not None:
        _join(config, _link(url), from_now)
        return
    failed = False
    while pasted := _ask():
        try:
            if not _join(config, _link(pasted), from_now):
                return
            failed = False
        except UsageError as error:
            note(f"error: {error}")
        except NeedsOperator as problem:
            note(f"error: {explained(problem)}")
            failed = True
    if failed:
        sys.exit(1)


def demo(file: Path | None, speed: float) -> None:
    from mojiokoshi_relay.demo.play import show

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
    destinations = {destination.name: destination for destination in chosen}
    left_out = frozenset(config.destinations.keys() - destinations.keys())
    return replace(config, destinations=destinations, left_out=left_out)


def _was_stopped_by_hand(config: Config) -> bool:
    try:
        with transaction(location := config.store_location(), create=False) as db:
            return health.stopped_by_hand(db) and not has_active_relay(location, db)
    except NeedsOperator:
        # The daemon says what is wrong with the store, or waits for it. To ask is the safe side.
        return True


def _link(pasted: str) -> Link:
    try:
        return Link.parse(pasted)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _join(config: Config, link: Link, from_now: bool) -> bool:
    """False if a signal stopped it."""
    asks = not from_now and at_a_terminal()
    skips_start = asks and not confirmed(config.style.words.ask_before_join)

    async def relay_one(relay: Relay) -> bool:
        await join_link(relay, link, from_now, skips_start)
        return True

    if is_exposed(link.base_url):
        log.warning("this link is not encrypted, so others can read the speech")
    return bool(asyncio.run(daemon.run_until_signal(config, relay_one)))


def _ask() -> str:
    print(_PROMPT, end="", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        return ""
