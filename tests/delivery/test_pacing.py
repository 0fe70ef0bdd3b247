"""How a rate budget is spent and shared, in virtual time."""

import random
from itertools import pairwise

import pytest

from bench.models import Discord, Matrix, Slack
from bench.simulation import Talk, p95, refused_share, relay
from bench.speech import Said, spoken, steady
from mojiokoshi_relay.adapter import NotSent
from mojiokoshi_relay.demo.sample import SAMPLE

pytestmark = pytest.mark.virtual_time
on_platforms = pytest.mark.parametrize("platform", [Slack, Discord, Matrix])


def edits(room):
    return [call for call in room.calls if call.content.lines and not call.posting]


@on_platforms
def test_with_budget_to_spare_lines_and_revisions_go_out_at_once(platform):
    talk = Talk(platform().room(), steady(10, every=14, refined_after=7))
    relay(talk)
    # The first line follows the header.
    assert max(talk.line_lags()[1:] + talk.revision_lags()) < 0.1


@pytest.mark.parametrize("one_channel", [False, True])
def test_a_talkative_meeting_takes_no_more_than_its_share(one_channel):
    server = Matrix()
    rooms = [server.room()] * 3 if one_channel else [server.room() for _ in range(3)]
    # Too much for the whole budget, even in full messages.
    flood = Talk(rooms[0], steady(30, every=2, word="flood " * 600))
    others = [Talk(rooms[n], steady(25, every=4, word=f"quiet{n}")) for n in (1, 2)]
    relay(flood, *others)
    assert max(flood.line_lags()) > 100
    assert max(lag for talk in others for lag in talk.line_lags()) < 25


def test_channels_share_a_workspaces_edits_evenly():
    server = Slack()
    # Each is revised once all is posted, and so needs an edit for every line.
    said = [u._replace(refinements=((100, f"{u.final}!"),)) for u in steady(20, every=4)]
    talks = [Talk(server.room(), said) for _ in range(4)]
    relay(*talks)
    made = ((call.at, n) for n, talk in enumerate(talks) for call in edits(talk.room))
    order = sorted(each for each in made if each[0] > 100)
    assert len(order) > 70
    assert all({n for _, n in order[at : at + 6]} == {0, 1, 2, 3} for at in range(64))
    assert refused_share(talk.room for talk in talks) < 0.02


@on_platforms
def test_a_revision_is_shown_while_speech_takes_the_whole_budget(platform):
    first, *rest = steady(70, every=1, word="long " * 300)
    talk = Talk(platform().room(), [first._replace(refinements=((40, "corrected"),)), *rest])
    relay(talk)
    assert talk.revision_lags()[0] < 20


@on_platforms
def test_several_revisions_in_one_message_are_one_edit(platform):
    said = [
        Said("Aoi", n, 5, f"said {n}", ((40, f"revised {n}"), (41 + n, f"again {n}")))
        for n in range(3)
    ]
    room = platform().room()
    room.fault = lambda now, posting: NotSent("down") if 39 < now < 45 else None
    relay(Talk(room, said))
    (edit,) = (call for call in edits(room) if not call.error)
    assert [line.text for line in edit.content.lines] == ["again 0", "again 1", "again 2"]


@pytest.mark.parametrize("within", [8, 20])
def test_when_edits_fall_behind_lines_wait_as_long_as_refinements_take(within):
    server, rng = Slack(), random.Random(1)
    talks = [
        Talk(server.room(), spoken(SAMPLE, rng, seconds=120, refined_within=within))
        for _ in range(8)
    ]
    relay(*talks)
    lags = [lag for talk in talks for lag in talk.line_lags()]
    assert 0.7 * within < p95(lags) < within + 1
    # Unhelped, a meeting's last revisions would be minutes late.
    assert p95(lag for talk in talks for lag in talk.revision_lags()[-10:]) < 30


def test_lines_stop_waiting_once_the_edits_have_caught_up():
    said = [u._replace(refinements=((95, f"{u.final}!"),)) for u in steady(30, every=3)]
    talk = Talk(Slack().room(), [*said, *steady(60, every=3, start=100, word="later")])
    relay(talk)
    assert talk.line_lags()[30] > 10
    assert max(talk.line_lags()[-10:]) < 0.1


@on_platforms
def test_requests_per_minute_slows_posts_and_edits_alike(platform):
    talk = Talk(platform().room(), steady(60, every=2, refined_after=3))
    relay(talk, requests_per_minute=6)
    assert min(after.at - before.at for before, after in pairwise(talk.room.calls)) >= 10
    assert max(talk.line_lags()) < 25


def test_requests_per_minute_replaces_the_adapters_own_pacing():
    talk = Talk(Discord(per_minute=600).room(), steady(60, every=1))
    relay(talk, requests_per_minute=120)
    assert max(talk.line_lags()[5:]) < 0.1


def test_a_servers_stated_wait_outranks_requests_per_minute():
    talk = Talk(Matrix().room(), steady(60, every=1))
    relay(talk, requests_per_minute=600)
    waits = [(a.error.seconds, b.at - a.at) for a, b in pairwise(talk.room.calls) if a.error]
    assert waits and all(waited >= stated for stated, waited in waits)
