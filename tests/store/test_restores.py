"""A restored backup is noticed by whoever opens it, and nothing else is taken for one."""

import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mojiokoshi_relay.store import controls, restores
from mojiokoshi_relay.store.database import transaction
from tests.platforms.postgres import Postgres
from tests.store.released import FOLDER, FORMATS


def query(location, job, *arguments):
    with transaction(location) as db:
        return job(db, *arguments)


def is_noticed(location):
    return query(location, restores.is_unacknowledged)


def pause(location):
    query(location, controls.pause, "out", False, time.time)


def back_up(store, backup):
    with closing(sqlite3.connect(store)) as live, closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)
    return backup


@pytest.fixture
def store(tmp_path):
    assert not is_noticed(tmp_path / "relay.db")
    return tmp_path / "relay.db"


def test_a_sqlite_backup_is_noticed_once_each_time_that_it_is_put_back(store, tmp_path):
    backup = back_up(store, tmp_path / "backup.db")
    for _ in range(2):
        pause(store)
        assert not is_noticed(store)
        shutil.copyfile(backup, store)
        assert is_noticed(store)
        query(store, restores.acknowledge)
        assert not is_noticed(store)


def test_so_is_one_on_another_machine(store, tmp_path):
    assert is_noticed(back_up(store, tmp_path / "elsewhere.db"))


@pytest.mark.parametrize("earlier", [None, *FORMATS])
def test_so_is_an_empty_store_or_an_older_format_in_its_place(store, earlier):
    pause(store)
    store.unlink()
    if earlier:
        shutil.copyfile(FOLDER / f"{earlier}.db", store)
    assert is_noticed(store)


@pytest.mark.parametrize("name", FORMATS)
def test_a_migration_is_no_restore(name, tmp_path):
    assert not is_noticed(shutil.copyfile(FOLDER / f"{name}.db", tmp_path / "relay.db"))


def test_nor_is_a_folder_that_was_moved_or_a_count_that_a_power_cut_emptied(store, tmp_path):
    pause(store)
    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved")) / store.name
    restores.count_file(store).write_bytes(bytes(21))
    assert not is_noticed(moved) and not is_noticed(store)


def test_nor_are_commands_that_run_together(store):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(pause, [store] * 40))
    assert not is_noticed(store)


@pytest.mark.parametrize("into", ["the same database", "a new one"])
def test_a_postgresql_dump_is_noticed(postgres, tmp_path, into):
    def run(program, *arguments):
        subprocess.run([postgres.programs / program, *arguments], check=True, timeout=60)

    pause(url := postgres.database())
    run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}", url)
    run("psql", "--quiet", "--command=VACUUM FULL lease", url)
    assert not is_noticed(url)
    url = url if into == "the same database" else postgres.database()
    run("pg_restore", "--clean", "--if-exists", "--no-owner", f"--dbname={url}", tmp_path / "dump")
    assert is_noticed(url)
    query(url, restores.acknowledge)
    assert not is_noticed(url)


def test_so_is_each_of_two_restores_onto_fresh_servers(postgres, tmp_path):
    def run(program, *arguments):
        subprocess.run([postgres.programs / program, *arguments], check=True, timeout=60)

    pause(url := postgres.database())
    run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}", url)
    for _ in range(2):
        with Postgres(postgres.programs) as fresh:
            run(
                "pg_restore",
                "--no-owner",
                f"--dbname={(url := fresh.database())}",
                tmp_path / "dump",
            )
            assert is_noticed(url)
            query(url, restores.acknowledge)
            run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}", url)
