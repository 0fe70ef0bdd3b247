"""Two relays that share their sources, in this process and on a real PostgreSQL."""

import asyncio
import signal

import pytest

from mojiokoshi_relay.actions import change_progress, changes, links, pause
from mojiokoshi_relay.actions.status_text import troubles
from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.daemon import process
from mojiokoshi_relay.daemon.one_off import deliver_changes
from mojiokoshi_relay.daemon.reload.current import Reloaded
from mojiokoshi_relay.page import saving
from mojiokoshi_relay.store import retention, transcripts
from mojiokoshi_relay.util.errors import UsageError
from tests.daemon.pair import Pair
from tests.harness import document, eventually, says, shows, text, unpaced


@pytest.fixture
async def pair(relay, shell, http, service, postgres, monkeypatch):
    monkeypatch.setattr(process, "_tune_garbage_collector", lambda: None)
    yield (both := Pair(shell, http, service, postgres.database(), relay.logs))
    # One at a time, since each puts back the handlers that it found.
    for task in reversed(both.tasks):
        signal.raise_signal(signal.SIGTERM)
        await task
    both.side.close()


def test_sqlite_cannot_be_shared(service, tmp_path):
    with pytest.raises(ConfigError, match="share_sources: only relays on PostgreSQL"):
        parse(document(service, {"adapter": "console"}, share_sources=True), tmp_path)


async def test_sources_that_share_a_budget_or_commands_come_together(pair, slack, discord, synapse):
    first, matrix = slack.room(), await synapse.room()
    second = slack.room(workspace=first.workspace)
    pair.add("a", first.settings(commands=True))
    pair.add("b", second.settings(commands=True))
    pair.add("c", matrix.settings())
    pair.add(
        "d",
        (await synapse.room(bot=matrix.bot)).settings()
        | {"homeserver": matrix.settings()["homeserver"]},
    )
    pair.add("e", discord.room().settings())
    pair.add("f", discord.room().settings())
    await pair.start()
    await eventually(lambda: pair.held() in (["a b e", "c d f"], ["a b f", "c d e"]))

    await eventually(lambda: len(first.workspace.sockets), 1)
    for room in (first, second):
        assert "Paused" in await room.command("pause")
    assert pair.query(pause.in_force).destinations.keys() == {"to-a", "to-b"}
    for each in pair.relays:
        buckets = each.relay._delivery.buckets.values()
        assert [bucket.rate for bucket in buckets if bucket.limit.divided] == [45 / 2]


async def test_whatever_a_person_asks_reaches_the_relay_that_holds_the_meeting(
    pair, service, slack
):
    rooms = {"a": slack.room(), "b": slack.room()}
    for name, room in rooms.items():
        pair.add(name, unpaced(room), poll_seconds=3600, webhook_secret=service.webhook_secret)
    await pair.start("a", "b")
    await eventually(lambda: {each["state"] for each in pair.status()["sources"]}, {"ok"})
    for name, room in rooms.items():
        other = pair.routes[1 - pair.holder(name)]
        assert await other.metric("source_held", source=name) == 0
        session = pair.session(name)
        assert await service.send_webhook(f"{other.url}/webhooks/{name}", session=session) == 204
        await asyncio.wait_for(session.subscribed(), 30)
        line = session.say("佐藤", "前")
        await shows(room, "佐藤: 前")

        plan = pair.query(changes.correct, pair.config, session.id, line, "訂正")
        asked = pair.query(changes.ask, [plan])
        assert (
            await change_progress.until_shown(pair.side, pair.config, asked, deliver_changes)
        ).done
        await says(room, "佐藤: 訂正")

        await asyncio.to_thread(pause.switch, pair.side, pair.config, [f"to-{name}"], True)
        session.say("佐藤", "内緒")
        await eventually(lambda: pair.status()["sessions"][-1]["received"], 2)
        await links.stop(pair.side, pair.query(transcripts.latest_session, session.id).key)
        assert pair.query(transcripts.latest_session, session.id).state == "stopped"

        linked = service.start_session("Linked")
        stored = await links.relay(pair.side, pair.config, linked.overlay_url(), "", name, [])
        assert linked.id in pair.relays[pair.holder(name)].relay.sources[name].slots.subscriptions
        await links.stop(pair.side, stored.key)
        await says(room, "lines: ")
        assert "内緒" not in await text(room)
    events = [each["event"] for each in pair.logs]
    assert (events.count("made a change"), events.count("stopped a meeting for good")) == (2, 4)

    for name in rooms:
        share = pair.relays[pair.holder(name)].relay.share
        due = pair.query(retention.expired, 1e10, 7, share)
        assert [session.source for session, _ in due] == [name, name]


