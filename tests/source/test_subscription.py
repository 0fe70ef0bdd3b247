"""Blips, gaps, the two clocks and the limits, to the second."""

import pytest

from tests.simulation.platform import OUTAGES
from tests.simulation.world import World, clock, simulated, until


def clocks(world):
    (session,) = world.status()["sessions"]
    return session["held_seconds"], session["connected_seconds"]


@simulated
async def test_a_socket_that_is_back_within_the_grace_is_invisible():
    world = World()
    await world.start()
    session = await world.meeting()
    world.say(session, "u1")
    world.say(session, "u2")
    await until(20)
    world.blip(7)
    world.say(session, "u3")
    await until(40)
    assert world.shown()[2:] == ["佐藤: u1", "佐藤: u2", "佐藤: u3"]

    await world.crash()
    await world.start()
    await until(60)
    assert world.shown()[2:] == ["佐藤: u1", "佐藤: u2", "佐藤: u3"]


@simulated
async def test_past_the_grace_one_notice_says_so_and_is_edited_on_resuming():
    world = World()
    await world.start()
    session = await world.meeting()
    await until(20)
    world.say(session, "u1")
    await until(20.1)
    world.blip(30)
    await until(27.9)
    assert world.shown()[2:] == ["佐藤: u1"]
    await until(30)
    assert world.shown()[3:] == ["The transcript has been interrupted since 10:00:20."]
    await until(60)
    assert world.shown()[3:] == ["The transcript was interrupted from 10:00:20 to 10:00:50."]
    assert len(world.platform.messages) == 3


@pytest.mark.parametrize("exports_live", [True, False])
@simulated
async def test_a_gap_is_filled_from_the_export_and_marked_late(exports_live):
    world = World(recent_size=1, exports_live=exports_live)
    await world.start()
    session = await world.meeting()
    world.say(session, "u1")
    await until(10)
    world.blip(5)
    world.say(session, "u2")
    world.say(session, "u3")
    await until(30)
    assert ("佐藤: u2" in world.shown()) == exports_live
    session.end()
    await until(60)
    shown = world.shown()
    assert shown[shown.index("佐藤: u2") - 1] == "Arrived late"
    assert [row for row in shown if row.startswith("佐藤")] == ["佐藤: u1", "佐藤: u3", "佐藤: u2"]
    assert not any("may be missing" in row for row in shown)


@simulated
async def test_a_gap_that_cannot_be_filled_gets_one_notice_with_its_times():
    world = World(recent_size=1, stores_transcripts=False)
    await world.start()
    session = await world.meeting()
    await until(10)
    world.say(session, "u1")
    await until(10.1)
    world.blip(20)
    world.say(session, "u2")
    world.say(session, "u3")
    await until(40)
    session.end()
    await until(60)
    gap = "Speech from 10:00:10 to 10:00:30 could not be fetched and may be missing."
    assert world.shown()[2:-1] == ["佐藤: u1", gap, "佐藤: u3"]
    assert gap in world.attachment()


@simulated
async def test_a_late_start_fetches_the_beginning_and_the_end_brings_last_refinements():
    world = World(recent_size=1)
    session = world.service.start_session()
    first = world.say(session, "u1")
    await until(50)
    world.say(session, "u2")
    await world.start()
    await until(60)
    assert sorted(world.shown()[2:]) == ["Arrived late", "佐藤: u1", "佐藤: u2"]
    session.end()
    session.say("佐藤", "u1, refined", "refined", first)
    await until(70)
    assert "佐藤: u1, refined" in world.shown()


@simulated
async def test_a_session_that_came_and_went_while_we_were_down_is_relayed_late():
    world = World()
    before = world.service.start_session("before the first start")
    world.say(before, "old")
    before.end()
    await until(10)
    await world.start()
    await until(20)
    await world.crash()
    missed = world.service.start_session("missed")
    await until(80)
    world.say(missed, "u1")
    missed.end()
    await until(7200)
    await world.start(destinations={"out": {}, "newly added": {}})
    await until(7300)
    title, note, *rest = world.shown()
    assert title == "missed" and "ended after 1 min" in note and "relayed late" in note
    assert rest == ["Arrived late", "佐藤: u1", "The whole transcript"]


@simulated
async def test_a_new_session_id_is_a_new_meeting():
    world = World()
    await world.start()
    world.say(ghost := await world.meeting(), "u1")
    await until(5)
    world.service.drop_sockets()
    ghost.active = False
    world.say(await world.meeting(), "u2")
    await until(30)
    messages = list(world.platform.messages.values())
    threads = {line.text: each.thread for each in messages for line in each.content.lines}
    assert [threads["u1"], threads["u2"]] == [each.ref for each in messages if each.content.title]


