"""Excluding a speaker in a browser, and recording them again, while a meeting goes on."""

import asyncio

from playwright.async_api import expect

from mojiokoshi_relay.actions import exclusions
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.meeting.speakers import entry_of
from mojiokoshi_relay.model.exclusions import Fact, Kind
from mojiokoshi_relay.store import exclusions as stored
from tests.harness import document, shows, unpaced
from tests.page.browser import HOSTILE, looks_right, open_page
from tests.page.forms import fill, press
from tests.simulation.speakers import NAME, NICKNAME, nicknamed
from tests.store.access import transaction


async def test_it_shows_whom_a_name_was_matched_to_and_lifts_it_as_it_says(
    shell, browser, service, slack_room
):
    shell.write(document(service, unpaced(slack_room)) | {"language": "ja"})
    _, url = await open_page(shell)
    tab, session = await browser.tab(url), nicknamed(service.start_session("定例"))
    await asyncio.wait_for(session.subscribed(), 30)
    await tab.goto("/settings/speakers")
    for name in (NAME, "たぬき"):
        await fill(tab, excluded=name)
        await press(tab, "#exclude .primary", confirms=True)
    for speaker, text in ((NAME, "内緒"), (NICKNAME, "内緒"), ("佐藤", "始めます")):
        session.say(speaker, text)
    await shows(slack_room, "佐藤: 始めます")

    await tab.reload()
    rows = tab.locator("#exclusions li")
    await expect(rows.first).to_contain_text(session.speaker_id(NAME))
    await expect(rows.last).to_contain_text("まだ会議で見つかっていません")
    await looks_right(tab, "settings-speakers-matched")
    await rows.first.locator("[data-confirm]").click()
    await expect(tab.locator("#confirm-text")).to_contain_text("進行中の会議も含め")
    await press(tab, "#confirm-yes")
    await expect(rows).to_have_count(1)
    session.say(NICKNAME, "戻りました")
    await shows(slack_room, "佐藤: 始めます", f"{NICKNAME}: 戻りました")


async def test_what_the_store_alone_excludes_is_lifted_even_with_a_read_only_file(
    shell, browser, service, slack_room, postgres
):
    store = postgres.database()
    for name, excluded in (("retired.toml", HOSTILE), ("config.toml", "たぬき")):
        source = {"exclude_speakers": [excluded]}
        shell.write(
            document(service, unpaced(slack_room), source=source, store=store, language="ja"), name
        )
    (shell.folder / "config.toml").chmod(0o444)
    session = nicknamed(service.start_session("定例"))
    with transaction(store) as db:
        exclusions.note(db, load(shell.folder / "retired.toml"), None)
        stored.add(db, Fact("team", "", entry_of("たぬき"), Kind.GUESSED, session.speaker_id(NAME)))
    _, url = await open_page(shell)
    tab = await browser.tab(url)
    await asyncio.wait_for(session.subscribed(), 30)
    for speaker, text in ((HOSTILE, "内緒"), (NICKNAME, "内緒"), ("佐藤", "始めます")):
        session.say(speaker, text)
    await shows(slack_room, "佐藤: 始めます")

    await tab.goto("/settings/speakers")
    rows = tab.locator("#exclusions li")
    await expect(rows).to_contain_text(["たぬき", "retired.toml", session.speaker_id(NAME)])
    await looks_right(tab, "settings-speakers-of-the-store")
    for _ in range(2):
        await press(tab, "#exclusions li:last-child [data-confirm]", confirms=True)
    await expect(rows).to_have_count(1)
    session.say(NICKNAME, "戻りました")
    await shows(slack_room, "佐藤: 始めます", f"{NICKNAME}: 戻りました")
