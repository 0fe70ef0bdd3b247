"""The page on a long live meeting: the real process and Chromium, timed from outside the page.

The real process relays the demo's lines to the console, and headless Chromium shows them on the
same machine. Each time ends with the frame that paints the result; a line's time begins at the
service. A run takes a minute, for 7 openings, 40 lines, 40 revisions, 6 searches or clearings of
one, and 600 frames of scrolling.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from playwright.async_api import Page

from mojiokoshi_relay.demo.sample import SAMPLE
from mojiokoshi_relay.demo.session import StandInSession
from tests.harness import Shell, document, eventually
from tests.page.browser import chromium, open_page
from tests.platforms.service import ScriptedService

_LINES, _OPENINGS, _ARRIVALS = 10_000, 7, 40

_PAINTED = """(text) => new Promise((resolve) => {
    const look = () => {
        const last = document.querySelector("#lines > :last-child > :last-child > p");
        if (last?.textContent === text) requestAnimationFrame(() => resolve(Date.now() / 1000));
        else requestAnimationFrame(look);
    };
    look();
})"""
# Forty lines a second upward, as a fast wheel does.
_FRAMES = """async () => {
    const scroller = document.getElementById("scroller"), times = [];
    for (let frame = 0; frame <= 600; frame++) {
        times.push(await new Promise(requestAnimationFrame));
        scroller.scrollTop -= 27;
    }
    return times.slice(1).map((time, index) => (time - times[index]) / 1000);
}"""
_SEARCHED = """async (text) => {
    const field = document.getElementById("search"), began = performance.now();
    field.value = text;
    field.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_measure(Shell(Path(folder))))


async def _measure(shell: Shell) -> None:
    async with ScriptedService() as service, chromium() as browser:
        shell.write(document(service, {"adapter": "console"}))
        session = service.start_session("Long")
        process, url = await open_page(shell)
        try:
            await session.subscribed()
            for number in range(_LINES):
                turn = SAMPLE[number % len(SAMPLE)]
                session.say(turn.speaker, last := f"{turn.text}{number}")
                await asyncio.sleep(0.001)
            await eventually(lambda: last in process.out, seconds=300)
            tab = await browser.tab(url)
            path = await tab.get_by_role("link", name="Long").get_attribute("href")
            print(f"\nThe page, on a live meeting of {_LINES:,} lines")
            _report("opening it", [await _opened(tab, path, last) for _ in range(_OPENINGS)])
            await _arrivals(tab, session)
            _report("a frame while scrolling", await tab.evaluate(_FRAMES))
            words = "", "手", "手順書", "", "@everyone", ""
            _report("a search", [await tab.evaluate(_SEARCHED, each) for each in words])
            (relay := psutil.Process(process.child.pid)).cpu_percent()
            await asyncio.sleep(10)
            print(f"  the relay, watched in silence: {relay.cpu_percent():.1f}% of a core")
        finally:
            await process.kill()


async def _opened(tab: Page, path: str, last: str) -> float:
    await tab.goto("/")
    began = time.time()
    await tab.goto(path)
    return await tab.evaluate(_PAINTED, last) - began


async def _arrivals(tab: Page, session: StandInSession) -> None:
    seconds: dict[str, list[float]] = {"final": [], "refined": []}
    for number in range(_ARRIVALS):
        line = None
        for stage, times in seconds.items():
            # Out of step with the page's own rhythm.
            await asyncio.sleep(0.3 + number % 7 * 0.031)
            began, line = time.time(), session.say("佐藤", f"{stage}{number}", stage, line)
            times.append(await tab.evaluate(_PAINTED, f"{stage}{number}") - began)
    _report("a new line", seconds["final"])
    _report("its revision", seconds["refined"])


def _report(what: str, seconds: list[float]) -> None:
    median, most = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"  {what}: median {median:.0f} ms, slowest of {len(seconds)} {most:.0f} ms", flush=True)
