"""Takes the READMEs' pictures from the real page: `.venv/bin/python -m docs.draw_page`."""

import asyncio
import tempfile
from pathlib import Path

from playwright.async_api import expect

from mojiokoshi_relay.demo import sample
from tests.harness import Shell, document, unpaced
from tests.page.browser import chromium, open_page
from tests.platforms.service import ScriptedService
from tests.platforms.slack import FakeSlack

DOCS = Path(__file__).parent


async def draw(shell: Shell, language: str, picture: Path) -> None:
    async with ScriptedService() as service, FakeSlack() as slack, chromium() as browser:
        settings = document(service, language=language, timezone="Asia/Tokyo")
        shell.write(settings | {"destinations": {"slack": unpaced(slack.room())}})
        session = service.start_session(sample.TITLE)
        process, url = await open_page(shell)
        try:
            await session.subscribed()
            for turn in (turns := sample.SAMPLE[:9]):
                at = session.started_at + turn.start
                session.say(turn.speaker, turn.refined or turn.text, started_at=at)
            misheard = sample.SAMPLE[10]
            session.say(misheard.speaker, misheard.text, started_at=at + 5)
            tab = await browser.tab(url)
            await tab.set_viewport_size({"width": 960, "height": 760})
            await tab.get_by_role("link", name=sample.TITLE).click()
            await expect(rows := tab.locator(".line")).to_have_count(len(turns) + 1)
            for number, key in ((1, "1"), (4, "2")):
                await rows.nth(number).press(key)
            await expect(tab.locator("#progress .done")).to_have_count(2)
            await rows.last.press("Enter")
            await tab.locator("textarea").fill(misheard.refined)
            await tab.screenshot(path=picture)
        finally:
            await process.kill()


if __name__ == "__main__":
    for language, picture in (("en", DOCS / "page.png"), ("ja", DOCS / "ja/page.png")):
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(draw(Shell(Path(folder)), language, picture))
