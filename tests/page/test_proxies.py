"""The page behind a real nginx, through a tunnel, and among other programs' cookies."""

import asyncio
import re
from contextlib import asynccontextmanager

import aiohttp
import pytest
from playwright.async_api import expect

from tests.harness import InProcess, document, free_port
from tests.page.visitor import Visitor, visiting
from tests.platforms.proxies import nginx

CONSOLE = {"adapter": "console"}
NAME = "minutes.example.org"


@pytest.fixture(autouse=True)
async def started(relay, service):
    await relay.start(document(service, CONSOLE))


@asynccontextmanager
async def behind_nginx(relay, directives, web_url):
    """Gives a visitor who sends what a browser would at https://NAME:8443, to loopback."""
    port = free_port()
    async with (
        visiting(relay, web_url) as direct,
        aiohttp.ClientSession(
            f"http://127.0.0.1:{port}", cookie_jar=aiohttp.DummyCookieJar()
        ) as http,
    ):
        with nginx(port, direct.page.sign_in.address, directives):
            visitor = Visitor(direct.page, http)
            visitor.headers = {"Host": f"{NAME}:8443", "Origin": f"https://{NAME}:8443"}
            yield visitor
            await http.close()


@pytest.mark.parametrize(
    "directives",
    [
        "proxy_pass PAGE;",
        "proxy_pass http://relay; proxy_set_header Host $host;",
        "proxy_pass http://relay; proxy_set_header Host $http_host;",
        "proxy_pass http://relay; proxy_set_header Host $host:$server_port; gzip on; gzip_types *;",
    ],
)
async def test_it_works_behind_the_usual_settings(relay, directives):
    async with behind_nginx(relay, directives, f"https://{NAME}:8443") as visitor:
        assert "Secure" in (await visitor.sign_in()).headers["Set-Cookie"]
        assert (await visitor.ask("POST", "/pause")).status == 200
        assert relay.status()["destinations"][0]["paused"]
        async with visitor.http.get("/events", headers=visitor.headers) as stream:
            assert (await asyncio.wait_for(stream.content.readline(), 30)).startswith(b"data: ")


@pytest.mark.parametrize(
    ("directives", "web_url", "says"),
    [
        (
            "proxy_pass http://relay;",
            f"https://{NAME}:8443",
            'Host header is "relay".*Host \\$host',
        ),
        ("proxy_pass PAGE;", f"https://{NAME}", f'Origin header is "https://{NAME}:8443".*port'),
        ("proxy_pass PAGE;", None, "Origin header is .*set `web_url`.*start the relay again"),
    ],
)
async def test_a_refusal_names_the_header_and_what_is_left_to_do(relay, directives, web_url, says):
    async with behind_nginx(relay, directives, web_url) as visitor:
        reply = await visitor.ask("POST", "/sign-in", {"token": visitor.page.sign_in.secret})
        assert reply.status == 403 and re.search(says, reply.words)
        assert ("set `web_url`" in reply.words) == (web_url is None)


async def test_a_proxy_that_drops_the_token_is_not_taken_for_an_old_page(relay):
    directives = 'proxy_pass PAGE; proxy_set_header X-CSRF-Token "";'
    async with behind_nginx(relay, directives, f"https://{NAME}:8443") as visitor:
        await visitor.sign_in()
        reply = await visitor.ask("POST", "/pause")
        assert reply.status == 403 and "X-CSRF-Token header" in reply.words


async def test_a_browser_signs_in_behind_a_proxy_that_forbids_referrers(relay, browser):
    port = free_port()
    directives = "proxy_pass PAGE; add_header Referrer-Policy no-referrer always;"
    async with visiting(relay, f"http://127.0.0.1:{port}") as visitor:
        with nginx(port, visitor.page.sign_in.address, directives):
            tab = await browser.tab(visitor.page.sign_in.url)
            await expect(tab.locator("meta[name=csrf-token]")).to_be_attached()
            await tab.evaluate("import('/static/forms.js').then((x) => x.post('/pause', {}))")
            assert relay.status()["destinations"][0]["paused"]
            await tab.context.close()


async def test_two_relays_on_one_port_both_stay_signed_in(relay, service, tmp_path):
    other = InProcess(tmp_path / "other", [])
    await other.start(document(service, CONSOLE))
    async with visiting(relay) as here, visiting(other) as far:
        # On its own computer it has the same address, and a tunnel brings it to another port.
        far.page.sign_in.address = here.page.sign_in.address
        jar = {}
        for each in (here, far):
            jar |= {name: x.value for name, x in (await each.sign_in()).cookies.items()}
        cookies = "; ".join(map("=".join, jar.items()))
        assert [(await x.ask("GET", "/", Cookie=cookies)).status for x in (here, far)] == [200, 200]
        assert (await far.ask("GET", "/", Cookie=here.headers["Cookie"])).status == 401
    await other.crash()


async def test_a_new_sign_in_url_leaves_one_cookie(relay):
    async with visiting(relay) as visitor:
        (former,) = (await visitor.sign_in()).cookies
        cookies = (await visitor.ask("POST", "/sign-in/renew")).cookies
        assert cookies.pop(former)["max-age"] == "0" and len(cookies) == 1


@pytest.mark.parametrize(
    "theirs",
    [
        "; ".join(f"app{n}={'x' * 3000}" for n in range(3)),
        "; ".join(f"app{n}={'x' * 4000}" for n in range(60)),
        'state={"a": [1, 2], "b": "c;d"}; bare; open="quote; 名前=値; path=/',
    ],
    ids=["9 KB", "240 KB", "malformed"],
)
async def test_other_programs_cookies_do_not_matter(relay, theirs):
    async with visiting(relay) as visitor:
        await visitor.sign_in()
        reply = await visitor.ask("GET", "/", Cookie=f"{theirs}; {visitor.headers['Cookie']}")
        assert reply.status == 200
        assert (await visitor.ask("GET", "/", Cookie=theirs)).status == 401
