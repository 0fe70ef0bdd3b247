"""Stopping on purpose is no crash: held speech, `--from-now`, and the question of `join`."""

import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.cli.speaking import PRIVATE, never_arrived, speak
from tests.cli.terminal import on_a_terminal
from tests.harness import attachments, document, eventually, lines, says, shows, text, unpaced

HELD = "is held back"
BEFORE_JOIN = "Also post what was said in this meeting before now?"
STOPPED = "What was said then is not posted."
BEGAN = "What was said before is not posted."


@pytest.fixture
def room(shell, service, slack_room):
    shell.write(document(service, unpaced(slack_room)))
    return slack_room


async def finish(session, room):
    """Gives what readers are left with, once the file, which comes last, is there."""
    session.end()
    await eventually(lambda: attachments(room))
    return sorted(line.removeprefix("佐藤: ") for line in await lines(room))


async def stopped_in_a_meeting(shell, service, room, number, command="run"):
    session = service.start_session("Weekly")
    process = await shell.start(command, *[session.overlay_url()] * (command == "join"))
    await speak(session, room, "before")
    assert (await process.stop(number)).status == 0
    await eventually(lambda: not session.outboxes)
    session.say("佐藤", PRIVATE)
    return session


@pytest.mark.parametrize("command", ["run", "join"])
async def test_from_now_posts_nothing_that_was_not_heard(shell, service, room, command):
    session = await stopped_in_a_meeting(shell, service, room, signal.SIGINT, command)
    second = service.start_session(f"{PRIVATE} meeting")
    second.say("佐藤", PRIVATE)
    second.end()
    await shell.start(command, "--from-now", *[session.overlay_url()] * (command == "join"))
    await speak(session, room, "after")
    assert await finish(session, room) == ["after", "before"]
    whole = await text(room)
    assert whole.count(STOPPED) == whole.count("Started") == 1 and await never_arrived(room)


@pytest.mark.parametrize("command", ["run", "join"])
async def test_after_a_ctrl_c_it_is_held_until_a_command_posts_it(shell, service, room, command):
    session = await stopped_in_a_meeting(shell, service, room, signal.SIGINT, command)
    await shell.start(command, *[session.overlay_url()] * (command == "join"))
    await speak(session, room, "after")
    listed = (await shell.run("held")).out
    assert "Days kept once that has ended: 7." in listed
    assert listed.startswith(f"{session.id}  ") and listed.endswith(f"佐藤: {PRIVATE}\n")
    assert await never_arrived(room) and (await text(room)).count(HELD) == 1
    assert (await shell.run("held", "--post", "--discard")).status == 2
    posted = await shell.run("held", "--post", "--session", session.id)
    assert (posted.status, posted.out) == (0, "Held lines to post: 1\nout: done.\n")
    assert await finish(session, room) == ["after", "before", PRIVATE]
    assert (await shell.run("held")).err == "No speech is held.\n"


async def test_at_a_terminal_run_asks_nothing_and_listens_at_once(shell, service, room):
    session = await stopped_in_a_meeting(shell, service, room, signal.SIGINT)
    async with on_a_terminal(shell.folder, "run") as terminal:
        await speak(session, room, "after")
        assert await finish(session, room) == ["after", "before"]
        assert "(y/n)" not in terminal.written
    # No relay runs now, so the command does it all.
    assert PRIVATE in (await shell.run("held")).out
    assert (await shell.run("held", "--discard")).status == 0
    stored = b"".join(file.read_bytes() for file in shell.folder.glob("relay.db*"))
    assert PRIVATE.encode() not in stored and await never_arrived(room)


