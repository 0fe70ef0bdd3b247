"""Erased words leave the SQLite file while their destination is still down."""

import asyncio
from types import SimpleNamespace

import pytest

from mojiokoshi_relay.app import housekeeping
from mojiokoshi_relay.app.changes import corrections, delivery
from mojiokoshi_relay.app.changes.tracker import ChangeTracker
from mojiokoshi_relay.store import transcripts
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.waiting import Tasks
from tests.harness import document, eventually, says, unpaced

SECRET, LINES = "来期の買収先", 1210


@pytest.mark.parametrize("asker", ["page", "command", "one that has left"])
async def test_no_erased_line_can_be_read_in_the_files(
    relay, service, slack_room, asker, monkeypatch
):
    monkeypatch.setattr(housekeeping, "_EVERY_SECONDS", 0.5 if asker.endswith("left") else 600)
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
    plans = relay.query(corrections.erase_speaker, relay.config, None, "たぬき", False)
    tasks, side = Tasks(), SideConnection(relay.config.store_location())
    asked = await side.run(corrections.ask, plans)
    if asker == "page":
        ChangeTracker(SimpleNamespace(config=relay.config), side, tasks.spawn).follow("", asked)
    elif asker == "command":
        tasks.spawn(delivery.until_shown(relay.config, asked))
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
