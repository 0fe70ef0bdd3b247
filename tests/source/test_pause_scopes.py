"""A pause covers one meeting, one destination or everything, and no later destination undoes it."""

import asyncio

import pytest

from mojiokoshi_relay.actions import audiences, pause
from mojiokoshi_relay.store import controls, transcripts
from tests.simulation.world import World, clock, simulated, until

BOTH = {"out": {}, "other": {}}


def spoken(platform):
    return [line.text for each in platform.messages.values() for line in each.content.lines]


def begin(world, scope, name):
    world.query(pause.pause, scope, name, pause.PauseRequest(world.wall))


def resume(world, scope, name):
    assert world.query(controls.resume, name, world.wall, scope)


def withheld_from_downloads(world):
    (session,) = world.query(transcripts.stored_sessions)
    lines = world.query(transcripts.all_lines, session.key)
    reasons = world.query(audiences.withheld, session, lines)
    return {line.text: reasons[line.number] for line in lines if line.number in reasons}


async def begun(destinations=None, **options):
    world = World(**options)
    world.move("other")
    await world.start(destinations=destinations)
    session = await world.meeting()
    world.say(session, "before")
    await until(10)
    return world, session


async def say_at(seconds, world, session, text):
    await until(seconds)
    world.say(session, text)
    await until(seconds + 2)


@simulated
async def test_a_meetings_pause_covers_no_other_meeting():
    world, first = await begun(BOTH)
    second = await world.meeting("Second")
    begin(world, "meeting", first.id)
    await say_at(12, world, first, "secret")
    await say_at(15, world, second, "public")
    first.end()
    await say_at(30, world, second, "still public")
    for platform in world.platform, world.elsewhere["other"]:
        assert spoken(platform) == ["before", "public", "still public"]
        assert "secret" not in repr(platform.ever_sent)


@pytest.mark.parametrize("wide", ["meeting", "everything"])
@pytest.mark.parametrize("lifts_wide", [True, False])
@simulated
async def test_each_resume_lifts_only_its_own_and_readers_see_one_pause(wide, lifts_wide):
    world, session = await begun(BOTH)
    pauses = [("destination", "out"), (wide, session.id if wide == "meeting" else "team")]
    for at, each in zip((10, 15), pauses, strict=True):
        await until(at)
        begin(world, *each)
    await until(20)
    resume(world, *pauses.pop(lifts_wide))
    await say_at(22, world, session, "between")
    assert "Resumed" not in repr(world.shown()) and "[PAUSED]" in world.shown()[1]
    resume(world, *pauses.pop())
    await say_at(30, world, session, "after")
    await until(40)
    assert spoken(world.platform) == ["before", "after"]
    assert spoken(world.elsewhere["other"]) == ["before", *["between"] * lifts_wide, "after"]
    whole = repr(world.shown())
    assert whole.count("Paused.") == whole.count("Resumed.") == 1


@simulated
async def test_pauses_of_two_scopes_that_begin_together_give_one_notice():
    world, session = await begun()
    world.pause_back(0.05, "team", scope="everything")
    world.pause()
    await say_at(12, world, session, "secret")
    session.end()
    await until(60)
    assert repr(world.shown()).count("Paused.") == 1 and "ended after" in world.shown()[1]


@simulated
async def test_a_pause_of_everything_lasts_until_every_meeting_under_it_has_ended():
    world, first = await begun()
    begin(world, "everything", "team")
    await until(15)
    second = await world.meeting("secret title")
    first.end()
    await say_at(40, world, second, "secret")
    second.end()
    await until(60)
    await say_at(62, world, await world.meeting("Third"), "public")
    assert spoken(world.platform) == ["before", "public"]
    assert "secret" not in repr(world.platform.ever_sent)


@simulated
async def test_a_pause_of_everything_covers_a_source_that_is_added_later():
    world, session = await begun()
    world.query(pause.pause_everything, world.config, pause.PauseRequest(world.wall))
    await say_at(12, world, session, "secret")
    sources = {"team": {"api_key": "key"}, "new": {"api_key": "another"}}
    destinations = {"out": {"source": "team"}, "other": {"source": "new"}}
    await world.reload(None, destinations, sources=sources)
    await say_at(30, world, session, "secret")
    resume(world, "everything", "new")
    await say_at(40, world, session, "after")
    assert spoken(world.elsewhere["other"])[-1] == "after"
    assert "secret" not in repr(world.elsewhere["other"].ever_sent)


@pytest.mark.parametrize("scope", ["destination", "meeting", "everything"])
@pytest.mark.parametrize("how", ["reload", "restart", "in its place", "a new channel"])
@simulated
async def test_a_destination_that_comes_later_gets_nothing_that_was_kept_back(scope, how):
    world, session = await begun(BOTH if how == "a new channel" else None)
    name = {"destination": "out", "meeting": session.id, "everything": "team"}[scope]
    begin(world, scope, name)
    await say_at(12, world, session, "secret")
    resume(world, scope, name)
    await until(20)
    if how == "reload":
        await world.reload(None, BOTH)
    else:
        await world.stop()
        world.move("other", "discord")
        await world.start(destinations={"other": {}} if how == "in its place" else BOTH)
    await say_at(40, world, session, "after")
    session.end()
    await until(120)
    assert spoken(world.elsewhere["other"]) == ["before", "after"]
    assert "secret" not in repr(world.elsewhere["other"].ever_sent)
    assert withheld_from_downloads(world) == {"secret": "paused"}