async def test_a_ctrl_c_holds_even_if_the_store_could_not_be_written(shell, service, room):
    session, daemon = service.start_session("Weekly"), await shell.daemon()
    await speak(session, room, "before")
    with closing(sqlite3.connect(shell.folder / "relay.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "without a last commit" in (await daemon.stop(signal.SIGINT)).err
    await eventually(lambda: not session.outboxes)
    session.say("佐藤", PRIVATE)
    await shell.daemon()
    await speak(session, room, "after")
    assert PRIVATE in (await shell.run("held")).out and await never_arrived(room)


async def test_closing_the_terminal_of_a_join_is_a_stop_by_hand(shell, service, room):
    session = service.start_session("Weekly")
    async with on_a_terminal(shell.folder, "join", "--from-now", session.overlay_url()) as terminal:
        await speak(session, room, "before")
        await terminal.close()
    await eventually(lambda: not session.outboxes)
    session.say("佐藤", PRIVATE)
    await shell.daemon()
    await speak(session, room, "after")
    assert PRIVATE in (await shell.run("held")).out and await never_arrived(room)


async def test_after_a_restart_with_sigterm_it_catches_up(shell, service, room):
    session = await stopped_in_a_meeting(shell, service, room, signal.SIGTERM)
    await shell.daemon()
    await speak(session, room, "after")
    assert await finish(session, room) == ["after", "before", PRIVATE]


async def test_a_yes_at_a_join_posts_what_a_ctrl_c_would_hold(shell, service, room):
    session = await stopped_in_a_meeting(shell, service, room, signal.SIGINT, "join")
    async with on_a_terminal(shell.folder, "join", session.overlay_url()) as terminal:
        await terminal.answer(BEFORE_JOIN, "y\n")
        await speak(session, room, "after")
        assert await finish(session, room) == ["after", "before", PRIVATE]


@pytest.mark.parametrize(
    ("flags", "keys", "posts"),
    [((), "\n", False), ((), "y\n", True), (("--from-now",), None, False)],
    ids=["no by default", "yes", "not asked with --from-now"],
)
async def test_at_a_terminal_join_always_asks(shell, service, room, flags, keys, posts):
    session = service.start_session("Weekly")
    earlier = [f"{PRIVATE} {number}" for number in range(8)]
    for words in earlier:
        session.say("佐藤", words)
    async with on_a_terminal(shell.folder, "join", *flags, session.overlay_url()) as terminal:
        if keys:
            await terminal.answer(BEFORE_JOIN, keys)
        await speak(session, room, "after")
        assert await finish(session, room) == ["after", *earlier * posts]
        assert await terminal.status() == 0 and (BEFORE_JOIN in terminal.written) == bool(keys)
    assert (await text(room)).count(BEGAN) == await never_arrived(room) == (not posts)


@pytest.mark.parametrize("from_now", [False, True])
async def test_a_restored_backup_posts_no_paused_speech_and_nothing_twice(
    shell, service, room, from_now
):
    store, backup = shell.folder / "relay.db", shell.folder / "backup.db"
    session = service.start_session("Weekly")
    daemon = await shell.daemon()
    await speak(session, room, "before the backup")
    assert (await shell.status())["destinations"][0]["delivered"] == 1
    with closing(sqlite3.connect(store)) as live, closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)
    assert (await shell.run("pause", "out")).status == 0
    session.say("佐藤", PRIVATE)
    assert (await shell.run("resume", "out")).status == 0
    await says(room, "Resumed.")
    await speak(session, room, "since the backup")
    assert (await daemon.stop()).status == 0
    await eventually(lambda: not session.outboxes)

    for leftover in "relay.db-wal", "relay.db-shm":
        (shell.folder / leftover).unlink(missing_ok=True)
    shutil.copyfile(backup, store)
    await shell.daemon(*["--from-now"] * from_now)
    if not from_now:
        await says(room, HELD)
        listed = await shell.run("held")
        assert PRIVATE in listed.out and "restored from a backup" in listed.err
        assert (await shell.run("held", "--discard")).status == 0
    await speak(session, room, "restored")
    assert await finish(session, room) == ["before the backup", "restored", "since the backup"]
    assert (await text(room)).count("Started") == 1 and await never_arrived(room)


async def test_after_an_expired_link_the_next_meeting_is_as_any_other(shell, service, room):
    shell.write(document(service, unpaced(room, thread=False, attach_transcript=False)))
    first = service.start_session("Weekly")
    joined = await shell.start("join", first.overlay_url())
    await speak(first, room, "first")
    service.expire_tokens()
    service.drop_sockets()
    assert (await joined.wait()).status == 1
    assert "interrupted after" in (await room.shown())[0].text
    first.end()

    second = service.start_session("Weekly")
    joined = await shell.start("join", second.overlay_url())
    await speak(second, room, "second")
    for command in "pause", "resume":
        assert (await shell.run(command, "out")).status == 0
    await says(room, "Resumed.")
    second.end()
    assert (await joined.wait()).status == 0
    await shows(room, "佐藤: first", "佐藤: second")
    whole = await text(room)
    assert (
        "· live" not in whole
        and "(2)" not in whole
        and whole.count("Voice channel transcript") == 2
    )
    assert whole.count("Paused.") == whole.count("Resumed.") == 1
