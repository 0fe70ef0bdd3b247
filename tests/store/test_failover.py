"""A real PostgreSQL that fails over or turns read-only, and a real PgBouncer in front of it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing

import psycopg
import pytest
from sqlalchemy.exc import DBAPIError
from yarl import URL

from mojiokoshi_relay.store import database, lease
from mojiokoshi_relay.store.lock import StoreLock
from mojiokoshi_relay.util.errors import FixNeeded
from tests.harness import InProcess, document, eventually, shows, unpaced
from tests.platforms.postgres import Postgres
from tests.platforms.proxies import pgbouncer
from tests.platforms.wires import Cable
from tests.store.access import transaction

CONSOLE = {"adapter": "console"}


class Switch(Cable):
    """An address that is moved from server to server. Open connections stay where they are."""

    def lead_to(self, server):
        self._target = self._target.with_port(server.port)


def set_read_only(postgres, url, value):
    postgres.execute(f"ALTER DATABASE {URL(url).name} SET default_transaction_read_only = {value}")


async def test_posting_resumes_after_a_failover(postgres, tmp_path, service, slack):
    """By an address that moves, by a list of hosts, and by a pooler behind which it moves."""
    async with AsyncExitStack() as stack:
        old = stack.enter_context(Postgres(postgres.programs))
        urls = [old.database() for _ in range(3)]
        new, bystander = (
            stack.enter_context(Postgres(postgres.programs, standby_of=old)) for _ in range(2)
        )
        direct, pooled = [await stack.enter_async_context(Switch(url)) for url in urls[:2]]
        hosts = ",".join(f"127.0.0.1:{each.port}" for each in (bystander, old, new))
        stores = (
            direct.url,
            stack.enter_context(pgbouncer(pooled.url, "transaction")),
            urls[2].replace(f"127.0.0.1:{old.port}", hosts),
        )
        relays, rooms = [InProcess(tmp_path, []) for _ in stores], [slack.room() for _ in stores]
        session = service.start_session("Weekly")
        session.say("佐藤", "前")
        for relay, room, store in zip(relays, rooms, stores, strict=True):
            stack.push_async_callback(relay.crash)
            await relay.start(document(service, unpaced(room), store=store))
            await shows(room, "佐藤: 前")
            await relay.settled()

        for switch in (direct, pooled):
            switch.lead_to(bystander)
        await asyncio.to_thread(old.stop)
        session.say("佐藤", "切り替え中")
        for relay in relays:
            await eventually(lambda relay=relay: "read-only" in (relay.relay.store.failure or ""))
        await asyncio.to_thread(new.promote)
        for switch in (direct, pooled):
            switch.lead_to(new)
        # A pooler's own connections are for whoever moves its address to close.
        pooled.hang_up()
        session.say("佐藤", "後")
        for room in rooms:
            await shows(room, "佐藤: 前", "佐藤: 切り替え中", "佐藤: 後")


def test_a_connection_whose_server_turns_read_only_is_given_up(postgres):
    engine = database.connect(postgres.database())
    database.migrate(engine)
    with engine.begin() as db:
        db.exec_driver_sql("SET default_transaction_read_only = on")
    with pytest.raises(DBAPIError, match="read-only"), engine.begin() as db:
        database.try_writing(db)
    with engine.begin() as db:
        database.try_writing(db)
    engine.dispose()


async def test_a_standby_gives_its_head_start_from_when_writes_are_taken_again(
    postgres, monkeypatch
):
    monkeypatch.setattr(lease, "HEAD_START_SECONDS", 2)
    with transaction(url := postgres.database()):
        set_read_only(postgres, url, "on")
    loop = asyncio.get_running_loop()
    with StoreLock(url) as lock:
        taking = asyncio.create_task(lock.take(stands_by=True))
        await eventually(lambda: "read-only" in lock.failure)
        await asyncio.sleep(1.2)
        mended_at = loop.time()
        set_read_only(postgres, url, "off")
        await asyncio.wait_for(taking, 30)
        assert loop.time() - mended_at >= 2


async def both_say(shell, words):
    checked, running = await shell.start("check"), await shell.start("run")
    done = await checked.wait()
    assert done.status == 1 and words in done.out
    await eventually(lambda: words in running.err)
    assert " running " not in running.err


async def test_check_and_run_name_a_read_only_server_and_status_reads_it(postgres, shell, service):
    with transaction(url := postgres.database()):
        set_read_only(postgres, url, "on")
    shell.write(document(service, CONSOLE, store=url))
    await both_say(shell, "the PostgreSQL server is read-only")
    assert (await shell.status())["running"] is False


async def test_check_and_run_name_a_missing_right_at_the_start(postgres, shell, service):
    with transaction(url := postgres.database()) as db:
        db.exec_driver_sql("REVOKE INSERT ON lines FROM CURRENT_USER")
    shell.write(document(service, CONSOLE, store=url))
    await both_say(shell, "permission denied for table lines")


async def test_check_and_run_name_a_pooler_in_statement_mode(postgres, shell, service):
    with pgbouncer(postgres.database(), "statement") as url:
        shell.write(document(service, CONSOLE, store=url))
        await both_say(shell, "the pooler in front of PostgreSQL is in statement mode")


async def test_a_meeting_is_relayed_through_a_transaction_pooler(
    postgres, relay, service, slack_room
):
    with pgbouncer(postgres.database(), "transaction") as url:
        # The pool now holds several sessions, which it hands out in turn.
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda _: ask(url, "SELECT pg_sleep(0.2)"), range(3)))
        await relay.start(document(service, unpaced(slack_room), store=url))
        session, said = await relay.meeting(service), []
        for n in range(8):
            session.say("佐藤", f"発言{n}")
            said.append(f"佐藤: 発言{n}")
            await shows(slack_room, *said)
        with StoreLock(url) as second, pytest.raises(FixNeeded, match="already running"):
            await second.take(stands_by=False)
        session.end()
        await relay.finished()
        assert relay.status()["sessions"][0]["delivered"] == {"out": 8}
        assert [each for each in relay.logs if each["log_level"] == "error"] == []

        limit = "SHOW idle_in_transaction_session_timeout"
        assert relay.query(lambda db: db.exec_driver_sql(limit).scalar()) == "5s"
        assert {ask(url, limit) for _ in range(4)} == {"0"}
        await relay.stop()


def test_a_relay_shows_its_presence_again_when_a_pooler_has_closed_its_session(
    postgres, monkeypatch
):
    monkeypatch.setattr(lease, "SECONDS", 1e-6)
    held = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    engine = database.connect(postgres.database())
    with engine.begin() as db:
        lease.show_presence(db, 1)
        db.exec_driver_sql("SELECT pg_advisory_unlock_all()")
        lease.show_presence(db, 1)
        assert db.exec_driver_sql(held).scalar() == 1
    engine.dispose()


def ask(url, query):
    with closing(psycopg.connect(url, autocommit=True)) as db:
        return db.execute(query).fetchone()[0]