@pytest.mark.parametrize("destinations", [BOTH, {"other": {}}], ids=["beside", "in its place"])
@simulated
async def test_nor_does_it_in_a_meeting_that_the_relay_had_not_found_yet(destinations):
    world = World()
    world.move("other")
    await world.start()
    await until(5)
    await world.crash()
    session = world.service.start_session()
    world.pause()
    await say_at(12, world, session, "secret")
    world.resume()
    await until(20)
    await world.start(destinations=destinations)
    await say_at(40, world, session, "after")
    assert spoken(world.elsewhere["other"]) == ["after"]


@simulated
async def test_one_that_is_added_during_anothers_pause_gets_what_is_said_from_then_on():
    world, session = await begun()
    world.pause()
    await say_at(12, world, session, "secret")
    await world.reload(None, BOTH)
    await say_at(20, world, session, "after")
    assert spoken(world.elsewhere["other"]) == ["before", "after"]


@simulated
async def test_one_that_is_added_during_a_pause_of_everything_is_told_of_it_once():
    world, session = await begun({"out": {}, "second": {}})
    begin(world, "everything", "team")
    await say_at(12, world, session, "secret")
    await world.reload(None, BOTH | {"second": {}})
    await say_at(20, world, session, "secret")
    resume(world, "everything", "team")
    await say_at(30, world, session, "after")
    whole = repr([each.content for each in world.elsewhere["other"].messages.values()])
    assert whole.count("Paused.") == whole.count("Resumed.") == 1 and "secret" not in whole


@simulated
async def test_a_later_destination_never_gets_what_a_moderator_deleted_before_it_came():
    world, session = await begun()
    await say_at(50, world, session, "rude")
    world.platform.moderate(list(world.platform.messages.values())[-1])
    await until(60)
    await world.reload(None, BOTH)
    await say_at(70, world, session, "after")
    await until(100)
    assert spoken(world.elsewhere["other"]) == ["before", "after"]
    assert "rude" not in repr(world.elsewhere["other"].ever_sent)


@simulated
async def test_a_pause_that_goes_back_also_takes_lines_out_of_a_later_destination():
    world, session = await begun()
    await say_at(50, world, session, "secret")
    await world.reload(None, BOTH)
    await until(60)
    world.pause_back(0.5)
    await until(80)
    assert spoken(world.elsewhere["other"]) == spoken(world.platform) == ["before"]


@pytest.mark.parametrize("recent_size", [1, 20], ids=["from the export", "from the snapshot"])
@simulated
async def test_a_slow_line_that_is_fetched_late_is_withheld_when_in_doubt(recent_size):
    world, session = await begun(recent_size=recent_size)
    await world.crash()
    await until(12)
    session.say("鈴木", "long before", started_at=clock())
    await until(100)
    world.say(session, "just before")
    await until(105)
    began = clock()
    await until(125)
    world.pause()
    await until(130)
    session.say("佐藤", "ええと", started_at=began)
    await until(135)
    world.resume()
    await say_at(140, world, session, "after")
    await world.start()
    await until(200)
    assert sorted(spoken(world.platform)) == ["after", "before", "just before", "long before"]


@simulated
async def test_a_search_for_deletions_that_is_broken_off_is_taken_up_again():
    world, session = await begun()
    await say_at(50, world, session, "rude")
    world.platform.moderate(list(world.platform.messages.values())[-1])
    await world.reload(None, BOTH)
    for _ in range(20):
        await asyncio.sleep(0.05)
        world.relay.workers["out"].refresh()
    await until(100)
    assert spoken(world.elsewhere["other"]) == ["before"]
    assert "rude" not in repr(world.elsewhere["other"].ever_sent)


@simulated
async def test_a_pause_of_everything_keeps_the_time_for_which_another_source_kept_it_open():
    world, session = await begun()
    begin(world, "everything", "idle")
    begin(world, "everything", "team")
    await until(5000)
    session.end()
    await until(5020)
    world.query(controls.end_lapsed, "everything", ["idle"], clock(), clock())
    (ended,) = world.query(controls.pauses_of, "idle", "everything")
    assert ended.end == pytest.approx(clock() - 20, abs=1)


@simulated
async def test_a_destination_that_leaves_a_meeting_takes_no_line_from_the_downloads():
    world, session = await begun(BOTH)
    await world.reload(None, BOTH | {"other": {"match": {"title": "never"}}})
    await say_at(20, world, session, "after")
    assert spoken(world.elsewhere["other"]) == ["before"] and withheld_from_downloads(world) == {}
