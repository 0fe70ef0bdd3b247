"""Pauses, excluded speakers, unwanted sessions and retention."""

import pytest

from mojiokoshi_relay.store import controls
from tests.simulation.platform import OUTAGES
from tests.simulation.world import World, clock, simulated, until

DAY = 86_400


def all_ever_sent(world):
    return repr(world.platform.ever_sent)


@simulated
async def test_a_line_that_overlaps_a_pause_never_arrives_by_any_path():
    world = World()
    await world.start()
    session = await world.meeting()
    before = world.say(session, "before")
    await until(9)
    into = world.say(session, "secret", stage="partial")
    await until(10)
    world.pause()
    await until(11)
    session.say("佐藤", "secret, begun before", "final", into)
    session.say("佐藤", "before, refined", "refined", before)
    within = world.say(session, "secret")
    await until(19)
    out_of = world.say(session, "secret", stage="partial")
    await until(20)
    world.query(controls.resume, "out", clock)
    await until(22)
    session.say("佐藤", "secret, ended after", "final", out_of)
    world.say(session, "after")
    await until(30)
    await world.crash()
    await world.start()
    await until(35)
    session.say("佐藤", "secret, refined", "refined", within)
    session.end()
    await until(60)
    assert world.shown()[2:-1] == [
        "佐藤: before, refined",
        "10:00:10 Paused. What is said until it resumes will not appear here.",
        "10:00:20 Resumed.",
        "佐藤: after",
    ]
    assert "secret" not in all_ever_sent(world)
    assert "lines: 2" in world.shown()[1]


@pytest.mark.parametrize("until_resumed", [False, True])
@pytest.mark.parametrize("down_at_its_end", [False, True])
@simulated
async def test_a_pause_ends_with_its_meeting_unless_told_otherwise(until_resumed, down_at_its_end):
    world = World()
    await world.start()
    today = await world.meeting()
    await until(10)
    world.pause(until_resumed)
    if down_at_its_end:
        await world.crash()
    await until(20)
    world.say(today, "secret")
    today.end()
    await until(100)
    tomorrow = world.service.start_session()
    world.say(tomorrow, "tomorrow's minutes")
    if down_at_its_end:
        await world.start()
    await until(130)
    assert ("佐藤: tomorrow's minutes" in world.shown()) != until_resumed
    assert "secret" not in all_ever_sent(world)


@pytest.mark.parametrize(("minutes_ahead", "withheld"), [(5, True), (70, False)])
@simulated
async def test_a_pause_given_just_before_a_meeting_covers_it(minutes_ahead, withheld):
    world = World()
    world.pause()
    await until(minutes_ahead * 60)
    await world.start()
    world.say(await world.meeting(), "hello")
    await until(minutes_ahead * 60 + 10)
    assert ("佐藤: hello" in world.shown()) != withheld


@simulated
async def test_an_excluded_speaker_is_neither_stored_nor_sent_by_any_path():
    world = World(recent_size=2)
    session = world.service.start_session()
    for text in ("secret in the export", "secret in the snapshot"):
        session.say("ねこ", text, started_at=clock())
        world.say(session, "hello")
    by_id = session.speaker_id("いぬ")
    await world.start(
        {"exclude_speakers": ["ﾈｺ", "ねこ", by_id], "speaker_names": {"佐藤": "佐藤 一郎"}}
    )
    await until(10)
    for name in ("ねこ", "いぬ"):
        session.say(name, "secret, live", started_at=clock())
    renamed = {"speakerId": session.speaker_id("ねこ"), "displayName": "たま"}
    session.send({"type": "speaker_upserted", "speaker": renamed})
    session.say("ねこ", "secret, under a new name", started_at=clock())
    session.end()
    await until(30)
    assert world.shown().count("佐藤 一郎: hello") == 2
    for word in ("secret", "ねこ", "いぬ", "たま"):
        assert word not in all_ever_sent(world) + world.dump()


@simulated
async def test_excluding_a_speaker_during_a_meeting_takes_back_their_lines():
    world = World()
    await world.start()
    session = await world.meeting()
    session.say("ねこ", "secret", started_at=clock())
    world.say(session, "hello")
    await until(10)
    await world.stop()
    await world.start({"exclude_speakers": ["ねこ"]})
    await until(20)
    assert world.shown()[2:] == ["佐藤: hello"]
    assert "secret" not in world.dump()


@simulated
async def test_a_session_that_nobody_wants_is_neither_heard_nor_stored():
    world = World()
    await world.start(destinations={"out": {"match": {"title": ["定例*"]}}})
    world.say(unwanted := await world.meeting("雑談"), "secret")
    world.say(await world.meeting("定例会議"), "hello")
    await until(30)
    assert world.service.connections == 1
    skipped = [entry for entry in world.logs if entry["event"] == "skipped a session"]
    assert [entry["reason"] for entry in skipped] == ["out: its title does not match"]
    unwanted.end()
    await until(200)
    assert world.shown()[2:] == ["佐藤: hello"]
    assert "secret" not in world.dump() and unwanted.id not in world.dump()


@simulated
async def test_a_live_session_that_the_config_no_longer_wants_is_left():
    world = World()
    await world.start()
    session = await world.meeting()
    world.say(session, "hello")
    await until(10)
    await world.stop()
    await world.start(destinations={"out": {"match": {"title": "定例"}}})
    await until(20)
    world.say(session, "secret")
    session.end()
    await until(200)
    assert "secret" not in all_ever_sent(world) + world.dump()


@simulated
async def test_speech_is_erased_after_retention_and_not_relayed_again():
    world = World()
    await world.start()
    session = await world.meeting("秘密の会議")
    world.say(session, "秘密の話")
    session.end()
    await until(30)
    requests = len(world.platform.ever_sent)
    for days, kept in [(6.9, True), (7.1, False), (8, False)]:
        await world.stop()
        await until(days * DAY)
        await world.start()
        await until(days * DAY + 70)
        assert [word in world.dump() for word in ("秘密の会議", "秘密の話", "佐藤")] == [kept] * 3
    assert len(world.platform.ever_sent) == requests


@pytest.mark.parametrize("ends", [True, False])
@simulated
async def test_undelivered_speech_is_kept_longer_and_then_dropped_with_an_error(ends):
    world = World()
    await world.start()
    world.platform.outage = OUTAGES[2]
    session = await world.meeting()
    world.say(session, "秘密の話")
    if ends:
        session.end()
    await until(30)
    world.service.reachable = False
    for days, kept in [(36.9, True), (37.1, False)]:
        await world.stop()
        await until(days * DAY)
        await world.start()
        await until(days * DAY + 30)
        assert ("秘密の話" in world.dump()) == kept
        assert any(entry["event"] == "dropped speech" for entry in world.logs) != kept
    world.platform.outage = None
    await until(days * DAY + 400)
    assert world.shown() == []
