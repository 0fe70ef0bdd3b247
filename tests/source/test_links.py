"""Meetings that come to a running relay by link, in virtual time."""

import asyncio
from dataclasses import replace

import pytest

from mojiokoshi_relay.actions import changes
from mojiokoshi_relay.store import links, transcripts
from mojiokoshi_relay.util.errors import FixNeeded
from tests.simulation.links import KEYLESS, headers, linked, said, stored, unlisted
from tests.simulation.world import World, clock, simulated, until

ELSEWHERE = "other.invalid"


@simulated
async def test_links_run_from_now_beside_a_meeting_found_by_key():
    world = World()
    await world.start(destinations={"out": {"match": {"title": "Weekly"}}})
    keyed = await world.meeting()
    first, _ = await linked(world, to=["out"])
    second, _ = await linked(world, ELSEWHERE, to=["out"])
    world.blip(20)
    await until(90)
    for number, session in enumerate([keyed, first, second]):
        world.say(session, f"last{number}")
        session.end()
    await until(120)
    assert sorted(world.spoken()) == ["last0", "last1", "last2", "u1", "u1"]
    assert ["ended after" in note for note in headers(world)] == [True] * 3
    assert "Budget" in world.shown() and "before'" not in world.dump()
    assert "TOKEN" not in world.dump() + repr(world.logs)
    assert {given for url, given in world.service.asked if ELSEWHERE in url} == {"Bearer TOKEN1"}
    await world.stop()


@pytest.mark.parametrize("how", ["crash", "stop", "reload", "ended meanwhile"])
@simulated
async def test_a_link_is_taken_up_again_and_loses_nothing(how):
    world = World(recent_size=1)
    await world.start(KEYLESS)
    session, _ = await linked(world)
    if how != "reload":
        await (world.stop() if how == "stop" else world.crash())
    world.say(session, "u2")
    await asyncio.sleep(1)
    world.say(session, "u3")
    if how == "ended meanwhile":
        session.end()
    if how == "reload":
        assert (await world.reload(KEYLESS | {"poll_seconds": 7})).restarted == ["team"]
    else:
        await world.start()
    await asyncio.sleep(5)
    assert len(session.outboxes) == session.active
    session.end()
    await until(60)
    assert world.spoken() == ["u1", "u2", "u3"] and "ended after" in headers(world)[0]
    assert "TOKEN" not in world.dump()
    await world.stop()


@pytest.mark.parametrize("steps", range(1, 19, 3))
@simulated
async def test_a_crash_while_a_link_is_taken_posts_nothing_earlier_and_nothing_twice(steps):
    world = World()
    await world.start(KEYLESS)
    world.say(session := unlisted(world), "before")
    await until(5)
    left = iter(range(steps, -1000, -1))
    world.dies_now = lambda: next(left) == 0
    key = world.give_link(world.service.link(session))
    await world.life.died.wait()
    await world.crash()
    world.dies_now = lambda: False
    await world.start()
    assert await world.answer(key)
    await asyncio.sleep(2)
    world.say(session, "u1")
    session.end()
    await until(60)
    assert world.spoken() == ["u1"] and len(headers(world)) == 1
    await world.stop()


@simulated
async def test_the_same_link_twice_or_a_second_one_doubles_nothing():
    world = World()
    await world.start(KEYLESS)
    url = world.service.link(session := unlisted(world))
    keys = [world.give_link(url), world.give_link(url)]
    meetings = [*await asyncio.gather(*map(world.answer, keys)), await world.relay_link(url)]
    assert world.service.connections == 1
    world.say(session, "u1")
    await until(10)
    world.service.expire_links()
    meetings.append(await world.relay_link(world.service.link(session)))
    world.say(session, "u2")
    await until(20)
    assert len({each.key for each in meetings}) == 1 and len(session.outboxes) == 1
    world.blip(1)
    await until(30)
    world.say(session, "u3")
    await until(40)
    assert world.spoken() == ["u1", "u2", "u3"] and "live" in headers(world)[0]
    assert not any("interrupted" in row or "stopped" in row for row in world.shown())
    await world.stop()


