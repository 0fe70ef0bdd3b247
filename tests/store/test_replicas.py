"""Real replicas on a real PostgreSQL."""

import asyncio
import json
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from functools import partial

import psycopg
import pytest

from mojiokoshi_relay.store import lease
from mojiokoshi_relay.store.lock import StoreLock
from tests.harness import Process, attachments, document, eventually, lines, says, shows, unpaced
from tests.platforms.wires import Cable
from tests.probes import Routes, meeting, report
from tests.store.access import transaction


@dataclass
class Replica:
    process: Process
    routes: Routes
    cable: Cable

    async def role(self):
        status, text = await self.routes.get("/readyz")
        return text.strip() if status == 200 else status


@pytest.fixture
def database(postgres):
    return postgres.database()


@pytest.fixture
async def replicas(shell, http, database):
    """Starts two at once on the empty database. Gives the active one, then the standby."""

    async def launch():
        routes, cable = Routes(http), await cables.enter_async_context(Cable(database))
        env = {"MOJI_RELAY_STORE": cable.url, "MOJI_RELAY_LISTEN": routes.listen}
        return Replica(await shell.start("run", env=env), routes, cable)

    async def start():
        pair = [await launch(), await launch()]
        await eventually(lambda: any("running" in each.process.err for each in pair))
        await eventually(lambda: any("standing by" in each.process.err for each in pair))
        pair.sort(key=lambda each: "standing by" in each.process.err)
        assert [await each.role() for each in pair] == ["active", "standby"]
        return pair

    async with AsyncExitStack() as cables:
        yield start


async def talk(session, newest):
    """For ever: each line is revised after the next is said."""
    earlier = None
    while True:
        n = len(newest)
        newest[said := session.say("佐藤", f"発言{n}。")] = f"佐藤: 発言{n}。"
        if earlier:
            session.say("佐藤", f"訂正{n - 1}。", "refined", earlier)
            newest[earlier] = f"佐藤: 訂正{n - 1}。"
        earlier = said
        await asyncio.sleep(0.7)


def writes(room):
    verbs = ("chat.postMessage", "chat.update", "POST", "PATCH", "PUT")
    return sum(request.method in verbs for request in room.requests)


async def sent_on_waking(old, new, wake, rooms):
    """The most requests that one room got. `new` is frozen meanwhile, so all are from `old`."""
    new.process.child.send_signal(signal.SIGSTOP)
    await asyncio.sleep(0.5)
    before = list(map(writes, rooms))
    wake()
    await eventually(old.role, "standby")
    sent = max(writes(room) - count for room, count in zip(rooms, before, strict=True))
    new.process.child.send_signal(signal.SIGCONT)
    assert "another replica has taken over" in old.process.err
    return sent


async def test_a_meeting_outlives_a_replica_that_is_cut_off_frozen_or_killed(
    replicas, database, shell, service, slack_room, discord_room, matrix_room
):
    async def goes_on():
        spoken = len(newest)
        for room in rooms:
            await says(room, f"{spoken}。")

    async def takes_over(standby, fate):
        began = time.monotonic()
        await eventually(standby.role, "active", seconds=15)
        print(f"{fate}: taken over in {time.monotonic() - began:.1f} s")
        await goes_on()

    rooms = slack_room, discord_room, matrix_room
    shell.write(settings := document(service, *map(unpaced, rooms), store=database))
    one, other = await replicas()
    session, newest = await meeting(service), {}
    talking = asyncio.create_task(talk(session, newest))
    await goes_on()

    one.cable.cut = True
    await takes_over(other, "cut off")
    assert await one.role() == 503 and await one.routes.code("/healthz") == 200
    assert await sent_on_waking(one, other, one.cable.mend, rooms) == 0
    await goes_on()

    other.process.child.send_signal(signal.SIGSTOP)
    await takes_over(one, "frozen")
    thaw = partial(other.process.child.send_signal, signal.SIGCONT)
    assert await sent_on_waking(other, one, thaw, rooms) <= 1
    await goes_on()

    # It dies knowing the outcome of no room's last request.
    slack_room.drop_next_reply()
    matrix_room.drop_next_reply(hold=True)
    discord_room.hang, before = True, list(map(writes, rooms))
    await eventually(lambda: all(writes(room) > n for room, n in zip(rooms, before, strict=True)))
    await one.process.kill()
    discord_room.hang = False
    await takes_over(other, "killed")
    talking.cancel()
    session.end()

    for room in rooms:
        await says(room, f"lines: {len(newest)}")
    for room in (slack_room, matrix_room):
        assert len(await eventually(partial(attachments, room))) == 1
        assert sorted(await lines(room)) == sorted(newest.values())
    counted = report(settings, shell.folder)["destinations"]
    on_slack, on_discord, on_matrix = (each["possible_duplicates"] for each in counted)
    assert on_slack == on_matrix == 0
    shown, spoken = Counter(await lines(discord_room)), Counter(newest.values())
    assert shown >= spoken
    # A doubled post is two messages, and the first is never corrected.
    doubled = [m for m in await discord_room.shown() if any(x in m.text for x in shown - spoken)]
    assert len(doubled) <= 2 * on_discord


