"""`/minutes` over Socket Mode."""

import asyncio
import logging
from contextlib import asynccontextmanager

import pytest

from mojiokoshi_adapters.slack import commands
from mojiokoshi_relay.adapter import NeedsOperator, NotSent
from tests.platforms.slack_use import opened, unopened


async def echo(address, words):
    return f"{address} {words}"


@asynccontextmanager
async def listening(room, http, handle=echo):
    adapter = await opened(room, http, commands=True)
    task = asyncio.create_task(adapter.listen(handle))
    try:
        await room.slack.connected(room.workspace)
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def test_one_connection_serves_every_channel_of_the_app(slack, slack_room, http):
    other = slack.room(workspace=slack_room.workspace)
    async with listening(slack_room, http):
        assert await slack_room.command(" pause ") == f"{slack_room.address} pause"
        assert await other.command("status") == f"{other.address} status"


async def test_a_reply_is_literal_and_nothing_is_logged(slack_room, http, caplog):
    caplog.set_level(logging.DEBUG)
    words = "<!channel> *confidential* A&B https://example.com"
    async with listening(slack_room, http):
        assert (await slack_room.command(words)).endswith(words)
    assert await slack_room.pings() == []
    assert not [r for r in caplog.records if not r.name.startswith(("asyncio", "aiohttp"))]


async def test_a_slow_command_is_answered_in_time_and_still_runs(slack_room, http, monkeypatch):
    monkeypatch.setattr(commands, "_ANSWER_SECONDS", 0.01)
    release, done = asyncio.Event(), asyncio.Event()

    async def slow(address, words):
        await release.wait()
        done.set()
        return "paused"

    async with listening(slack_room, http, slow):
        assert "Still working" in await slack_room.command("pause")
        release.set()
        await asyncio.wait_for(done.wait(), 30)


async def test_a_failed_command_says_so(slack_room, http, caplog):
    async def broken(address, words):
        raise RuntimeError(words)

    async with listening(slack_room, http, broken) as task:
        assert "did not work" in await slack_room.command("confidential")
        assert not task.done()
    assert "RuntimeError" in caplog.text
    assert "confidential" not in caplog.text


async def test_it_reconnects_when_asked_but_not_in_a_tight_loop(slack, slack_room, http):
    async with listening(slack_room, http) as task:
        await slack.disconnect(slack_room.workspace)
        assert (await slack_room.command("status")).endswith("status")
        await (await slack.connected(slack_room.workspace)).close()
        with pytest.raises(NotSent, match="keeps closing"):
            await asyncio.wait_for(task, 30)


async def test_a_token_revoked_meanwhile_is_reported(slack, slack_room, http):
    async with listening(slack_room, http) as task:
        slack_room.workspace.app_token_revoked = True
        await slack.disconnect(slack_room.workspace, "link_disabled")
        with pytest.raises(NeedsOperator, match="refused the app token"):
            await asyncio.wait_for(task, 30)


async def test_cancelling_closes_the_socket_and_leaves_the_session(slack_room, http):
    async with listening(slack_room, http):
        await slack_room.command("status")
    async with asyncio.timeout(30):
        while slack_room.workspace.sockets:
            await asyncio.sleep(0.01)
    assert not http.closed


async def test_bolts_own_variables_change_nothing(slack_room, http, monkeypatch):
    for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET", "SLACK_BOT_TOKEN"):
        monkeypatch.setenv(name, "for-another-program")
    async with listening(slack_room, http):
        assert (await slack_room.command("status")).endswith("status")


async def test_destinations_share_the_connection_and_its_check(slack, slack_room, http):
    rooms = [slack_room, slack.room(workspace=slack_room.workspace), slack.room()]
    channels = await asyncio.gather(*(unopened(room, http, True).open() for room in rooms))
    ours, sibling, stranger = (channel.command_connection for channel in channels)
    assert ours == sibling != stranger
    assert slack_room.workspace.app_token not in ours
    assert sum(request.method == "apps.connections.open" for request in slack.requests) == 2
    assert (await unopened(slack_room, http).open()).command_connection is None


async def test_a_wrong_app_token_is_found_on_opening(slack_room, http):
    with pytest.raises(NeedsOperator) as caught:
        await opened(slack_room, http, app_token=slack_room.token)
    assert "connections:write" in caught.value.fix