@simulated
async def test_a_link_to_a_meeting_found_by_key_changes_nothing():
    world = World()
    await world.start(destinations={"out": {}, "other": {"match": {"title": "Other"}}})
    world.say(session := await world.meeting(), "u1")
    await until(5)
    assert (await world.relay_link(world.service.link(session), "New")).title == "Weekly"
    with pytest.raises(FixNeeded, match=r"another destination \(its own: out\)"):
        await world.relay_link(world.service.link(session), to=["other"])
    world.say(session, "u2")
    await until(20)
    assert world.spoken() == ["u1", "u2"] and len(session.outboxes) == 1
    assert "TOKEN" not in world.dump()
    await world.stop()


@simulated
async def test_a_link_relays_a_listed_meeting_that_no_destination_matches():
    world = World()
    await world.start(destinations={"out": {"match": {"title": "Other"}}})
    session = await world.meeting()
    await world.relay_link(world.service.link(session), to=["out"])
    await until(30)
    world.say(session, "u1")
    await until(40)
    assert world.spoken() == ["u1"]
    assert [each["state"] for each in world.status()["sessions"]] == ["connected"]
    await world.stop()


@pytest.mark.parametrize("ahead", [-600, 600])
@simulated
async def test_another_address_sets_no_clock_and_its_speech_still_obeys_a_pause(ahead):
    world = World()
    await world.start(KEYLESS)
    world.service.ahead = ahead
    session, _ = await linked(world, ELSEWHERE)
    assert world.relay.sources["team"].clock.ahead == pytest.approx(0, abs=0.01)
    for switch, text in [(world.pause, "secret"), (world.resume, "u2"), (world.pause, "secret")]:
        switch()
        await asyncio.sleep(5)
        world.say(session, text)
        await asyncio.sleep(5)
    session.end()
    await until(90)
    assert world.spoken() == ["u1", "u2"] and not world.status()["destinations"][0]["paused"]
    await world.stop()


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("expired", "has expired"),
        ("ended", "already ended"),
        ("unreachable", "cannot be reached"),
        ("silent", "no answer came in time"),
        ("max_hours_per_day", "max_hours_per_day"),
        ("max_concurrent_sessions", "max_concurrent_sessions"),
    ],
)
@simulated
async def test_a_links_failure_comes_back_and_leaves_the_source_alone(fault, phrase):
    world = World()
    limits = {"max_hours_per_day": 0.001, "max_concurrent_sessions": 1}
    await world.start({fault: limits[fault]} if fault in limits else {})
    await world.meeting()
    await until(10)
    url, before = world.service.link(session := unlisted(world)), world.status()["sources"][0]
    if fault == "expired":
        world.service.expire_links()
    session.active = fault != "ended"
    world.service.takes_sockets = fault != "unreachable"
    world.service.held_until = clock() + 60 * (fault == "silent")
    with pytest.raises(FixNeeded, match=phrase) as refused:
        await world.relay_link(url)
    assert str(refused.value).translated("ja") != str(refused.value)
    assert refused.value.fix.translated("ja") != refused.value.fix
    await until(40)
    after = world.status()["sources"][0]
    assert (after["state"], after["error"]) == (before["state"], before["error"])
    assert not session.outboxes and "TOKEN" not in world.dump() and session.id not in world.dump()
    await world.stop()


@simulated
async def test_a_link_that_dies_interrupts_its_meeting_and_a_new_one_continues_it():
    world = World()
    await world.start()
    session, meeting = await linked(world)
    world.service.expire_links()
    world.blip(0)
    await until(40)
    world.say(session, "unheard")
    assert "interrupted after" in headers(world)[0] and "TOKEN" not in world.dump()
    assert world.status()["sources"][0]["error"] is None
    await until(50)
    assert (await world.relay_link(world.service.link(session))).key == meeting.key
    await until(55)
    world.say(session, "u2")
    await until(90)
    assert world.spoken() == ["u1", "u2"] and ["live" in each for each in headers(world)] == [True]
    await world.stop()


@simulated
async def test_a_destination_that_a_new_link_leaves_out_gets_no_more_after_a_correction():
    world = World()
    world.move("other")
    await world.start(KEYLESS, {"out": {}, "other": {}})
    session, _ = await linked(world)
    world.service.send_error(session, "superseded")
    await until(30)
    await world.relay_link(world.service.link(session), to=["other"])
    await until(35)
    world.say(session, "u2")
    await until(40)
    world.change(changes.correct, None, "utt_000002", "corrected")
    await until(80)
    assert world.spoken() == ["corrected ✎"] and "u2" in repr(world.elsewhere["other"].ever_sent)
    await world.stop()


