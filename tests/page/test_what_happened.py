"""Home, a meeting's screen and the settings say what happened, not what was asked for."""

import json
import re

import pytest
from playwright.async_api import expect

from mojiokoshi_relay.page import overview, posting
from mojiokoshi_relay.store import transcripts
from tests.harness import document, lines, shows, unpaced
from tests.page.browser import HOSTILE, looks_right, open_page
from tests.page.forms import fill, press
from tests.page.visitor import visiting
from tests.platforms.service import ScriptedService
from tests.simulation.world import World, simulated, until


@pytest.fixture
async def visitor(relay, service, slack_room):
    await relay.start(document(service, unpaced(slack_room)))
    async with visiting(relay) as visitor:
        await visitor.sign_in()
        yield visitor


async def told(visitor, path, **form):
    reply = await visitor.ask("POST", path, form)
    assert reply.status == 200, reply.words
    return json.loads(reply.words)


def titles(relay):
    return sorted(each.title for each in relay.query(transcripts.stored_sessions))


@pytest.mark.parametrize("same_link", [True, False])
async def test_a_title_that_comes_with_a_live_link_is_taken_or_said_not_to_be(
    relay, visitor, same_link
):
    async with ScriptedService() as other:
        url = (session := other.start_session(None)).overlay_url()

        async def notice(title):
            link = url if same_link else session.overlay_url()
            return (await told(visitor, "/link", link=link, title=title))["notice"]

        assert await notice("") == ""
        assert re.search("recorded already.*has that title now", await notice("予算"), re.S)
        assert titles(relay) == ["予算"]
        assert "“人事” was not used" in await notice("人事") and titles(relay) == ["予算"]
        assert await notice("予算") == "This meeting was being recorded already."


async def test_a_link_gives_no_title_to_a_meeting_that_the_key_found(relay, service, visitor):
    session = await relay.meeting(service, None)
    answer = await told(visitor, "/link", link=session.overlay_url(), title="朝会")
    assert "“朝会” was not used" in answer["notice"] and titles(relay) == [""]


async def test_a_replacement_that_matches_nothing_gets_no_tick(relay, service, slack_room, visitor):
    (session := await relay.meeting(service)).say("佐藤", "一")
    await shows(slack_room, "佐藤: 一")
    (meeting,) = relay.query(transcripts.stored_sessions)
    path = f"/meetings/{meeting.key}/replace"
    for old in "後悔", "航海":
        preview = (await told(visitor, path, old=old, new="公開"))["regions"]["replacing"]
        assert "Nothing in this meeting would change" in preview
        token = re.search('name="previewed" value="(.*?)"', preview)[1]
        answer = await told(visitor, path, old=old, new="公開", previewed=token)
        assert answer["notice"].startswith("No line has changed. The word will be replaced")
    assert "No line has changed" in (await told(visitor, f"{path}/undo", old="航海"))["notice"]
    assert visitor.page.changes.of(meeting.key) == []
    await relay.settled()
    session.say("佐藤", "後悔と航海")
    await shows(slack_room, "佐藤: 一", "佐藤: 公開と航海")


async def test_home_takes_minutes_with_their_unit(relay, service, slack_room, visitor):
    assert "no speech to take out" in (await told(visitor, "/pause", back="３分"))["notice"]
    await told(visitor, "/resume")
    await relay.meeting(service)
    assert (await visitor.ask("POST", "/pause", {"back": "3時間"})).status >= 400
    await told(visitor, "/pause", back="３分")
    assert [each.label for each in visitor.page.changes.general()] == ["Taking out the last 3 min"]


async def test_home_is_not_green_before_a_connection_is_made(relay, visitor):
    found = relay.status()
    assert overview.headline(found, [], [], True).tone == "good"
    found["destinations"][0]["state"] = "starting"
    assert overview.headline(found, [], [], True).tone == "warn"


@simulated
async def test_a_meeting_does_not_go_to_a_destination_whose_filter_has_dropped_it():
    world = World()
    world.move("other")
    await world.start({}, {"out": {}, "other": {}})
    world.say(await world.meeting(), "u1")
    await until(10)
    await world.reload({}, {"out": {}, "other": {"match": {"title": "朝会"}}})
    await until(20)
    (meeting,) = world.query(transcripts.stored_sessions)
    found = world.query(posting.of_meeting, world.config, meeting)
    assert (found.working, found.left) == (["out"], ["other"])
    await world.stop()


async def test_the_settings_say_what_a_change_does_to_live_meetings_and_what_is_broken(
    shell, browser, service, slack
):
    room, added, name = slack.room(), slack.room(), f"営業 & {HOSTILE[:28]}"
    shell.write(settings := document(service, unpaced(room), language="ja"))
    keyed = service.start_session("定例")
    _, url = await open_page(shell)
    await keyed.subscribed()
    tab = await browser.tab(url)
    await expect(tab.locator("#sources")).to_contain_text("取得元は、会議を記録する Discord")
    await expect(tab.locator("#link-form")).to_contain_text("字幕を表示するページ")
    async with ScriptedService() as other:
        linked = other.start_session(None)
        await fill(tab, link=linked.overlay_url(), title="予算")
        await press(tab, "#link-form .primary")
        meeting = tab.url

        settings["destinations"][name] = unpaced(added)
        shell.write(settings)
        await tab.click("#reload")
        await expect(tab.locator("#heading")).to_contain_text(f"{name} には投稿されません")
        await tab.goto("/")
        await press(tab, "#destination-2")
        await expect(tab.locator("#link-meetings")).to_contain_text(
            "「予算」は、ここには投稿されま"
        )

        await tab.goto("/settings/source")
        await expect(tab.locator("#key-meetings")).to_contain_text("「定例」を記録しています")
        await tab.click("#remove-key")
        await expect(tab.locator("#confirm-text")).to_contain_text("記録はすぐに終了します")
        await press(tab, "#confirm-yes")
        await expect(tab.locator("#notice")).to_contain_text("記録を終了しました")

        await tab.goto("/settings/destination?name=out")
        await expect(tab.locator("#link-meetings")).to_contain_text("ここへの投稿は続きます")
        await fill(tab, titles="朝会")
        await press(tab, "#meetings .primary")
        await expect(tab.locator("#notice")).to_contain_text("投稿先は変わりません")
        linked.say("佐藤", "続きます")
        await shows(room, "佐藤: 続きます")
        assert await lines(added) == []

        await tab.goto("/settings")
        marked = tab.locator(".links a:has(.badge.bad) .name")
        await expect(marked).to_have_count(0)
        room.revoke_token()
        linked.say("佐藤", "届きません")
        await expect(marked).to_have_text(["out"])
        await looks_right(tab, "settings-broken")
        await tab.goto(meeting)
        await expect(tab.locator("#failing-1")).to_contain_text("out に投稿できていません")
        await looks_right(tab, "meeting-broken")
        await tab.goto("/")
        await expect(tab.locator("#meetings .badge")).to_have_text(["記録中", "終了"])
        await expect(tab.locator("#sources .badge")).to_have_count(0)
        await press(tab, "#mend-1")
        await expect(tab.locator("h1")).to_have_text("out")
        await expect(tab.locator("#troubles")).to_contain_text("対処:")
        await looks_right(tab, "settings-destination-broken")
        room.restore_token()
        await expect(tab.locator("#troubles .card")).to_have_count(0)
