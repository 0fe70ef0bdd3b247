"""Decides which relay is to hold which source. Every relay comes to the same answer by itself."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from mojiokoshi_relay.model.relays import Offer, Share
from mojiokoshi_relay.store.holdings import Survey


@dataclass
class Group:
    """Sources that only one relay at a time may run."""

    sources: frozenset[str]
    relay: int
    """The relay that is to run the group."""
    able: Collection[int]
    """The relays whose configs have the same sources of the group as that relay's config."""
    is_held: bool


def divided(survey: Survey) -> list[Group]:
    """Divides the sources among the relays as evenly as the groups allow, with few moves."""
    loads = dict.fromkeys(survey.offers, 0)
    groups = []
    held_first = sorted(
        _tied(survey), key=lambda each: (each.isdisjoint(survey.holders), -len(each), min(each))
    )
    for sources in held_first:
        groups.append(group := _placed(sources, survey, loads))
        loads[group.relay] += len(sources)
    while move := _best_move(groups, loads):
        group, taker = move
        loads[group.relay] -= len(group.sources)
        loads[taker] += len(group.sources)
        group.relay = taker
    return groups


def to_run(relay: int, groups: Iterable[Group], survey: Survey) -> set[str]:
    """Gives the sources that `relay` is to hold now. It gains a group once no other holds any."""
    own = survey.offers[relay].sources
    return {
        source
        for group in groups
        if group.relay == relay
        for is_free in [all(survey.holders.get(each, relay) == relay for each in group.sources)]
        for source in group.sources
        if source in own and (is_free or survey.holders.get(source) == relay)
    }


def share_of(relay: int, held: set[str], groups: Iterable[Group], survey: Survey) -> Share:
    """Gives the share of a relay that holds the sources `held`.

    The holder of the first source also owns the removed sources, once all configs agree on names.
    """
    own = survey.offers[relay]
    elsewhere = {name: key for name, key in survey.holders.items() if key != relay}
    other_destinations = {
        destination
        for key, offer in survey.offers.items()
        for name, source in offer.sources.items()
        if elsewhere.get(name) == key
        for destination in source.destinations
    }
    agreed = all(_names(offer) == _names(own) for offer in survey.offers.values())
    first = next(each.sources for each in groups if min(own.sources) in each.sources)
    return Share(
        frozenset(held),
        frozenset({*own.sources, *elsewhere}.difference(held)),
        agreed and first <= held and elsewhere.keys() <= own.sources.keys(),
        frozenset(other_destinations.difference(*_names(own).values())),
    )


def _names(offer: Offer) -> dict[str, set[str]]:
    return {name: set(source.destinations) for name, source in offer.sources.items()}


def _tied(survey: Survey) -> set[frozenset[str]]:
    users: dict[tuple[str, str], set[str]] = defaultdict(set)
    offered = Counter(name for offer in survey.offers.values() for name in offer.sources)
    keys: dict[str, set[str]] = defaultdict(set)
    for offer in survey.offers.values():
        for name, source in offer.sources.items():
            keys[source.key_digest].add(name)
            for destination in source.destinations:
                users["destination", destination].add(name)
                for shared in survey.ties.get(destination, ()):
                    users["shared", shared].add(name)
    for digest, names in keys.items():
        if digest and any(offered[name] < len(survey.offers) for name in names):
            # These may be one source that has been renamed in some of the configs.
            users["key", digest] = names
    for name, destination in survey.owed:
        if others := users.get(("destination", destination)):
            others.add(name if name in offered else min(offered))
    groups = {name: frozenset([name]) for name in offered}
    for names in users.values():
        if len(joined := {groups[name] for name in names}) > 1:
            whole = frozenset[str]().union(*joined)
            groups.update(dict.fromkeys(whole, whole))
    return set(groups.values())


def _placed(sources: frozenset[str], survey: Survey, loads: Mapping[int, int]) -> Group:
    runs = {key: sources & offer.sources.keys() for key, offer in survey.offers.items()}
    holds = Counter(survey.holders.get(name) for name in sources)
    relay = min(runs, key=lambda key: (-len(runs[key]), -holds[key], loads[key], key))
    return Group(
        sources, relay, [key for key in runs if runs[key] == runs[relay]], holds[relay] > 0
    )


def _best_move(groups: Iterable[Group], loads: Mapping[int, int]) -> tuple[Group, int] | None:
    """Gives the move that evens the loads most. A running group moves only if no other helps."""
    best, most = None, (False, 0)
    for group in groups:
        taker, size = min(group.able, key=lambda key: (loads[key], key)), len(group.sources)
        gain = size * (loads[group.relay] - loads[taker] - size)
        if gain > 0 and (not group.is_held, gain) > most:
            best, most = (group, taker), (not group.is_held, gain)
    return best
