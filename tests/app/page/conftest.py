import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.app.page.browser import Browser

expect.set_options(timeout=30_000)

# It must ask no other host for anything.
_QUIET = "gpu quic background-networking component-update sync"


@pytest.fixture
async def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "the page's tests need Chromium on PATH"
    async with async_playwright() as playwright:
        flags = [f"--disable-{each}" for each in _QUIET.split()]
        chromium = await playwright.chromium.launch(executable_path=program, args=flags)
        yield (opened := Browser(chromium))
        await chromium.close()
    assert opened.faults == []
