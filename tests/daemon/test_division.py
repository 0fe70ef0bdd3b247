"""Who is to hold which source."""

import random
from collections import Counter

import pytest

from mojiokoshi_relay.daemon.sharing.division import divided, share_of, to_run
from mojiokoshi_relay.model.relays import Offer, OfferedSource
from mojiokoshi_relay.store.holdings import Survey


def offer(names):
    """Each source has one destination, named as it is but in upper case."""
    return Offer(shares=True, sources={name: OfferedSource([name.upper()]) for name in names})


def survey_of(names, relays, **ties):
    return Survey(dict.fromkeys(relays, offer(names)), {}, ties, [])


def settle(survey, seed=0):
    """Lets the relays act in any order until none would. Gives how many sources were given up."""
    rng, moves = random.Random(seed), 0
    for _ in range(200):
        groups = divided(survey)
        held = {key: {n for n, k in survey.holders.items() if k == key} for key in survey.offers}
        wanted = {key: to_run(key, groups, survey) for key in survey.offers}
        if not (unsettled := [key for key in wanted if wanted[key] != held[key]]):
            return moves
        key = rng.choice(unsettled)
        assert survey.holders.keys().isdisjoint(wanted[key] - held[key])
        survey.holders.update(dict.fromkeys(wanted[key], key))
        for name in held[key] - wanted[key]:
            del survey.holders[name]
            moves += 1
    raise AssertionError("the sources never come to rest")


def loads(survey):
    counted = Counter(survey.holders.values())
    return sorted(counted[key] for key in survey.offers)


def remove(survey, relay):
    del survey.offers[relay]
    for name in [name for name, key in survey.holders.items() if key == relay]:
        del survey.holders[name]


@pytest.mark.parametrize("seed", range(10))
def test_a_joiner_gets_only_its_share_and_a_leaver_disturbs_nobody(seed):
    survey = survey_of("abcdefghijkl", [1])
    assert (settle(survey, seed), loads(survey)) == (0, [12])
    for key, moves in ((2, 6), (3, 4), (4, 3)):
        survey.offers[key] = survey.offers[1]
        assert (settle(survey, seed), loads(survey)) == (moves, [12 // key] * key)
    remove(survey, 2)
    assert (settle(survey, seed), loads(survey)) == (0, [4, 4, 4])


def test_any_ties_come_to_rest_whole_and_no_move_would_even_them():
    for seed in range(100):
        rng, names = random.Random(seed), [f"s{n}" for n in range(20)]
        survey = survey_of(names, range(1, rng.randint(2, 6)))
        survey.holders.update({name: rng.choice(list(survey.offers)) for name in names[:12]})
        users = {name: rng.randrange(15) for name in names}
        survey.ties.update({name.upper(): [str(user)] for name, user in users.items()})
        settle(survey, seed)
        assert survey.holders.keys() == set(names)
        assert len({(users[name], survey.holders[name]) for name in names}) == len(
            {*users.values()}
        )
        counted = Counter(survey.holders.values())
        for name, key in survey.holders.items():
            assert counted[key] - loads(survey)[0] <= list(users.values()).count(users[name])


def test_a_tie_holds_through_a_third_source():
    survey = survey_of("abcd", [1, 2], A=["slack"], B=["slack", "matrix"], C=["matrix"])
    settle(survey)
    assert survey.holders == {"a": 1, "b": 1, "c": 1, "d": 2}


def test_a_source_goes_only_to_a_relay_whose_config_has_it():
    survey = Survey({1: offer("a"), 2: offer("abcd")}, {}, {}, [])
    settle(survey)
    assert survey.holders == {"a": 1, "b": 2, "c": 2, "d": 2}
    share = share_of(1, {"a"}, divided(survey), survey)
    assert [share.owns(name) for name in ("a", "b", "left")] == [True, False, False]
    assert share.other_destinations == {"B", "C", "D"}


@pytest.mark.parametrize("renamed", [OfferedSource(["out"]), OfferedSource(["other"], "key")])
def test_a_source_that_one_config_has_renamed_runs_once_and_stays(renamed):
    offers = {1: Offer(sources={"new": renamed})}
    offers[2] = Offer(sources={"old": OfferedSource(["out"], "key"), **offer("ab").sources})
    survey = Survey(offers, dict.fromkeys(["old", "a", "b"], 2), {}, [])
    assert settle(survey) == 0 and "new" not in survey.holders
    remove(survey, 2)
    settle(survey)
    assert survey.holders == {"new": 1}


def test_an_unfinished_meeting_is_brought_to_its_destination():
    survey = survey_of("abcd", [1, 2, 3, 4])
    settle(survey)
    survey.owed.extend([("b", "C"), ("left", "D"), ("a", "REMOVED")])
    settle(survey)
    holders, groups = survey.holders, divided(survey)
    assert holders["b"] == holders["c"] != holders["a"] == holders["d"]
    shares = {k: share_of(k, to_run(k, groups, survey), groups, survey) for k in survey.offers}
    assert [key for key, share in shares.items() if share.owns("left")] == [holders["d"]]
