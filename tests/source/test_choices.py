"""A meeting goes only where it was chosen to go, on every path. In virtual time."""

import asyncio

import pytest

from mojiokoshi_relay.daemon import one_off
from mojiokoshi_relay.util.errors import FixNeeded, UsageError
from tests.simulation.links import KEYLESS, linked, said, unlisted
from tests.simulation.world import World, simulated, until

MORNING = {"match": {"title": "朝会"}}
BOTH = {"out": {}, "other": {}}


def two_channels():
    (world := World()).move("other")
    return world


def sent_to_other(world):
    return repr(world.elsewhere["other"].ever_sent)


async def speak(world, session, text):
    await asyncio.sleep(2)
    world.say(session, text)
    await asyncio.sleep(10)


async def joined(world, session, title="", to=()):
    """Like the command, whose relay runs only the destinations that it names."""
    whole, world.config = world.config, one_off.narrowed(world.config, to)
    task = await world.join(session, False, False, title, to)
    world.config = whole
    return task


@pytest.mark.parametrize(
    ("table", "title", "to", "posted"),
    [
        (MORNING, "人事面談", None, False),
        (MORNING, "", None, False),
        (MORNING, "朝会", None, True),
        (MORNING, "人事面談", ["out", "other"], True),
        (MORNING, "朝会", ["other"], False),
        ({"match": {"guildId": "1"}}, "朝会", None, False),
        ({"hours": ["11:00-12:00"]}, "朝会", None, False),
        ({"hours": ["09:00-11:00"]}, "朝会", None, True),
    ],
)
@pytest.mark.parametrize("by", ["page", "join"])
@simulated
async def test_a_link_follows_match_and_hours_unless_it_names_destinations(
    by, table, title, to, posted
):
    world = two_channels()
    world.configure(KEYLESS, {"out": table, "other": {}})
    session = unlisted(world)
    if by == "page":
        await world.start()
        await world.relay_link(world.service.link(session), title, to=to)
    else:
        task = await joined(world, session, title, to or ())
    await speak(world, session, "u1")
    session.end()
    await (asyncio.sleep(30) if by == "page" else task)
    assert "u1" in sent_to_other(world)
    assert world.spoken() == ["u1"] if posted else world.shown() == []
    await world.stop()


@pytest.mark.parametrize("to", [["out"], []])
@pytest.mark.parametrize("then", ["reload", "crash", "link dies", "new link"])
@simulated
async def test_an_unticked_destination_never_gets_the_meeting_though_it_wants_all(then, to):
    world = two_channels()
    await world.start({}, BOTH)
    session, meeting = await linked(world, to=to)
    if then != "new link":
        world.service.unlisted.clear()
    if then == "reload":
        await world.reload({"poll_seconds": 7}, BOTH)
    elif then == "crash":
        await world.crash()
        await world.start()
    else:
        world.service.send_error(session, "superseded")
    await until(40)
    if then == "new link":
        await world.relay_link(world.service.link(session))
    await speak(world, session, "u2")
    session.end()
    await until(300)
    assert world.spoken() == ["u1", "u2"] * len(to) and not world.elsewhere["other"].ever_sent
    assert ("u2" in said(world, meeting)) == bool(to or then != "link dies")
    await world.stop()


@pytest.mark.parametrize("wanted", [True, False])
@simulated
async def test_the_key_adds_no_destination_to_what_join_left_open(wanted):
    world = two_channels()
    world.configure({}, {"out": {} if wanted else MORNING, "other": {}})
    task = await joined(world, session := world.service.start_session(), to=["out"])
    await speak(world, session, "u1")
    task.cancel()
    await world.crash()
    await world.start()
    await speak(world, session, "u2")
    assert len(session.outboxes) == wanted
    session.end()
    await until(300)
    assert world.spoken() == ["u1", "u2"][: 1 + wanted] and not world.elsewhere["other"].ever_sent
    await world.stop()


