"""`open`, alone and beside another relay, and the page under `run`."""

import socket
import stat
import sys

import aiohttp
import pytest

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.keys import Address
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.page import serve as opening
from mojiokoshi_relay.util.errors import FixNeeded
from tests.harness import document, eventually, free_port
from tests.page.browser import address, open_page

CONSOLE = {"destinations": {"out": {"adapter": "console"}}}


async def visited(url):
    """Where a browser ends up, and what it reads there."""
    async with (
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http,
        http.get(url) as reply,
    ):
        return reply.url.path, await reply.text()


async def test_in_an_empty_folder_it_is_the_relay_and_a_second_one_only_opens_it(shell):
    first, url = await open_page(shell)
    assert url.startswith("http://127.0.0.1:") and (await visited(url))[0] == "/setup"
    assert not (shell.folder / "config.toml").exists()
    assert stat.S_IMODE((shell.folder / "relay.db").stat().st_mode) == 0o600
    note = "import sys; open('opened', 'w').write(sys.argv[1])"
    second = await shell.run("open", env={"BROWSER": f'{sys.executable} -c "{note}" %s'})
    assert (second.status, second.out) == (0, f"{url}\n")
    opened = (shell.folder / "opened").read_text()
    assert url.partition("token=")[2] not in opened
    assert [(await visited(each))[0] for each in (opened, opened)] == ["/setup", "/sign-in"]
    renewed = (await shell.run("open", "--no-browser", "--renew")).out.strip()
    assert address(renewed) == address(url)
    assert [(await visited(each))[0] for each in (url, renewed)] == ["/sign-in", "/setup"]
    stopped = await first.stop()
    assert stopped.status == 0 and "token" not in stopped.err


async def test_the_browser_that_the_relay_itself_starts_is_signed_in_once(shell):
    note = "import os, sys; open('new', 'w').write(sys.argv[1]); os.rename('new', 'opened')"
    env = {"BROWSER": f'{sys.executable} -c "{note}" %s'}
    process = await shell.start("open", "--port", free_port(), env=env)
    await eventually(lambda: (shell.folder / "opened").exists() and bool(process.out))
    opened, printed = (shell.folder / "opened").read_text(), process.out.strip()
    assert printed.partition("token=")[2] not in opened
    ends = [(await visited(each))[0] for each in (opened, opened, printed, printed)]
    assert ends == ["/setup", "/sign-in", "/setup", "/setup"]


async def test_run_serves_the_page_only_if_web_is_set(shell, service):
    shell.write(settings := document(service, {"adapter": "console"}))
    daemon = await shell.daemon()
    beside = await shell.start("open", "--no-browser", "--port", free_port())
    assert (
        "as soon as it begins" in (await visited((await eventually(lambda: beside.out)).strip()))[1]
    )
    await daemon.stop()
    assert "The relay is not recording yet" in (await visited(beside.out.strip()))[1]
    await beside.stop()

    # With the page there is a way to relay without a key.
    del settings["sources"]
    shell.write(settings | {"web": f"127.0.0.1:{(port := free_port())}"})
    daemon = await shell.daemon()
    url = (await shell.run("open", "--no-browser")).out.strip()
    assert (
        address(url) == f"http://127.0.0.1:{port}" and "paste its link" in (await visited(url))[1]
    )
    assert url.partition("token=")[2] not in daemon.out + daemon.err


@pytest.mark.integration
def test_only_the_usual_port_gives_way_to_the_next(tmp_path):
    usual = opening.addresses(parse(CONSOLE, tmp_path), None)
    assert usual[:2] == [("127.0.0.1", 8765), ("127.0.0.1", 8766)]
    assert opening.addresses(parse(CONSOLE | {"web": ":9"}, tmp_path), None) == [("127.0.0.1", 9)]
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken, free = Address(*other.getsockname()), Address("127.0.0.1", free_port())
        with opening._bound([taken, free]) as bound:
            assert bound.getsockname() == free
        with pytest.raises(FixNeeded, match="already in use") as raised:
            opening._bound([taken])
    assert "--port" in raised.value.fix


def test_the_pages_keys_are_checked(tmp_path):
    given = {"web_url": "https://Minutes.Example.org:443/"}
    assert parse(CONSOLE | given, tmp_path).top.web_url == "https://minutes.example.org"
    for keys, cause in [
        ({"web_url": "https://example.org/minutes"}, "a host of its own"),
        ({"web": "127.0.0.1:8080", "listen": "0.0.0.0:8080"}, "`listen` has this port"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            parse(CONSOLE | keys, tmp_path)
