"""What one relay's lease does to the others, on a real PostgreSQL."""

import asyncio
import math
import time
from contextlib import AsyncExitStack, closing

import psycopg
import pytest

from mojiokoshi_relay.actions import pause
from mojiokoshi_relay.config import LINK_SOURCE
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.model.health import HealthRecord
from mojiokoshi_relay.model.relays import Offer
from mojiokoshi_relay.store import controls, health, holdings, lease
from mojiokoshi_relay.store.lock import StoreLock
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.errors import FixNeeded
from tests.harness import eventually
from tests.store.access import transaction


@pytest.fixture
def database(postgres):
    return postgres.database()


@pytest.fixture
async def join(database):
    """Gives a new relay's store, and the task that commits for it."""

    async def start(shares=True):
        store = await stack.enter_context(StoreLock(database)).take(
            False, lambda: Offer(shares=shares)
        )
        stack.callback((serving := asyncio.create_task(store.serve())).cancel)
        await store.flush()
        return store, serving

    async with AsyncExitStack() as stack:
        yield start


def query(database, job, *arguments):
    with transaction(database) as db:
        return job(db, *arguments)


async def test_a_source_has_one_holder_and_an_ousted_relay_writes_nothing(join, database):
    (one, serving), (other, _) = await join(), await join()
    assert await one.run(holdings.take, one.relay, ["a", "b"]) == {"a": False, "b": False}
    await one.run(holdings.hand_over, one.relay, ["b"])
    await other.run(holdings.hand_over, other.relay, ["a"])
    assert await other.run(holdings.take, other.relay, ["a", "b"]) == {"b": True}

    query(database, lease.release, one.relay)
    one.save(HealthRecord("source", "a", 0))
    with pytest.raises(lease.LeaseLost):
        await asyncio.wait_for(serving, 30)
    assert query(database, health.all_records) == {}


@pytest.mark.parametrize("first_shares", [True, False])
async def test_a_relay_that_does_not_share_runs_alone(join, first_shares):
    await join(first_shares)
    with pytest.raises(FixNeeded, match="already running"):
        await join(not first_shares)


async def test_a_pause_that_waited_for_a_frozen_relay_goes_back_to_when_it_was_given(
    join, database, tmp_path
):
    config = parse({"store": database, "destinations": {"out": {"adapter": "console"}}}, tmp_path)
    frozen, serving = await join()
    serving.cancel()
    side = SideConnection(database)
    with closing(psycopg.connect(database)) as stuck:
        stuck.execute("UPDATE relays SET version = 1 WHERE key = %s", [frozen.relay])
        pausing = asyncio.create_task(asyncio.to_thread(pause.switch, side, config, None, True))
        await asyncio.sleep(2)
        spoken_at = time.time() - 0.5
    await pausing
    side.close()
    assert query(database, controls.open_pauses, "everything")[LINK_SOURCE].covers_from < spoken_at


async def test_rows_come_back_as_they_were_written(join):
    store, _ = await join()
    for text in ('a "b" \\ \n %s 佐藤 🎉', '{"null": []}', "null"):
        record = HealthRecord(
            "source", "a", 0.1 + 0.2, error=text, swept_at=math.inf, rejected=2**62
        )
        store.save(record)
        await store.flush()
        assert await store.run(health.all_records) == {("source", "a"): record}


async def test_no_commit_comes_between_a_pause_and_the_knowledge_of_it(join, database):
    (store, _), known = await join(), []
    store.on_controls = lambda changed: known.extend(changed.pauses)
    with transaction(database) as db:
        await asyncio.to_thread(controls.pause, db, "out", False, time.time)
        await asyncio.sleep(0.1)
        store.save(HealthRecord("source", "a", 0))
        flushing = asyncio.create_task(store.flush())
        assert not (await asyncio.wait([flushing], timeout=0.7))[0]
    await flushing
    assert [each.name for each in known] == ["out"]


async def test_a_relay_frozen_in_a_commit_holds_up_a_pause_but_no_other_relay(join, database):
    (store, _), (frozen, serving) = await join(), await join()
    serving.cancel()
    with closing(psycopg.connect(database)) as stuck:
        stuck.execute("UPDATE relays SET version = 1 WHERE key = %s", [frozen.relay])
        pausing = asyncio.create_task(
            asyncio.to_thread(query, database, controls.pause, "out", False, time.time)
        )
        for _ in range(4):
            await asyncio.sleep(0.2)
            await asyncio.wait_for(store.run(controls.pause, "own", False, time.time), 30)
        assert not pausing.done()
    await pausing
    assert (await store.run(controls.open_pauses)).keys() == {"own", "out"}


async def test_a_silent_relay_goes_sooner_without_a_connection_and_later_after_an_outage(
    join, database
):
    async def running(silent_for, steady_since=0):
        now = "extract(epoch from clock_timestamp())"

        def look(db):
            update = "UPDATE relays SET renewed_at = {} - {}, steady_since = {} WHERE key {} {}"
            db.exec_driver_sql(update.format(now, silent_for, 0, "<>", store.relay))
            db.exec_driver_sql(update.format(now, 0, steady_since, "=", store.relay))
            return set(lease.versions(db, store.relay)) - {store.relay}

        return await store.run(look)

    (store, _), (frozen, serving) = await join(), await join()
    serving.cancel()
    killed = query(database, lambda db: lease.take(db, offer=Offer(shares=True)))
    query(database, holdings.take, killed, ["a"])
    assert await running(silent_for=1) == {frozen.relay, killed}
    assert await running(silent_for=60, steady_since="renewed_at") == {frozen.relay, killed}
    await eventually(lambda: running(silent_for=4), {frozen.relay})
    assert await store.run(holdings.take, store.relay, ["a"]) == {"a": False}
    await eventually(lambda: running(silent_for=lease.SECONDS + 1), set())
