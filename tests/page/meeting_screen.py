"""Shorthands for a meeting's screen in the browser."""

import tomllib

from playwright.async_api import expect

from tests.harness import document, unpaced
from tests.page.browser import open_page
from tests.page.forms import fill


async def watched(shell, browser, service, *rooms, title="定例", port=None):
    """A live meeting, open in a tab."""
    shell.write(document(service, *map(unpaced, rooms), language="ja"))
    session = service.start_session(title)
    process, url = await open_page(shell, port=port)
    await session.subscribed()
    tab = await browser.tab(url)
    await tab.get_by_role("link", name=title).click()
    await expect(tab.locator("#no-lines")).to_be_visible()
    return session, tab, process


def said(tab):
    return tab.locator(".line > p")


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


async def done(tab, label):
    latest = tab.locator("#progress li").first
    await expect(latest).to_contain_text(label)
    await expect(latest).to_contain_text("すべての投稿先に反映しました。")


def config(shell):
    return tomllib.loads((shell.folder / "config.toml").read_text("utf-8"))


def glossary(shell):
    return config(shell)["sources"]["team"].get("glossary", {})


async def preview(tab, old, new, in_glossary=False):
    await button(tab, "語句を置換").click()
    await fill(tab, old=old, new=new)
    await tab.get_by_label("用語集に追加").set_checked(in_glossary)
    await tab.press("#new", "Enter")
    await expect(button(tab, "すべて置換")).to_be_visible()
