"""Home's link form shows where a meeting will go, and it goes exactly there."""

import asyncio
from datetime import UTC, datetime, timedelta

from playwright.async_api import expect

from tests.harness import document, shows, text, unpaced
from tests.page.browser import HOSTILE, looks_right, open_page
from tests.page.forms import fill, press
from tests.page.visitor import visiting
from tests.platforms.service import ScriptedService

START = "#link-form .primary"


async def test_the_ticks_follow_the_title_the_source_and_the_person(shell, browser, service, slack):
    morning, later, every, sales = rooms = [slack.room() for _ in range(4)]
    hours = [f"{datetime.now(UTC) + timedelta(days=3):%a}"]
    destinations = {
        "朝会用": unpaced(morning, source="team", match={"title": "朝会"}),
        "週末用": unpaced(later, source="team", hours=hours),
        HOSTILE: unpaced(every, source="team"),
        "営業": unpaced(sales, source="sales"),
    }
    sources = {"team": {}, "sales": {}}
    shell.write({"timezone": "UTC", "sources": sources, "destinations": destinations})
    _, url = await open_page(shell)
    tab = await browser.tab(url)
    region = tab.locator("#link-destinations")
    ticked = region.locator("label:has(:checked) bdi")

    async def relay(words, *expected):
        session = service.start_session(None)
        await fill(tab, link=session.overlay_url())
        await press(tab, START)
        session.say("佐藤", words)
        await shows(*expected)
        await tab.goto("/")
        await tab.select_option("#source", "team")

    await tab.select_option("#source", "sales")
    await expect(ticked).to_have_text(["営業"])
    await tab.select_option("#source", "team")
    await fill(tab, title="朝会")
    await expect(ticked).to_have_text(["朝会用", HOSTILE])
    await fill(tab, title="人事面談")
    await expect(ticked).to_have_text([HOSTILE])
    await expect(region).to_contain_text("「会議名」が条件に合いません")
    await expect(region).to_contain_text("対象の時間帯ではありません")
    await looks_right(tab, "home-link-ticks")
    await relay("一", every, "佐藤: 一")

    await region.get_by_label(HOSTILE).uncheck()
    await region.get_by_label("週末用").check()
    await fill(tab, title="朝会")
    await expect(ticked).to_have_text(["朝会用", "週末用"])
    await relay("二", later, "佐藤: 二")

    # The button is pressed before the ticks have caught up with the title.
    await fill(tab, title="朝会", link=(hasty := service.start_session(None)).overlay_url())
    await expect(ticked).to_have_text(["朝会用", HOSTILE])
    pressed = asyncio.Event()

    async def delay(route):
        await pressed.wait()
        await route.continue_()

    await tab.route("**/link/destinations", delay)
    await fill(tab, title="朝会のあとの面談")
    async with tab.expect_navigation():
        await tab.click(START)
        pressed.set()
    hasty.say("佐藤", "三")
    await shows(every, "佐藤: 一", "佐藤: 三")

    await tab.goto("/")
    await tab.select_option("#source", "sales")
    await region.get_by_label("営業").uncheck()
    await fill(tab, link=(unposted := service.start_session(None)).overlay_url())
    await press(tab, START)
    unposted.say("佐藤", "四")
    await expect(tab.locator(".line > p")).to_contain_text(["四"])
    await shows(morning, "佐藤: 二")
    assert await sales.shown() == []
    assert ["面談" in await text(room) for room in rooms] == [False, False, True, False]


async def test_a_post_that_names_no_destination_follows_the_filters(relay, service, slack):
    morning, every = slack.room(), slack.room()
    await relay.start(document(service, unpaced(morning, match={"title": "朝会"}), unpaced(every)))
    async with visiting(relay) as visitor, ScriptedService() as other:
        await visitor.sign_in()
        form = {"link": (session := other.start_session(None)).overlay_url(), "title": "人事面談"}
        assert (await visitor.ask("POST", "/link", form)).status == 200
        session.say("佐藤", "内密に")
        await shows(every, "佐藤: 内密に")
        await relay.settled()
    assert await morning.shown() == []