@simulated
async def test_the_daily_limit_or_a_day_without_the_service_interrupts_a_link():
    world = World()
    await world.start(KEYLESS | {"max_hours_per_day": 0.01})
    await linked(world)
    await until(80)
    assert "interrupted after" in headers(world)[0] and "TOKEN" not in world.dump()
    world.sleep(86_400)
    await linked(world)
    world.service.reachable = False
    world.blip(0)
    await asyncio.sleep(30)
    world.sleep(80_000)
    await asyncio.sleep(30)
    assert "live" in headers(world)[1]
    world.sleep(7000)
    await asyncio.sleep(30)
    assert "interrupted after" in headers(world)[1] and "TOKEN" not in world.dump()
    await world.stop()


@simulated
async def test_a_link_past_its_time_is_never_taken():
    world = World()
    await world.start(KEYLESS)
    await world.stop()
    world.give_link(world.service.link(unlisted(world)), seconds=-1)
    await world.start()
    await until(30)
    assert world.service.connections == 0 and "TOKEN" not in world.dump()
    await world.stop()


@pytest.mark.parametrize("sources", ["none", "without a destination"])
@simulated
async def test_a_meeting_with_no_destination_is_kept_corrected_ended_and_expired(sources):
    world = World()
    await world.start()
    await world.stop()
    kept = {} if sources == "none" else world.config.sources
    world.config = replace(world.config, sources=kept, destinations={})
    await world.start()
    session, meeting = await linked(world)
    await world.crash()
    world.say(session, "u2")
    await world.start()
    world.change(changes.correct, None, "utt_000002", "corrected")
    await until(60)
    assert stored(world, meeting).ended_at is None
    await world.crash()
    session.end()
    await world.start()
    await until(90)
    assert said(world, meeting) == ["corrected", "u2"] and stored(world, meeting).closed
    world.sleep(8 * 86_400)
    await until(120)
    assert stored(world, meeting).erased and "corrected'" not in world.dump()
    await world.stop()


@pytest.mark.parametrize(
    ("first", "to", "goes_on"),
    [("(link)", [], True), ("(link)", None, True), ("old", None, True), ("old", [], False)],
)
@simulated
async def test_a_link_follows_its_destinations_to_another_source(first, to, goes_on):
    world = World()
    await world.start(sources={} if first == "(link)" else {first: {}})
    session, meeting = await linked(world, to=to)
    await world.stop()
    await world.start(KEYLESS)
    await until(30)
    world.say(session, "u2")
    session.end()
    await until(60)
    assert said(world, meeting) == ["u1", "u2"][: 1 + goes_on]
    assert stored(world, meeting).closed and "TOKEN" not in world.dump()
    await world.stop()


@simulated
async def test_a_link_takes_over_from_a_key_that_can_no_longer_hear():
    world = World()
    await world.start()
    world.say(session := await world.meeting(), "u1")
    await until(5)
    world.service.send_error(session, "unauthorized")
    await until(30)
    world.say(session, "unheard")
    await until(35)
    await world.relay_link(world.service.link(session))
    await until(40)
    world.say(session, "u2")
    await until(60)
    assert world.spoken() == ["u1", "u2"] and len(headers(world)) == len(session.outboxes) == 1
    await world.stop()


@simulated
async def test_a_link_that_is_withdrawn_at_any_moment_is_answered_or_never_heard():
    outcomes = set()
    for ticks in range(1, 22, 2):
        world = World()
        await world.start(KEYLESS)
        await asyncio.sleep(1)
        key = world.give_link(world.service.link(session := unlisted(world)))
        await world.relay.store.flush()
        await asyncio.sleep(ticks * 0.01)
        taken = world.query(links.withdraw, key).session is not None
        await asyncio.sleep(2)
        world.say(session, "u1")
        await asyncio.sleep(2)
        assert world.spoken() == ["u1"] * taken and ("TOKEN" in world.dump()) == taken
        assert len(session.outboxes) == taken
        outcomes.add((taken, bool(world.query(transcripts.stored_sessions))))
        await world.stop()
    # The last is a meeting that was begun in the very commit that found its link gone.
    assert outcomes == {(True, True), (False, False), (False, True)}


