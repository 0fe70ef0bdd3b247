"""What a reader sees when a platform refuses us, in virtual time."""

import random
from itertools import pairwise

import pytest

from bench.models import Discord, Matrix, Slack, TokenBucket, blamed
from bench.simulation import Talk, p95, relay
from bench.speech import steady
from mojiokoshi_relay.adapter import Channel, Limit, NotSent, RateLimited
from mojiokoshi_relay.delivery.pacing import Bucket, Pacer

pytestmark = pytest.mark.virtual_time
on_platforms = pytest.mark.parametrize("platform", [Slack, Discord, Matrix])


def shown(room):
    return [line for message in room.messages.values() for line in message.lines]


def presumed():
    return Bucket(*Matrix().room().channel.post_limits)


def flood(bucket, server, now, successes):
    """Sends whenever `bucket` allows. Gives the time at the end, and the number of refusals."""
    refusals = 0
    while successes:
        now += max(0, bucket.delay(now))
        bucket.take(now)
        now += 0.05
        if wait := server.wait(now):
            bucket.refused(now, wait)
            refusals += 1
        else:
            server.take(now)
            bucket.succeeded(now)
            successes -= 1
    return now, refusals


def refuse(room, call, *waits):
    """Answers the call of that number, and those after it, with a 429 for each wait."""

    def fault(now, posting):
        if 0 <= (index := len(room.calls) + 1 - call) < len(waits):
            return RateLimited(waits[index], blamed(room.channel, posting))
        return None

    room.fault = fault


@pytest.mark.parametrize("platform", [Slack, Discord])
def test_a_stated_wait_is_kept_and_disturbs_no_other_destination(platform):
    server = platform()
    refused, other = (Talk(server.room(), steady(15, every=4)) for _ in range(2))
    refuse(refused.room, 11, 4)
    relay(refused, other)

    refusal, *later = refused.room.calls[10:]
    # Slack limits each method by itself, so there an edit may go ahead.
    again = next(call for call in later if platform is Discord or call.posting == refusal.posting)
    assert refusal.error and again.at - refusal.at >= 4
    assert max(refused.line_lags()) < 5
    assert [line.text for line in shown(refused.room)] == [u.final for u in refused.utterances]
    assert max(other.line_lags()[3:]) < 0.1


@pytest.mark.parametrize(("allowed", "lag", "refusals"), [(30, 3, 0), (20, 6, 4)])
def test_a_limit_that_no_header_announces_is_kept_by_packing(allowed, lag, refusals):
    talk = Talk(Discord(per_minute=allowed).room(), steady(300, every=60 / 50))
    relay(talk)
    assert p95(talk.line_lags()[-200:]) < lag
    assert sum(bool(call.error) for call in talk.room.calls) <= refusals


@on_platforms
def test_after_ten_minutes_down_the_catch_up_is_packed_and_in_order(platform):
    said = steady(200, every=2.9, refined_after=5)
    said = [each if n % 4 else each._replace(refinements=()) for n, each in enumerate(said)]
    room = platform().room()
    room.fault = lambda now, posting: NotSent("down") if now < 600 else None
    relay(Talk(room, said))

    assert [(line.time, line.text) for line in shown(room)] == [
        (f"00:{each.start // 60:02.0f}:{each.start % 60 // 1:02.0f}", each.newest) for each in said
    ]
    assert room.first_shown.keys() == {each.newest for each in said}
    assert sum(not call.error for call in room.calls) <= 8
    assert max(room.first_shown.values()) < 630


@pytest.mark.parametrize(("platform", "stated"), [(Slack, 0), (Discord, 0), (Matrix, 0.001)])
def test_a_429_with_no_usable_wait_causes_no_tight_loop(platform, stated):
    talk = Talk(platform().room(), steady(3, every=1))
    refuse(talk.room, 2, None, *[stated] * 9)
    relay(talk)

    gaps = [after.at - before.at for before, after in pairwise(talk.room.calls[1:12])]
    assert 1 <= gaps[0] <= 10
    assert sum(gaps) > 45 and max(gaps) < 200


def test_a_homeserver_without_a_limit_is_not_paced():
    talk = Talk(Matrix(per_second=1000).room(), steady(100, every=0.5, refined_after=2.25))
    relay(talk)
    assert max(talk.line_lags() + talk.revision_lags()) < 0.4


def test_one_stray_429_does_not_leave_a_homeserver_paced():
    talk = Talk(Matrix(per_second=1000).room(), steady(100, every=1))
    refuse(talk.room, 11, 4)
    relay(talk)
    assert max(talk.line_lags()[50:]) < 0.2


def test_a_stray_429_that_looks_like_the_default_limit_is_left_behind_in_time():
    talk = Talk(Matrix(per_second=1000).room(), steady(700, every=2))
    refuse(talk.room, 16, 2)
    relay(talk)
    assert max(talk.line_lags()[30:60]) > 2
    assert max(talk.line_lags()[650:]) < 0.2


def test_synapses_default_limit_is_recognised_at_its_first_429():
    talk = Talk(Matrix().room(), steady(60, every=2.5))
    relay(talk)
    assert sum(bool(call.error) for call in talk.room.calls) == 1


@pytest.mark.parametrize(("per_second", "burst"), [(0.2, 10), (1, 3)])
def test_speech_keeps_up_under_a_homeservers_own_limit(per_second, burst):
    talk = Talk(Matrix(per_second, burst).room(), steady(120, every=0.5 / per_second))
    relay(talk)
    assert p95(talk.line_lags()) < 1.5 / per_second
    assert sum(bool(call.error) for call in talk.room.calls) <= 3


@pytest.mark.parametrize("per_second", [0.02, 0.1, 0.2, 0.5, 2])
@pytest.mark.parametrize("burst", [2, 10, 50])
def test_a_stricter_or_looser_limit_is_learned(per_second, burst):
    now, refusals = flood(presumed(), TokenBucket(per_second, burst), 0, 1000)
    assert refusals < 20
    assert 1000 / now > 0.95 * per_second


def test_a_limit_that_is_lifted_is_left_behind():
    bucket = presumed()
    now, _ = flood(bucket, TokenBucket(0.2, 10), 0, 100)
    assert bucket.enforced
    flood(bucket, TokenBucket(1000, 1000), now, 300)
    assert not bucket.enforced


def test_rooms_that_start_together_are_not_all_refused_together():
    server, rng = Matrix(), random.Random(1)
    talks = [Talk(server.room(), steady(2, every=1, start=rng.uniform(0, 1))) for _ in range(20)]
    relay(*talks)
    assert sum(bool(call.error) for talk in talks for call in talk.room.calls) <= 3


def test_a_limit_on_edits_alone_does_not_hold_up_posts():
    talk = Talk(Discord().room(), steady(20, every=5, refined_after=2))
    talk.room.fault = lambda now, posting: None if posting or now > 120 else RateLimited(120 - now)
    relay(talk)
    assert max(talk.line_lags()) < 3
    assert talk.revision_lags()[0] > 100


def test_running_out_in_a_call_of_several_requests_does_not_lower_the_learned_rate():
    limit = Limit("matrix", 0.2, burst=10, presumed=True)
    pacer = Pacer({}, Channel("room", "room", (limit,), (limit,)))
    for now in range(0, 500, 5):
        assert pacer.claim(False, now, 0) <= 0.001
        pacer.take(False, now)
        pacer.refused(False, now, RateLimited(5, "matrix"), of_several=True)
    assert pacer.budget(500, 0, 0).interval == 5
