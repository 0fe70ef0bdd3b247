"""A restored backup is noticed by whoever opens it, and nothing else is taken for one."""

import os
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mojiokoshi_relay.store import controls, count_beside, restores
from mojiokoshi_relay.store.side_connection import SideConnection
from tests.platforms.postgres import Postgres
from tests.store.released import FOLDER, FORMATS
from tests.store.restoring import is_noticed, pause, query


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


@pytest.mark.skipif(not shutil.which("cp"), reason="it needs a Unix shell")
@pytest.mark.parametrize(
    "putting_back",
    [
        "cp -R backup/. live",
        "cp -a backup/. live",
        "rm -r live && cp -a backup live",
        "rm -r live && mv backup live",
        # As `rsync --delete` does. The new file is likely to get the old one's inode.
        "rm live/.relay.db.count/* && cp -a backup/. live",
        "tar -cf all.tar -C backup . && tar -xf all.tar -C live",
    ],
)
@pytest.mark.integration
def test_a_copy_of_the_whole_folder_is_noticed(tmp_path, putting_back):
    pause(store := tmp_path / "live/relay.db")
    shutil.copytree(store.parent, tmp_path / "backup")
    pause(store)
    subprocess.run(putting_back, shell=True, cwd=tmp_path, check=True)
    assert is_noticed(store)
    query(store, restores.acknowledge)
    assert not is_noticed(store) and len(os.listdir(count_beside.folder_of(store))) == 1


def test_a_folder_that_was_moved_or_given_new_rights_is_no_restore(tmp_path):
    pause(tmp_path / "live/relay.db")
    moved = (tmp_path / "live").rename(tmp_path / "moved")
    for each in moved.rglob("*"):
        each.chmod(0o770)
        os.utime(each)
        if hasattr(os, "chown"):
            os.chown(each, -1, os.getegid())
    assert not is_noticed(moved / "relay.db")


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


@pytest.mark.parametrize("way", ["call", "call_ahead_of_relay"])
def test_a_connection_that_stays_open_through_a_restore_writes_to_the_restored_file(store, way):
    with SideConnection(store) as side:
        side.call(controls.open_pauses)
        with closing(sqlite3.connect(store)) as db:
            db.execute("VACUUM INTO ?", [str(backup := store.with_name("backup.db"))])
        for ending in ("-wal", "-shm"):
            store.with_name(store.name + ending).unlink()
        backup.replace(store)
        getattr(side, way)(controls.pause, "later", True, time.time)
        with closing(sqlite3.connect(store)) as db:
            assert ("later",) in db.execute("SELECT name FROM pauses").fetchall()