@simulated
async def test_a_session_that_drops_off_the_list_and_returns_goes_on():
    world = World()
    await world.start()
    world.say(session := await world.meeting(), "u1")
    await until(5)
    world.service.unlisted.add(session.id)
    world.service.takes_sockets = False
    world.service.drop_sockets()
    await until(40)
    assert "ended" in world.shown()[1]
    world.service.unlisted.clear()
    world.service.takes_sockets = True
    await until(60)
    world.say(session, "u2")
    await until(70)
    assert "live" in world.shown()[1] and world.shown()[-1] == "佐藤: u2"


@pytest.mark.parametrize("code", ["unauthorized", "superseded", "protocol_version_unsupported"])
@simulated
async def test_discovery_never_restarts_a_stopped_session(code):
    world = World()
    await world.start()
    world.service.send_error(await world.meeting(), code)
    await until(600)
    assert world.service.connections == 1
    assert code in world.status()["sources"][0]["error"]


@simulated
async def test_a_spent_quota_is_tried_again_after_midnight_utc():
    world = World(begins_at="23:55")
    await world.start(timezone="Asia/Tokyo")
    world.service.send_error(await world.meeting(), "quota_exceeded")
    await until(299)
    assert world.service.connections == 1
    await until(306)
    assert world.service.connections == 2


@simulated
async def test_the_two_clocks_follow_a_series_of_blips_and_survive_a_restart():
    world = World()
    await world.start()
    session = await world.meeting()
    await until(20)
    world.blip(3)
    await until(50)
    world.blip(30)
    await until(100)
    await world.stop()
    # Held loses only what the long blip outlasted its grace by. Connected loses both whole.
    assert clocks(world) == pytest.approx((100 - 22, 100 - 33), abs=0.3)

    await until(200)
    await world.start()
    await until(215)
    session.end()
    await until(300)
    assert clocks(world) == pytest.approx((93, 82), abs=0.5)
    (source,) = world.status()["sources"]
    assert (source["held_seconds_today"], source["connected_seconds_today"]) == clocks(world)


@simulated
async def test_the_daily_limit_withholds_speech_until_midnight_even_across_a_restart():
    world = World(begins_at="14:55")
    await world.start({"max_hours_per_day": 60 / 3600}, timezone="Asia/Tokyo")
    session = await world.meeting()
    await until(50)
    world.platform.outage = OUTAGES[0]
    world.say(session, "within the limit")
    await until(70)
    world.platform.outage = None
    assert not session.outboxes
    world.say(session, "past the limit")
    await until(100)
    await world.crash()
    await world.start()
    await until(299)
    assert not session.outboxes
    await until(310)
    world.say(session, "the next day")
    await until(320)
    session.end()
    await until(400)
    assert world.shown()[2:-1] == [
        "佐藤: within the limit",
        "23:56:00 Stopped: the daily limit is reached. It resets at midnight.",
        "佐藤: the next day",
    ]
    assert "past the limit" not in world.attachment() + world.dump()


@simulated
async def test_a_session_waits_for_a_slot_and_then_catches_up():
    world = World()
    await world.start({"max_concurrent_sessions": 1})
    first, second = await world.meeting("first"), await world.meeting("second")
    world.say(second, "said while waiting")
    await until(30)
    assert [each["state"] for each in world.status()["sessions"]] == ["connected", "waiting"]
    first.end()
    await until(40)
    assert "佐藤: said while waiting" in world.shown()


@simulated
async def test_a_restarted_meeting_is_not_locked_out_by_its_own_ghost():
    world = World()
    await world.start({"max_concurrent_sessions": 1})
    ghost = await world.meeting()
    await until(20)
    world.service.held_until = clock() + 1
    ghost.close_sockets()
    await until(20.1)
    restarted = await world.meeting()
    await until(22)
    assert restarted.outboxes and not ghost.outboxes


@simulated
async def test_a_delivered_meeting_leaves_memory():
    world = World()
    await world.start()
    session = await world.meeting()
    world.say(session, "はい")
    await until(10)
    meetings, key = world.relay.sources["team"].meetings, session.id
    assert meetings.get(key)
    session.end()
    await until(20)
    assert "はい" in world.attachment()
    assert meetings.get(key) is None
    await world.stop()