async def test_a_standby_passes_webhooks_on_and_keeps_a_pause_when_it_takes_over(
    replicas, database, shell, service, slack_room
):
    source = {"poll_seconds": 3600, "webhook_secret": service.webhook_secret}
    shell.write(settings := document(service, unpaced(slack_room), source=source, store=database))
    active, standby = await replicas()
    await eventually(lambda: report(settings, shell.folder)["sources"][0]["state"], "ok")
    assert await standby.routes.metric("active") == 0

    session = service.start_session("Weekly")
    assert await service.send_webhook(standby.routes.webhook, session=session) == 204
    await asyncio.wait_for(session.subscribed(), 30)
    session.say("佐藤", "前")
    await shows(slack_room, "佐藤: 前")
    paused = await shell.run("pause", "out", env={"MOJI_RELAY_STORE": standby.cable.url})
    assert paused.status == 0
    session.say("佐藤", "内緒")
    await eventually(lambda: report(settings, shell.folder)["sessions"][0]["received"], 2)

    assert (await active.process.stop()).status == 0
    # Well before the lease would have run out.
    await eventually(standby.role, "active", seconds=lease.SECONDS - 3)
    await asyncio.wait_for(session.subscribed(), 30)
    session.say("佐藤", "まだ内緒")
    await eventually(lambda: report(settings, shell.folder)["sessions"][0]["received"], 3)
    asked, exporting = await shell.start("status", "--json"), await shell.start("export")
    found = json.loads((await asked.wait()).out)
    assert found["running"] and found["destinations"][0]["paused"]
    assert "佐藤: 前" in (await exporting.wait()).out
    session.end()
    await eventually(lambda: attachments(slack_room))
    await shows(slack_room, "佐藤: 前")


async def test_after_an_outage_the_same_replica_goes_on_with_what_it_heard(
    replicas, database, shell, service, slack_room
):
    service.stores_transcripts, service.recent_size = False, 0
    shell.write(document(service, unpaced(slack_room)))
    pair = active, standby = await replicas()
    session = await meeting(service)
    session.say("佐藤", "前")
    await shows(slack_room, "佐藤: 前")
    for each in pair:
        each.cable.refusing = True
        each.cable.hang_up()
        await eventually(each.role, 503)
    with psycopg.connect(database) as db:
        db.execute("UPDATE relays SET renewed_at = 0")
    session.say("佐藤", "停電中")

    standby.cable.mend()
    await asyncio.sleep(1.1)
    active.cable.mend()
    await shows(slack_room, "佐藤: 前", "佐藤: 停電中")
    await eventually(standby.role, "standby")
    assert "cannot write to the store" in active.process.err

    # Neither waits for a database that keeps silent.
    for each in pair:
        each.cable.cut = True
    await asyncio.sleep(1.1)
    stopped = await asyncio.gather(active.process.stop(), standby.process.stop(signal.SIGINT))
    assert [each.status for each in stopped] == [0, 0]
    password = database.split(":")[2].partition("@")[0]
    assert password not in stopped[0].err + stopped[1].err


async def test_a_holder_that_froze_inside_a_batch_is_ended(database):
    with transaction(database) as db:
        lease.take(db)
        db.exec_driver_sql("UPDATE relays SET renewed_at = 0")
    # No idle time-out applies to this connection, as none does in the middle of a batch.
    with closing(psycopg.connect(database)) as frozen, StoreLock(database) as lock:
        frozen.execute("UPDATE relays SET renewed_at = 1e12")
        await asyncio.wait_for(lock.take(stands_by=True), 30)
        with pytest.raises(psycopg.OperationalError):
            frozen.commit()


async def test_a_write_under_an_old_epoch_is_refused(database):
    with StoreLock(database) as old, StoreLock(database) as new:
        store = await old.take(stands_by=False)
        await old.release()
        await new.take(stands_by=False)
        with pytest.raises(lease.LeaseLost):
            await asyncio.wait_for(store.serve(), 30)
