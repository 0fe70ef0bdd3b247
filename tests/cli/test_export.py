"""`export`, of meetings that the relay has stored."""

import csv
import io
import json
import os
import stat
import subprocess
import sys

import pytest

from mojiokoshi_relay.actions import export_text
from tests.harness import document, eventually
from tests.machine import files_of_at_most

CONSOLE = {"adapter": "console"}


@pytest.fixture
async def record(command, relay, service, discord):
    """Relays a meeting of these (speaker, text) pairs, and leaves the relay stopped."""
    settings = document(service, discord.room().settings() | {"requests_per_minute": 6000})
    command.write(settings)

    async def record(*turns, title="定例"):
        await relay.start(settings)
        session = await relay.meeting(service, title)
        for speaker, text in turns:
            session.say(speaker, text, "refined", session.say(speaker, "仮の文"))
        await eventually(lambda: relay.relay.workers["out"].feeds)
        session.end()
        await relay.finished()
        await relay.stop()
        return session

    return record


async def test_each_format_holds_the_final_wording(command, record):
    session = await record(("佐藤", "十一時に開始"), ("鈴木", '"はい", と\n言った'), ("高橋", " "))

    title, _, _, *spoken = (await command.run("export")).out.splitlines()
    assert title == "定例"
    assert [row[9:] for row in spoken] == ["佐藤: 十一時に開始", '鈴木: "はい", と 言った']

    table = (await command.run("export", "--format", "csv")).out
    assert table.startswith("\ufeff日時,話者,発言\r\n")
    assert [row[1:] for row in csv.reader(io.StringIO(table))][1:] == [
        ["佐藤", "十一時に開始"],
        ["鈴木", '"はい", と\n言った'],
    ]

    whole = json.loads((await command.run("export", "--format", "json")).out)
    assert whole["sessionId"] == session.id and whole["endedAt"] and whole["missing"] == []
    assert [each["stage"] for each in whole["utterances"]] == ["refined"] * 2


async def test_a_formula_stays_text_in_a_file_named_csv(command, record):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "＝1＋1", "\t=1+1"]
    await record(*(("=ねこ", text) for text in [*formulas, "1=1"]))
    done = await command.run("export", "--output", "議事録.CSV")
    assert (done.status, done.out) == (0, "")
    _, *rows = csv.reader((command.folder / "議事録.CSV").read_text("utf-8-sig").splitlines())
    assert {row[1] for row in rows} == {"'=ねこ"}
    assert [row[2] for row in rows] == [*(f"'{text.strip()}" for text in formulas), "1=1"]


async def test_it_is_the_latest_unless_one_is_named(command, record):
    first = await record(("佐藤", "はい"), title="朝会")
    await record(("佐藤", "はい"), title="夕会")
    assert (await command.run("export")).out.startswith("夕会")
    assert (await command.run("export", first.id)).out.startswith("朝会")
    done = await command.run("export", "ses_none")
    assert done.status == 1 and "no session ses_none is stored" in done.err


async def test_a_speaker_excluded_since_is_left_out(command, record, service):
    await record(("佐藤", "はい"), ("鈴木", "内緒の話"))
    command.write(document(service, CONSOLE, source={"exclude_speakers": "鈴木"}))
    out = (await command.run("export")).out
    assert "はい" in out and "内緒" not in out


async def test_an_output_that_cannot_or_must_not_be_written(command, record):
    await record(("佐藤", "はい"))
    done = await command.run("export", "--output", "absent/a.txt")
    assert done.status == 1 and "name a file in a folder that exists" in done.err
    for own in "config.toml", "relay.db":
        assert (await command.run("export", "--output", own)).status == 2
    assert "はい" in (await command.run("export")).out


async def test_an_extension_that_is_no_format_is_refused(command, record):
    await record(("佐藤", "はい"))
    done = await command.run("export", "--output", "minutes.pdf")
    assert done.status == 2 and ".txt, .csv, .json, .md or .docx" in done.err
    assert not (command.folder / "minutes.pdf").exists()

    done = await command.run("export", "--output", "minutes.log", "--format", "json")
    assert done.status == 0 and "wrote json to minutes.log" in done.err
    assert json.loads((command.folder / "minutes.log").read_bytes())["title"] == "定例"
    done = await command.run("export", "--output", "minutes")
    assert (done.status, done.err) == (0, f"{export_text.unread(['out'])}\n")
    assert (command.folder / "minutes").read_text("utf-8").startswith("定例\n")


async def test_last_weeks_file_stays_when_there_is_no_room(command, record):
    await record(*[("佐藤", "あ" * 1000)] * 30)
    (folder := command.folder / "minutes").mkdir()
    (earlier := folder / "minutes.txt").write_bytes(b"last week")
    for name in "minutes.txt", "new.txt":
        # The store's own index still fits.
        with files_of_at_most(2**16):
            done = await command.run("export", "--output", folder / name)
        assert done.status == 1 and f"{name} (" in done.err and "free some space" in done.err
    assert list(folder.iterdir()) == [earlier] and earlier.read_bytes() == b"last week"


async def test_a_replaced_file_keeps_its_mode_and_the_link_to_it(command, record):
    await record(("佐藤", "はい"))
    real, link, new, usual = (command.folder / f"{x}.txt" for x in ("real", "link", "new", "usual"))
    real.write_bytes(b"last week, which was longer" * 10)
    real.chmod(0o640)
    link.symlink_to(real.name)
    usual.touch()
    for file in link, new:
        assert (await command.run("export", "--output", file)).status == 0
    assert link.is_symlink() and real.read_bytes() == new.read_bytes()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640 and new.stat().st_mode == usual.stat().st_mode


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
async def test_a_read_only_file_is_not_replaced(command, record):
    await record(("佐藤", "はい"))
    (earlier := command.folder / "minutes.txt").write_bytes(b"last week")
    earlier.chmod(0o444)
    assert (await command.run("export", "--output", earlier)).status == 1
    assert earlier.read_bytes() == b"last week"


async def test_standard_output_and_a_pipe_are_written_to_and_not_replaced(command, record):
    await record(("佐藤", "はい"))
    whole = (await command.run("export")).out.encode()
    export = [sys.executable, "-m", "mojiokoshi_relay", "export", "--output", "/dev/stdout"]
    assert subprocess.run(export, capture_output=True).stdout == whole
    (log := command.folder / "log").write_bytes(b"before")
    with log.open("ab") as stream:
        subprocess.run(export, stdout=stream, check=True)
        stream.write(b"after")
    assert log.read_bytes() == b"before" + whole + b"after"

    os.mkfifo(pipe := command.folder / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert (await command.run("export", "--output", pipe)).status == 0
        assert pipe.is_fifo() and reader.read() == whole


async def test_without_a_store_none_is_made(command, service):
    command.write(document(service, CONSOLE))
    done = await command.run("export")
    assert done.status == 1 and "no session is stored" in done.err
    assert not (command.folder / "relay.db").exists()


async def test_links_come_with_their_warning(command, service):
    older = service.start_session("朝会", started_at=1e9)
    latest = service.start_session("夕会")
    command.write(document(service, CONSOLE))
    done = await command.run("export", "--links")
    links = dict(row.split(": ") for row in done.out.splitlines())
    assert list(links) == ["csv", "json", "text", "chatgpt"] and latest.id in links["csv"]
    assert "cannot be revoked" in done.err and "token=" not in done.err
    assert older.id in (await command.run("export", older.id, "--links")).out

    service.stores_transcripts = False
    done = await command.run("export", "--links")
    assert done.status == 1 and "the service has no transcript" in done.err
