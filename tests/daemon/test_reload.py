"""A reload in virtual time: nothing lost, doubled or announced, and the rest left alone."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest

from mojiokoshi_relay.actions import changes as corrections
from mojiokoshi_relay.adapter import NotSent
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.daemon.reload.current import Reloaded
from mojiokoshi_relay.daemon.reload_plan import renamed
from mojiokoshi_relay.daemon.unit import unit_configs
from mojiokoshi_relay.store import changes
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.wording import ENGLISH
from tests.simulation.platform import BlindAdapter
from tests.simulation.world import World, clock, simulated, until

KEY = {"api_key": "key"}
CHANGED = {"poll_seconds": 4}
RESTARTED = Reloaded(["team"], [], [])
UNCHANGED = Reloaded([], [], [])
LINES = [f"line {number}" for number in range(30)]
# Each source sees every session of the stand-in, so these choose by title.
TWO_SOURCES = {"team": KEY, "sales": {"api_key": "other key"}}
OF_TEAM = {"source": "team", "match": {"title": "Weekly"}}
OF_SALES = {"source": "sales", "match": {"title": "Sales"}}


async def begun(kind="slack", **config):
    world = World(kind, stores_transcripts=False)
    world.move("other")
    await world.start(**config)
    session = await world.meeting()
    world.say(session, "before")
    await until(10)
    return world, session


async def talk(world, session):
    for text in LINES:
        world.say(session, text)
        await asyncio.sleep(0.2)


async def finish(world, *sessions):
    await asyncio.sleep(10)
    for session in sessions:
        session.end()
    await asyncio.sleep(60)
    await world.stop()


def notes(platform):
    """Every notice that it was ever sent, but for headers."""
    sent = (content for _, content, _ in platform.ever_sent)
    return [each.note for each in sent if each.note and not each.title]


def said(platform):
    return [line.text for each in platform.messages.values() for line in each.content.lines]


def headers(platform):
    return [each.content.note for each in platform.messages.values() if each.content.title]


def assert_seamless(world, *lines):
    assert world.spoken() == list(lines)
    assert notes(world.platform) == [ENGLISH.attached]
    assert len(headers(world.platform)) == 1


def slow_posts(monkeypatch, seconds):
    """The post takes effect at once, and its reply comes late."""
    post = BlindAdapter.post

    async def slow(self, request):
        receipt = await post(self, request)
        await asyncio.sleep(seconds if "slow" in repr(request) else 0)
        return receipt

    monkeypatch.setattr(BlindAdapter, "post", slow)


@pytest.mark.parametrize("kind", ["slack", "discord", "matrix"])
@simulated
async def test_readers_notice_nothing_even_with_no_grace_and_no_export(kind):
    world, session = await begun(kind, reconnect_grace_seconds=0)
    talking = asyncio.create_task(talk(world, session))
    for seconds in (3, 4):
        await asyncio.sleep(0.7)
        world.service.held_until = clock() + 1.5
        assert await world.reload({"poll_seconds": seconds}, reconnect_grace_seconds=0) == RESTARTED
        await asyncio.sleep(2)
    await talking
    await finish(world, session)
    assert world.service.connections == 3
    assert_seamless(world, "before", *LINES)


@simulated
async def test_a_socket_that_stays_down_after_a_reload_is_announced():
    world, _ = await begun()
    world.service.takes_sockets = False
    await world.reload(CHANGED)
    await until(45)
    assert "since" in notes(world.platform)[0]


@simulated
async def test_a_new_grace_holds_for_a_socket_that_was_kept_or_has_come_back():
    world, _ = await begun()
    await world.reload(CHANGED)
    await until(15)
    assert await world.reload(CHANGED, reconnect_grace_seconds=1) == UNCHANGED
    world.blip(4)
    await until(18)
    assert "since" in notes(world.platform)[0]


@simulated
async def test_only_the_source_that_changed_loses_its_socket():
    tables = {"out": OF_TEAM, "other": OF_SALES}
    world, weekly = await begun(sources=TWO_SOURCES, destinations=tables)
    sales = world.service.start_session("Sales")
    await until(20)
    kept, sockets = world.relay.workers["out"], list(weekly.outboxes)
    sources = TWO_SOURCES | {"team": KEY | {"webhook_secret": "new", "poll_seconds": 5}}
    top = {"retention_days": 1, "log_level": "debug", "sources": sources}
    assert await world.reload(None, tables, **top) == UNCHANGED
    done = await world.reload(None, tables | {"other": OF_SALES | {"thread": False}}, **top)
    assert done == Reloaded(["sales"], [], [])
    world.say(weekly, "ours")
    world.say(sales, "theirs")
    await until(25)
    assert await world.reload(None, {"out": OF_TEAM}) == Reloaded([], [], ["sales"])
    assert (list(weekly.outboxes), world.relay.workers) == (sockets, {"out": kept})
    assert not sales.outboxes
    await finish(world, weekly)
    assert_seamless(world, "before", "ours")
    assert said(world.elsewhere["other"]) == ["theirs"]


@simulated
async def test_a_new_retention_is_taken_up():
    world, session = await begun()
    session.end()
    await until(60)
    assert "before" in world.dump()
    assert await world.reload(retention_days=0) == UNCHANGED
    await until(80)
    assert "before" not in world.dump()


@simulated
async def test_a_destination_is_added_to_a_live_meeting_and_removed_again():
    world, session = await begun()
    await world.reload(destinations={"out": {}, "other": {}})
    world.say(session, "both")
    await until(20)
    await world.reload(destinations={"out": {}})
    world.say(session, "after")
    await finish(world, session)
    assert_seamless(world, "before", "both", "after")
    assert said(world.elsewhere["other"]) == ["before", "both"]


@pytest.mark.parametrize(
    "names",
    [
        {"destinations": {"new": {}}},
        {"sources": {"office": KEY}},
        {"sources": {"office": KEY}, "destinations": {"new": {}}},
        {"sources": {"office": {"api_key": "renewed"}}},
    ],
    ids=["destination", "source", "both", "source and key"],
)
@simulated
async def test_a_rename_keeps_the_messages_and_the_pause(names):
    world, session = await begun(reconnect_grace_seconds=0)
    world.pause()
    await until(15)
    await world.reload(reconnect_grace_seconds=0, **names)
    world.say(session, "secret")
    await until(30)
    world.resume(*world.config.destinations)
    await until(32)
    world.say(session, "after")
    await finish(world, session)
    assert world.spoken() == ["before", "after"]
    paused, resumed = (
        ENGLISH.paused.format(start="10:00:10"),
        ENGLISH.resumed.format(end="10:00:30"),
    )
    assert notes(world.platform) == [paused, resumed, ENGLISH.attached]
    *earlier, last = (each.note for _, each, _ in world.platform.ever_sent if each.title)
    assert "ended" in last and "ended" not in repr(earlier) and len(headers(world.platform)) == 1
    assert "secret" not in repr(world.platform.ever_sent)


@simulated
async def test_a_renamed_source_keeps_its_daily_limit():
    limited = KEY | {"max_hours_per_day": 0.01}
    world, session = await begun(source=limited)
    await until(60)
    await world.reload(sources={"office": limited})
    await until(70)
    world.say(session, "too late")
    await finish(world, session)
    assert world.spoken() == ["before"] and world.service.connections == 1


@simulated
async def test_a_destination_that_moves_to_another_source_finishes_what_it_had():
    stays = {"other": OF_TEAM}
    world, weekly = await begun(sources=TWO_SOURCES, destinations=stays | {"out": OF_TEAM})
    world.platform.outage = NotSent("down")
    world.say(weekly, "owed")
    await until(15)
    moved = stays | {"out": OF_SALES}
    await world.reload(None, moved, sources=TWO_SOURCES)
    await until(20)
    world.say(weekly, "no longer its business")
    # Both sources now have a part in one meeting, which must not be loaded twice.
    sources = TWO_SOURCES | {"team": KEY | {"glossary": {"later": "LATER"}}}
    assert (await world.reload(None, moved, sources=sources)).restarted == ["team", "sales"]
    world.platform.outage = None
    await until(60)
    world.say(sales := world.service.start_session("Sales"), "sales")
    world.say(weekly, "later")
    await finish(world, weekly, sales)
    assert world.spoken() == ["before", "owed", "sales"]
    assert said(world.elsewhere["other"]) == ["before", "owed", "no longer its business", "LATER"]
    assert not any("live" in each for each in headers(world.platform))


@simulated
async def test_exclusions_glossary_and_language_take_effect_in_a_live_meeting():
    world, session = await begun()
    session.say("ねこ", "secret 1", started_at=clock())
    await until(15)
    assert "ねこ: secret 1" in world.shown()
    rules = {"exclude_speakers": ["ねこ"], "glossary": {"サーバ": "サーバー"}}
    await world.reload(rules, language="ja")
    session.say("ねこ", "secret 2", started_at=clock())
    world.say(session, "サーバです")
    await finish(world, session)
    assert world.spoken() == ["before", "サーバーです"]
    assert "secret" not in repr(world.platform.messages) + world.dump()
    assert "secret 2" not in repr(world.platform.ever_sent)
    assert "終了" in headers(world.platform)[0]


@pytest.mark.parametrize("after", [-0.02, 0, 0.03, 0.08])
@simulated
async def test_a_change_is_made_once_whenever_it_meets_the_reload(after):
    world, session = await begun()
    line = world.say(session, "secret")
    await until(20)

    async def erase():
        await until(21 + after)
        world.change(corrections.erase_lines, None, [line])

    erasing = asyncio.create_task(erase())
    await until(21)
    await world.reload(CHANGED)
    await erasing
    await until(30)
    assert not world.query(changes.waiting)
    assert "secret" not in repr(world.platform.messages) + world.dump()


@simulated
async def test_it_waits_for_a_request_in_flight_and_listens_meanwhile(monkeypatch):
    slow_posts(monkeypatch, 25)
    world, session = await begun("discord")
    world.service.recent_size = 1
    world.say(session, "slow")
    await until(12)
    await asyncio.gather(world.reload(CHANGED), talk(world, session))
    await finish(world, session)
    assert_seamless(world, "before", "slow", *LINES)


@simulated
async def test_the_budget_outlasts_a_reload():
    world, session = await begun()
    for number in range(25):
        world.say(session, f"line {number}")
        await world.reload({"poll_seconds": 2 + number})
        await asyncio.sleep(0.3)
    times = [at for at, _, _ in world.platform.ever_sent if at > 10]
    assert 6 < len(times) <= 3 + (times[-1] - times[0]) + 1


@simulated
async def test_of_two_reloads_at_once_the_later_holds():
    world, session = await begun()
    first, second = ({"glossary": {"word": each}} for each in ("first", "second"))
    done = await asyncio.gather(world.reload(first), world.reload(second), world.reload(second))
    assert done == [RESTARTED, RESTARTED, UNCHANGED]
    world.say(session, "word")
    await finish(world, session)
    assert_seamless(world, "before", "second")


@simulated
async def test_a_reload_goes_on_when_its_caller_leaves():
    world, session = await begun()
    asking = asyncio.create_task(world.reload({"glossary": {"word": "new"}}))
    await asyncio.sleep(0.01)
    assert asking.cancel()
    await until(15)
    world.say(session, "word")
    await finish(world, session)
    assert_seamless(world, "before", "new")


@pytest.mark.parametrize(
    ("text", "after"), [("slow", 1), *(("quick", step / 50) for step in range(6))]
)
@simulated
async def test_a_stop_cuts_a_reload_short_and_costs_nothing(monkeypatch, text, after):
    slow_posts(monkeypatch, 5)
    world, session = await begun("discord")
    world.say(session, text)
    await until(12)
    reloading = asyncio.create_task(world.reload(CHANGED))
    await asyncio.sleep(after)
    await world.stop()
    with pytest.raises(FixNeeded, match="stopped before"):
        await reloading
    assert asyncio.get_running_loop().time() < 17
    await asyncio.sleep(0.1)
    assert asyncio.all_tasks() == {asyncio.current_task()} and not session.outboxes
    await world.start()
    world.say(session, "after")
    await finish(world, session)
    assert_seamless(world, "before", text, "after")


def config_of(sources):
    """Each source is its key, or None, and then its destinations."""
    document = {
        "sources": {name: {"api_key": key} if key else {} for name, (key, *_) in sources.items()},
        "destinations": {
            name: {"adapter": "console", "source": source}
            for source, (_, *names) in sources.items()
            for name in names
        },
    }
    return parse(document, Path())


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            {"a": ["1", "x"], "b": ["2", "y"]},
            {"c": ["2", "x"], "d": ["1", "y"]},
            {"a": "d", "b": "c"},
        ),
        ({"a": ["1", "x"]}, {"b": ["2", "y"]}, {}),
        ({"a": ["1", "x"]}, {"b": ["2", "x", "y"]}, {}),
        ({"a": ["1", "x"], "b": ["1", "y"]}, {"b": ["1", "x", "y"]}, {}),
        ({"a": [None, "x"]}, {"b": ["1", "y"], "c": ["2", "x", "z"]}, {"a": "c"}),
        ({"a": [None, "x"]}, {"b": ["1", "y"]}, {"a": "b"}),
        ({"a": [None, "x"]}, {"b": [None, "y"], "c": [None, "z"]}, {}),
    ],
)
def test_a_source_passes_its_meetings_only_to_one_that_is_the_same(before, after, expected):
    assert renamed(unit_configs(config_of(before)), unit_configs(config_of(after))) == expected


def test_an_adapter_that_stays_broken_restarts_nothing():
    def broken(cause):
        config = config_of({"a": ["1", "x"]})
        table = replace(config.destinations["x"], adapter_class=FixNeeded(cause, "mend it"))
        return unit_configs(replace(config, destinations={"x": table}))

    assert broken("no module") == broken("no module") != broken("no class")


@pytest.mark.parametrize("how", ["reload", "stop"])
@simulated
async def test_a_revision_that_was_just_read_is_stored_before_its_socket_is_closed(how):
    world, session = await begun()
    first = world.say(session, "rough")
    # So many that the first is looked up in the store, and no snapshot brings it again.
    later = [f"later {number}" for number in range(40)]
    for text in later:
        await asyncio.sleep(0.2)
        world.say(session, text)
    await asyncio.sleep(10)
    world.service.recent_size = 1
    world.relay.store.after_commit(lambda: session.say("佐藤", "refined", "refined", first))
    while len(world.service.read[first]) < 2:
        await asyncio.sleep(0.001)
    session.say("佐藤", "last", started_at=clock())
    if how == "reload":
        await world.reload(CHANGED)
    else:
        await world.stop()
        await world.start()
    await finish(world, session)
    assert world.spoken() == ["before", "refined", *later, "last"]
