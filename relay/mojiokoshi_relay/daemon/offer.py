"""What a relay tells the others: of its config, and of what its destinations share."""

import dataclasses
import hashlib
import os
import socket
from collections.abc import Iterable, Mapping

import structlog
from pydantic import BaseModel

from mojiokoshi_relay.adapter import Channel
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.daemon.unit import unit_configs
from mojiokoshi_relay.model.relays import Offer, OfferedSource
from mojiokoshi_relay.util.problems import CONFIGS_DIFFER
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.waiting import revealed
from mojiokoshi_relay.util.wording import Style

log = structlog.get_logger()

_EACH_RELAYS_OWN = {"store", "listen", "web", "web_url", "log_level", "log_format"}


def offer_of(config: Config, shares: bool) -> Offer:
    top = {key: value for key, value in config.top if key not in _EACH_RELAYS_OWN}
    # Which class an adapter is depends on what is installed.
    destinations = [vars(each) | {"adapter_class": None} for each in config.destinations.values()]
    sources = {
        name: OfferedSource(sorted(unit.destinations), digest(unit.api_key) if unit.api_key else "")
        for name, unit in (unit_configs(config) if shares else {}).items()
    }
    whole = top, config.sources, {each["name"]: each for each in destinations}
    return Offer(f"{socket.gethostname()}:{os.getpid()}", digest(whole), shares, sources)


def compare(own: Offer, offers: Iterable[Offer], differed: bool) -> bool:
    """Tells whether another relay's config differs, and logs it when the answer changes."""
    others = [each.name for each in offers if each.config_digest != own.config_digest]
    if others and not differed:
        log.warning(CONFIGS_DIFFER.cause, relays=others, fix=CONFIGS_DIFFER.fix)
    elif differed and not others:
        log.info("the relays' configs agree again")
    return bool(others)


def ties_of(destination: Destination, channel: Channel) -> set[str]:
    """Gives a destination's ties: the things in one process's memory that it may share.

    All destinations with the same tie must run in the same process.
    """
    limits = {
        each.name for each in (*channel.post_limits, *channel.edit_limits) if not each.divided
    }
    # Meetings in one channel know of each other. A terminal or a file has no limits.
    shared = {channel.command_connection, channel.address if limits else None}
    if destination.requests_per_minute is None:
        shared |= limits
    return {digest(each) for each in shared if each}


def digest(value: object) -> str:
    """Gives a hash that is the same in every process, and safe to store even for a secret."""
    return hashlib.sha256(_written(value).encode()).hexdigest()[:16]


def _written(value: object) -> str:
    match value:
        case Secret():
            return repr(revealed([value]))
        case Style():
            return f"{value.words.language} {value.zone}"
        case BaseModel():
            return _written(dict(value))
        case Mapping():
            return _written(set(map(_written, value.items())))
        case set() | frozenset():
            return repr(sorted(map(_written, value)))
        case list() | tuple():
            return f"[{', '.join(map(_written, value))}]"
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return _written([getattr(value, each.name) for each in dataclasses.fields(value)])
    return repr(value)