@simulated
async def test_a_destination_that_missed_a_part_is_not_sent_it_by_a_later_link():
    world = World()
    world.move("other")
    await world.start(KEYLESS, {"out": {}, "other": {}})
    session, _ = await linked(world)
    world.service.send_error(session, "superseded")
    await until(30)
    await world.relay_link(world.service.link(session), to=["other"])
    await until(35)
    world.say(session, "u2")
    world.service.send_error(session, "superseded")
    await until(60)
    with pytest.raises(FixNeeded, match=r"another destination \(its own: other\)"):
        await world.relay_link(world.service.link(session), to=["out"])
    await world.relay_link(world.service.link(session))
    await until(90)
    assert world.spoken() == ["u1"]
    await world.stop()


@simulated
async def test_a_link_continues_a_meeting_that_match_gave_up_in_its_channel():
    world = World()
    await world.start()
    world.say(session := await world.meeting(), "u1")
    await until(5)
    await world.reload(destinations={"out": {"match": {"title": "Other"}}})
    await until(20)
    world.say(session, "unheard")
    await until(30)
    with pytest.raises(FixNeeded, match="posted to out, but is outside their filters"):
        await world.relay_link(world.service.link(session))
    await world.relay_link(world.service.link(session), to=["out"])
    await until(35)
    world.say(session, "u2")
    await until(60)
    assert world.spoken() == ["u1", "u2"] and ["live" in each for each in headers(world)] == [True]
    await world.stop()


@pytest.mark.parametrize("ended", [False, True])
@pytest.mark.parametrize("other_wants", ["Weekly", "Other"])
@simulated
async def test_the_key_continues_a_dead_link_only_where_the_config_wants_it(ended, other_wants):
    world = World()
    world.move("other")
    tables = {"out": {"match": {"title": "Other"}}, "other": {"match": {"title": other_wants}}}
    await world.start(KEYLESS, tables)
    session, meeting = await linked(world, to=["out", "other"])
    world.service.send_error(session, "superseded")
    await until(30)
    world.say(session, "u2")
    if ended:
        session.end()
    world.service.unlisted.clear()
    await world.reload({}, tables)
    await until(60)
    world.change(changes.correct, None, "utt_000002", "corrected")
    await until(100)
    assert world.spoken() == ["corrected ✎"]
    goes_on = other_wants == "Weekly"
    assert ("u2" in repr(world.elsewhere["other"].ever_sent)) == goes_on
    assert ("u2" in said(world, meeting)) == goes_on
    await world.stop()


@simulated
async def test_a_source_that_takes_a_renamed_ones_name_has_a_meeting_of_its_own():
    world, key = World(), {"api_key": "key"}
    world.move("other")
    await world.start()
    world.say(session := await world.meeting(), "u1")
    await until(5)
    await world.reload(sources={"sales": key})
    await world.reload(
        destinations={"out": {"source": "sales"}, "other": {"source": "team"}},
        sources={"sales": key, "team": key | {"exclude_speakers": ["田中"]}},
    )
    await until(10)
    session.say("田中", "only for sales", started_at=clock())
    world.say(session, "u2")
    await until(20)
    found = world.query(transcripts.stored_sessions)
    assert {each.source: sorted(said(world, each)) for each in found} == {
        "sales": ["only for sales", "u1", "u2"],
        "team": ["u1", "u2"],
    }
    await world.stop()


@simulated
async def test_a_link_given_before_the_first_poll_costs_a_keyed_meeting_no_line(monkeypatch):
    world = World(recent_size=1)
    await world.start()
    world.say(session := await world.meeting(), "u1")
    await until(10)
    await world.crash()
    world.say(session, "u2")
    world.say(session, "u3")
    await until(15)

    async def slow(*arguments, request=world.service.request, **named):
        await asyncio.sleep(1)
        return await request(*arguments, **named)

    monkeypatch.setattr(world.service, "request", slow)
    key = world.give_link(world.service.link(session))
    await world.start()
    assert await world.answer(key)
    await until(40)
    assert sorted(world.spoken()) == ["u1", "u2", "u3"] and len(session.outboxes) == 1
    await world.stop()
