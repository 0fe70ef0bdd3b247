"""`export` of a meeting in which a moderator deleted a message after the relay's last look."""

import asyncio
import sqlite3

from mojiokoshi_adapters.slack import adapter as slack_adapter
from mojiokoshi_relay.actions import deletions
from mojiokoshi_relay.adapter import RateLimited
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.store.side_connection import SideConnection
from tests.harness import attachments, document, eventually, says, unpaced

KEPT = "来期の人事は未定です"
DOUBT = "deleted in out lately cannot be looked for"


async def stored_and_moderated(command, relay, service, room):
    command.write(settings := document(service, unpaced(room) | {"attach_transcript": True}))
    await relay.start(settings)
    session = await relay.meeting(service, "週次定例")
    for speaker, words in ("鈴木", KEPT), ("佐藤", "終わります"):
        session.say(speaker, words)
        await says(room, words)
    session.end()
    await eventually(lambda: attachments(room))
    await relay.finished()
    await relay.stop()
    (message,) = (each for each in await room.shown() if KEPT in each.text)
    assert "終わります" not in message.text
    await room.moderate(message.id)


async def left_out(command, relay, service, room):
    await stored_and_moderated(command, relay, service, room)
    done = await command.run("export")
    assert done.status == 0 and KEPT not in done.out and "終わります" in done.out
    assert "Deleted in out: 1" in done.err and DOUBT not in done.err
    assert KEPT in (await command.run("export", "--include-withheld")).out


async def test_its_lines_are_left_out_on_slack(command, relay, service, slack_room):
    await left_out(command, relay, service, slack_room)


async def test_its_lines_are_left_out_on_matrix(command, relay, service, matrix_room):
    await left_out(command, relay, service, matrix_room)


async def test_a_deletion_that_was_found_holds_when_the_platform_cannot_be_read(
    command, relay, service, slack_room
):
    await stored_and_moderated(command, relay, service, slack_room)
    await command.run("export")
    slack_room.history_refusal = "missing_scope"
    done = await command.run("export")
    assert done.status == 0 and KEPT not in done.out and DOUBT in done.err


async def test_so_does_one_from_a_search_that_was_cut_short_beside_a_busy_store(
    command, relay, service, slack_room, monkeypatch
):
    await stored_and_moderated(command, relay, service, slack_room)
    inspect = slack_adapter.SlackAdapter.inspect

    async def first_alone(self, refs, thread):
        if len(refs) == 1:
            raise RateLimited(60)
        writer.execute("BEGIN IMMEDIATE")
        asyncio.get_running_loop().call_later(0.5, writer.close)
        return await inspect(self, refs[:1], thread)

    writer = sqlite3.connect(command.folder / "relay.db")
    monkeypatch.setattr(slack_adapter.SlackAdapter, "inspect", first_alone)
    assert await unread_by(command) == ["out"]
    slack_room.history_refusal = "missing_scope"
    assert KEPT not in (await command.run("export")).out


async def test_discord_is_not_read_message_by_message_and_the_export_says_so(
    command, relay, service, discord
):
    await stored_and_moderated(command, relay, service, discord.room())
    done = await command.run("export")
    assert done.status == 0 and "終わります" in done.out and DOUBT in done.err


async def test_what_slacks_free_plan_hides_is_not_taken_for_deleted(
    command, relay, service, slack_room, monkeypatch
):
    await stored_and_moderated(command, relay, service, slack_room)
    monkeypatch.setattr(slack_adapter, "_LISTED_FOR_SECONDS", -1)
    assert await unread_by(command) == ["out"]
    slack_room.history_refusal = "missing_scope"
    assert KEPT in (await command.run("export")).out


async def unread_by(command):
    config = load(command.folder / "config.toml")
    with SideConnection(config.store_location()) as store:
        return await deletions.look(store, config, None)
