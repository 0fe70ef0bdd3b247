"""Every connection of the real process obeys the proxy variables."""

import asyncio
import os

import pytest
from yarl import URL

from tests.harness import document, eventually, shows, unpaced
from tests.platforms.service import ScriptedService
from tests.platforms.wires import HttpProxy
from tests.probes import meeting


@pytest.fixture
async def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with HttpProxy() as running:
        yield running


def by_name(table):
    """The same servers under loopback's other name, which NO_PROXY can tell apart."""
    return {
        key: value.replace("127.0.0.1", "localhost") if isinstance(value, str) else value
        for key, value in table.items()
    }


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
async def test_all_goes_through_the_proxy_but_what_no_proxy_names(
    variable, proxy, shell, service, slack, discord, synapse
):
    proxied, exempt = [[slack.room(), discord.room(), await synapse.room()] for _ in range(2)]
    tables = [unpaced(room, source="team") for room in proxied]
    tables[0] |= proxied[0].settings(commands=True)
    tables += [by_name(unpaced(room, source="near")) for room in exempt]
    settings = document(service, *tables)
    near = by_name(settings["sources"]["team"]) | {"api_key": service.add_key()}
    settings["sources"]["near"] = near
    shell.write(settings)
    address = proxy.url if variable == "HTTP_PROXY" else proxy.url.removeprefix("http://")
    (shell.folder / "netrc").write_text("default login me password mine\n", encoding="utf-8")
    await shell.daemon(
        env={variable: address, "NO_PROXY": "example.com,localhost", "NETRC": "netrc"}
    )

    sessions = [service.start_session("Near", near["api_key"]), await meeting(service)]
    for session in sessions:
        await asyncio.wait_for(session.subscribed(), 30)
        session.say("佐藤", "はい")
    for room in proxied + exempt:
        await shows(room, "佐藤: はい")
    assert await proxied[0].command("status")

    servers = service.base_url, slack.url, discord.url, proxied[2].proxy.url
    reached = {(host, port) for method, host, port in proxy.targets if method != "CONNECT"}
    assert reached == {("127.0.0.1", URL(each).port) for each in servers}
    assert ("CONNECT", "127.0.0.1", URL(service.base_url).port) in proxy.targets
    assert "localhost" not in {host for _, host, _ in proxy.targets}


async def test_tls_goes_through_https_proxy(proxy, shell, service, slack, discord, matrix_room):
    rooms = slack.room(), discord.room(), matrix_room
    tables = [
        {key: value.replace("http://", "https://") for key, value in room.settings().items()}
        for room in rooms
    ]
    async with ScriptedService() as sockets, ScriptedService() as secure:
        source = {"subscribe_url": sockets.subscribe_url.replace("ws://", "wss://")}
        settings = document(service, *(each | {"source": "team"} for each in tables), source=source)
        base_url = secure.base_url.replace("http://", "https://")
        settings["sources"]["secure"] = {"api_key": secure.api_key, "base_url": base_url}
        settings["destinations"]["screen"] = {"adapter": "console", "source": "secure"}
        shell.write(settings)
        service.start_session("Weekly")
        await shell.daemon(env={"HTTPS_PROXY": proxy.url})
        servers = sockets.base_url, base_url, slack.url, discord.url, matrix_room.proxy.url
        tunnels = {("CONNECT", "127.0.0.1", URL(each).port) for each in servers}
        await eventually(lambda: proxy.targets, tunnels)