@simulated
async def test_a_destination_that_join_leaves_out_is_not_sent_the_rest_later():
    world = two_channels()
    await world.start({}, BOTH)
    await speak(world, session := await world.meeting(), "u1")
    await world.crash()
    task = await joined(world, session, to=["out"])
    await speak(world, session, "u2")
    task.cancel()
    await world.crash()
    await world.start()
    await speak(world, session, "u3")
    session.end()
    await until(300)
    assert world.spoken() == ["u1", "u2", "u3"] and "u1" in sent_to_other(world)
    assert "u2" not in sent_to_other(world) and "u3" not in sent_to_other(world)
    await world.stop()


@simulated
async def test_a_second_join_goes_by_the_stored_title_and_start_and_adds_no_destination():
    world = two_channels()
    world.configure(KEYLESS, {"out": MORNING | {"hours": ["10:00-10:01"]}, "other": {}})
    task = await joined(world, session := unlisted(world), "朝会", ["out"])
    await speak(world, session, "u1")
    world.service.send_error(session, "superseded")
    with pytest.raises(FixNeeded):
        await task
    await world.stop()
    await until(200)
    with pytest.raises(UsageError, match=r"title does not match.*left out.*--to"):
        await (await joined(world, session, "人事面談"))
    await world.stop()
    task = await joined(world, session)
    await speak(world, session, "u2")
    session.end()
    await task
    assert world.spoken() == ["u1", "u2"] and not world.elsewhere["other"].ever_sent
    await world.stop()


@pytest.mark.parametrize("same_link", [True, False])
@simulated
async def test_a_link_is_refused_if_an_unticked_destination_would_go_on(same_link):
    world = two_channels()
    await world.start(KEYLESS, BOTH)
    await world.relay_link(url := world.service.link(session := unlisted(world)))
    again = url if same_link else world.service.link(session)
    with pytest.raises(FixNeeded, match=r"being posted to (out, other|other, out) already"):
        await world.relay_link(again, to=["out"])
    assert await world.relay_link(again, to=["out", "other"])
    await world.stop()


async def short_meeting(world, text):
    """It falls between two polls."""
    world.say(session := world.service.start_session(), text)
    await asyncio.sleep(0.5)
    session.end()
    await asyncio.sleep(2)


@pytest.mark.parametrize("trouble", ["crash", "outage"])
@pytest.mark.parametrize("change", ["first key", "key again", "other key", "wider filter", "moved"])
@pytest.mark.parametrize("restarts", [False, True])
@simulated
async def test_a_new_key_or_filter_replays_nothing_but_what_is_missed_later(
    change, trouble, restarts
):
    world, after = World(), {}
    sources = {"team": {"api_key": "key"}, "idle": {}}
    if change == "moved":
        world.move("other")
        other = {"other": MORNING | {"source": "team"}}
        await world.start({}, {"out": {"source": "idle"}} | other, sources=sources)
        after = {"destinations": {"out": {"source": "team"}} | other, "sources": sources}
    elif change == "wider filter":
        await world.start({}, {"out": MORNING})
    else:
        await world.start({"key again": {}, "other key": {"api_key": "old"}}.get(change, KEYLESS))
    await until(301)
    if change == "key again":
        await world.reload(KEYLESS)
    await until(311)
    await short_meeting(world, "private")
    if restarts:
        await world.stop()
        await world.start({}, **after)
    else:
        await world.reload({}, **after)
    await asyncio.sleep(10)
    world.service.reachable = trouble != "outage"
    if trouble == "crash":
        await world.crash()
    await short_meeting(world, "missed")
    await asyncio.sleep(30)
    world.service.reachable = True
    if trouble == "crash":
        await world.start()
    await until(700)
    assert world.spoken() == ["missed"] and "private" not in world.dump()
    await world.stop()


@simulated
async def test_a_filter_that_is_changed_in_an_outage_still_gets_what_was_missed():
    world = World()
    await world.start({}, {"out": MORNING})
    await until(100)
    world.service.reachable = False
    await until(130)
    await short_meeting(world, "missed")
    await world.reload({})
    world.service.reachable = True
    await until(300)
    assert world.spoken() == ["missed"]
    await world.stop()
