"""Chromium on the page of a real `moji-relay open`. SCREENSHOTS=folder keeps a picture of each."""

import os
import re
import shutil
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.async_api import async_playwright, expect

from tests.harness import eventually, free_port

AXE = Path(__file__).parents[2] / ".tools/axe/node_modules/axe-core/axe.min.js"

HOSTILE = "<img src=x onerror=alert(1)>\"'</textarea></script>{{7*7}} @everyone"
"""If any page took it for markup, `Browser.faults` would have the dialog or the CSP's report."""

# It must ask no other host for anything.
_QUIET = "gpu quic background-networking component-update sync"
_DESK, _PHONE = {"width": 1100, "height": 760}, {"width": 375, "height": 720}
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => `${each.id}: ${each.nodes.map((node) => node.html).join(" ")}`)"""


async def open_page(shell, *arguments, port=None, **options):
    """Starts `open`. Gives its process and the sign-in URL, once the relay is running."""
    port = port or free_port()
    process = await shell.start("open", "--no-browser", "--port", port, *arguments, **options)
    await eventually(lambda: " running " in process.err or process.child.returncode is not None)
    assert process.out, process.err
    return process, process.out.strip()


def address(url):
    return url.partition("/sign-in")[0]


@asynccontextmanager
async def chromium():
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "the page's tests need Chromium on PATH"
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        flags = [f"--disable-{each}" for each in _QUIET.split()]
        async with await playwright.chromium.launch(executable_path=program, args=flags) as started:
            yield Browser(started)


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.faults = []
        """Script errors, breaches of the CSP, dialogs, and requests to other hosts."""

    async def tab(self, url):
        """In a profile of its own."""
        context = await self._chromium.new_context(
            viewport=_DESK, base_url=address(url), permissions=["clipboard-read", "clipboard-write"]
        )
        context.set_default_timeout(30_000)
        tab = await context.new_page()
        tab.on("pageerror", lambda error: self.faults.append(error.stack))
        tab.on("console", self._logged)
        tab.on("dialog", self._alerted)
        tab.on("request", self._requested)
        await tab.goto(url)
        return tab

    def _logged(self, message):
        if re.search("Content.Security.Policy", message.text):
            self.faults.append(message.text)

    async def _alerted(self, dialog):
        if dialog.type != "beforeunload":
            self.faults.append(f"{dialog.type}: {dialog.message}")
        await dialog.accept()

    def _requested(self, request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost"):
            self.faults.append(request.url)


async def looks_right(tab, name):
    """Light at a desk and dark on a phone: nothing sticks out, and axe finds nothing serious."""
    if not await tab.evaluate("'axe' in window"):
        await tab.evaluate(AXE.read_text(encoding="utf-8"))
    assert await tab.locator("img[src=x]").count() == 0
    for scheme, size in (("dark", _PHONE), ("light", _DESK)):
        await tab.emulate_media(color_scheme=scheme)
        await tab.set_viewport_size(size)
        if folder := os.environ.get("SCREENSHOTS"):
            await tab.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)
        assert await tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert await tab.evaluate(_SERIOUS) == []