async def test_a_reload_reaches_both_and_configs_that_differ_run_nothing_twice(pair, slack):
    async def differ():
        return [await each.metric("configs_differ") for each in pair.routes]

    rooms = {name: slack.room() for name in "abc"}
    for name in "ab":
        pair.add(name, unpaced(rooms[name]))
    await pair.start("a", "b")
    assert await differ() == [0, 0] and not troubles(pair.status())
    sessions = {name: await pair.meeting(name) for name in "ab"}
    for name, session in sessions.items():
        session.say("佐藤", "一")
        await shows(rooms[name], "佐藤: 一")

    # Only the relay that does not hold "b" learns that it is renamed, and of a new source.
    sources, destinations = pair.settings["sources"], pair.settings["destinations"]
    sources["renamed"], destinations["to-b"]["source"] = sources.pop("b"), "renamed"
    pair.add("c", unpaced(rooms["c"]))
    pair.write(pair.holder("a"))
    assert await pair.relays[0].reload() == Reloaded([], ["renamed", "c"], [], [])
    await eventually(differ, [1, 1])
    await pair.hold("a c", "b")
    assert any("different configs" in each["event"] for each in pair.logs)
    assert "different configs" in troubles(pair.status())[-1].cause
    sessions["c"] = await pair.meeting("c")
    sessions["c"].say("佐藤", "一")

    for source in sources.values():
        source["glossary"] = {"two": "二"}
    pair.write()
    done = await pair.relays[1].reload()
    assert (sorted(done.restarted), done.started, done.stopped) == (
        ["a", "c"],
        ["renamed", "c"],
        ["b"],
    )
    await eventually(differ, [0, 0])
    await pair.hold("a c", "renamed")
    for name, session in sessions.items():
        session.say("佐藤", "two")
        await shows(rooms[name], "佐藤: 一", "佐藤: 二")
        assert "interrupted" not in await text(rooms[name])

    pair.relays[1].file.write_text("language = ", encoding="utf-8")
    with pytest.raises(ConfigError, match=r"1\.toml"):
        await pair.relays[0].reload()


async def test_a_save_on_one_relay_keeps_the_others_pause_and_says_that_they_differ(pair, slack):
    rooms = {name: slack.room() for name in "ab"}
    for name in "ab":
        pair.add(name, unpaced(rooms[name]))
    await pair.start("a", "b")
    await eventually(lambda: [x["state"] for x in pair.status()["destinations"]], ["ok", "ok"])
    pause.switch(pair.side, pair.config, ["to-b"], True, until_resumed=True)
    destinations = pair.settings["destinations"]
    destinations["moved"] = destinations.pop("to-b") | {"source": "a"}
    pair.write(saver := pair.holder("a"))
    with pytest.raises(UsageError, match="different configs"):
        await saving.put_in_force(pair.relays[saver])
    await eventually(lambda: "moved" in pair.query(pause.in_force).destinations)
    assert "to-b" in pair.query(pause.in_force).destinations


@pytest.mark.parametrize("source_stays", [True, False])
async def test_a_destination_that_moves_to_another_relays_source_ends_its_meeting(
    pair, slack, source_stays
):
    rooms = {name: slack.room() for name in ("a", "b", "moving")}
    for name in "ab":
        pair.add(name, unpaced(rooms[name]))
    pair.settings["destinations"]["moving"] = table = unpaced(rooms["moving"], source="b")
    await pair.start("a", "b")
    session = await pair.meeting("b")
    session.say("佐藤", "前")
    for name in ("b", "moving"):
        await shows(rooms[name], "佐藤: 前")

    table["source"] = "a"
    if not source_stays:
        del pair.settings["sources"]["b"], pair.settings["destinations"]["to-b"]
    pair.write()
    await pair.relays[0].reload()
    await says(rooms["moving"], "lines: 1")
    session.say("佐藤", "後")
    await shows(rooms["b"], "佐藤: 前", *["佐藤: 後"] * source_stays)
    await shows(rooms["moving"], "佐藤: 前")
