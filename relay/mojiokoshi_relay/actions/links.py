"""Gives the running relay an overlay link, or stops a meeting. Both go through the store."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from mojiokoshi_relay.actions.transcripts import checked_text
from mojiokoshi_relay.config import LINK_SOURCE, Config
from mojiokoshi_relay.config.selection import objections_to_link
from mojiokoshi_relay.model.links import AskedLink, StoredLink
from mojiokoshi_relay.model.transcript import Clock, Session
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.store import links, stops, transcripts
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import UsageError
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.translation import Text
from mojiokoshi_relay.util.waiting import wait_for_answer

WAIT_SECONDS: float = 20
MOST_TITLE_LENGTH = 100
_MOST_PASTED_LENGTH = 10_000


async def relay(
    store: SideConnection,
    config: Config,
    pasted: str,
    title: str,
    source: str | None,
    to: Sequence[str] | None,
) -> Session:
    """Asks the running relay to take a link from now on, and waits until its meeting is stored.

    `to` overrides `match` and `hours`, and None follows them. A meeting that is being relayed
    already is returned as it is.
    """
    link = parsed(pasted)
    asked = planned(config, StoredLink(link.base_url, link.token), title, source, to)
    return await until_taken(store, asked)


async def stop(store: SideConnection, session_key: int) -> None:
    """Stops a meeting for good, from this call on. Waits a while for a running relay to end it."""

    def is_settled(db: Transaction) -> bool:
        return session_key not in stops.waiting(db) or not store.has_active_relay(db)

    await asyncio.to_thread(store.call_ahead_of_relay, ask_to_stop, session_key, time.time)
    await wait_for_answer(partial(store.run, is_settled), WAIT_SECONDS)


def unfinished(db: Transaction) -> dict[int, Session]:
    """Gives, by key, the live and the interrupted meetings, to which a link may lead."""
    found = *transcripts.live_sessions(db), *transcripts.interrupted_sessions(db)
    return {each.key: each for each in found}


def parsed(pasted: str) -> Link:
    checked_text(Text("the link"), pasted, _MOST_PASTED_LENGTH)
    try:
        return Link.parse(pasted)
    except ValueError as error:
        raise UsageError(str(error)) from None


def checked_title(typed: str) -> str:
    return short_name(checked_text(Text("the title"), typed.strip(), MOST_TITLE_LENGTH))


def objections(config: Config, title: str, source: str, now: float) -> dict[str, str | None]:
    """Gives each of the source's destinations with why it would refuse a link now, or None.

    If the config has only one source, `source` is ignored.
    """
    if len(config.sources) <= 1:
        source = next(iter(config.sources), LINK_SOURCE)
    selections = {each.name: each.selection for each in config.destinations_of(source)}
    return objections_to_link(selections, checked_title(title), now)


def planned(
    config: Config, link: StoredLink, title: str, source: str | None, to: Sequence[str] | None
) -> AskedLink:
    chosen = {each.name: each for each in map(config.destination, to or ())}
    known = list(config.sources) or [LINK_SOURCE]
    if source and source not in known:
        raise problems.NO_SOURCE.mistake(name=short_name(source))
    named = {each.source for each in chosen.values()} | ({source} if source else set())
    # One server's meeting must not reach another's channels, nor slip past its exclusions.
    if len(named) > 1:
        raise problems.OTHER_SOURCE.mistake()
    if not named and len(known) > 1:
        raise problems.WHICH_SOURCE.mistake()
    names = None if to is None else tuple(chosen)
    return AskedLink(link, next(iter(named), known[0]), checked_title(title), names)


async def until_taken(store: SideConnection, asked: AskedLink) -> Session:
    if not await store.run(store.has_active_relay):
        raise problems.NO_RELAY_FOR_LINK.error()
    asking = asyncio.ensure_future(store.run(links.ask, asked, WAIT_SECONDS))
    try:
        key = await asyncio.shield(asking)
        await wait_for_answer(
            lambda: store.run(lambda db: any(links.answer_to(db, key))), WAIT_SECONDS
        )
    finally:
        # The link is withdrawn even if the caller is cancelled while it is being stored.
        answer = await store.run(links.withdraw, await asking)
    if answer.session is None:
        raise answer.failure or problems.LINK_NOT_TAKEN.error()
    return answer.session


def ask_to_stop(db: Transaction, session_key: int, wall: Clock) -> None:
    """Stores a request to stop a live or interrupted meeting, so that it never goes on."""
    if (session := transcripts.session_by_key(db, session_key)) is None:
        raise problems.NO_MEETING.mistake(id=session_key)
    if session.may_go_on:
        stops.ask(db, session_key, wall)
