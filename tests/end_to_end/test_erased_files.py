"""Erased words leave the SQLite file while their destination is still down."""

import asyncio
from types import SimpleNamespace

import pytest

from mojiokoshi_relay.actions import change_progress, changes
from mojiokoshi_relay.daemon import background
from mojiokoshi_relay.daemon.one_off import deliver_changes
from mojiokoshi_relay.page.change_tracker import ChangeTracker
from mojiokoshi_relay.store import transcripts
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.waiting import Tasks
from tests.harness import document, eventually, says, unpaced

SECRET, LINES = "来期の買収先", 1210


@pytest.mark.parametrize("asker", ["page", "command", "one that has left"])
async def test_no_erased_line_can_be_read_in_the_files(
    relay, service, slack_room, asker, monkeypatch
):
    monkeypatch.setattr(background, "_EVERY_SECONDS", 0.5 if asker.endswith("left") else 600)
    await relay.start(document(service, unpaced(slack_room)))
    session = await relay.meeting(service)
    session.say("たぬき", SECRET)
    await says(slack_room, SECRET)
    slack_room.down = True
    for number in range(1, LINES):
        session.say("たぬき", f"{SECRET}{'あ' * (number % 40)}")
        if number % 10 == 0:
            session.say("佐藤", "残る")
            await asyncio.sleep(0.005)
    (stored,) = relay.query(transcripts.find_sessions)
    count = LINES + LINES // 10 - 1
    await eventually(lambda: len(relay.query(transcripts.all_lines, stored.key)), count, 60)

    def traces():
        found = relay.stored_bytes()
        return [each for each in (SECRET, "たぬき") if each.encode() in found]

    assert traces()
    plans = relay.query(changes.erase_speaker, relay.config, None, "たぬき", False)
    tasks, side = Tasks(), SideConnection(relay.config.store_location())
    asked = await side.run(changes.ask, plans)
    if asker == "page":
        ChangeTracker(SimpleNamespace(config=relay.config), side, tasks.spawn).follow("", asked)
    elif asker == "command":
        tasks.spawn(change_progress.until_shown(side, relay.config, asked, deliver_changes))
    try:
        await eventually(traces, [])
        # What the relay still holds in memory does not come back with its later writes.
        slack_room.down = False
        session.say("佐藤", "その後")
        await says(slack_room, "その後", seconds=60)
        await relay.settled()
        assert traces() == []
    finally:
        await tasks.cancel()
        side.close()
