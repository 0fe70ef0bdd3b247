"""A whole meeting through the real process: a pause, a Ctrl-C, a new destination and a restore."""

import asyncio
import io
import re
import shutil
import signal
import sqlite3
import zipfile
from contextlib import closing

import aiohttp
import pytest

from mojiokoshi_relay.demo.sample import play
from mojiokoshi_relay.model.transcript import key_of
from tests import recordings
from tests.harness import attachments, document, eventually, lines, says, text, unpaced
from tests.page.browser import address, open_page

KEPT = "off-the-record"
FORMS = "text", "csv", "json", "markdown", "plain", "docx"


def kept(turns):
    return [x._replace(text=f"{x.text} {KEPT}", refined=f"{x.text} {KEPT}") for x in turns]


async def perform(session, act):
    zero = min(turn.start for turn in act)
    act = [turn._replace(start=turn.start - zero, end=turn.end - zero) for turn in act]
    await play(session, act, speed=max(turn.end + turn.refined_after for turn in act) / 1.5)


async def show(rooms, turns):
    for room in rooms:

        async def shown(room=room):
            return sorted(await lines(room))

        await eventually(shown, recordings.as_shown(turns), seconds=90)


async def downloads(url, session):
    jar, found = aiohttp.CookieJar(unsafe=True), {}
    async with aiohttp.ClientSession(cookie_jar=jar, raise_for_status=True) as http:
        (await http.get(url)).close()
        for form in FORMS:
            path = f"/meetings/{key_of('team', session.id)}/export/{form}"
            found[form] = await (await http.get(address(url) + path)).read()
    with zipfile.ZipFile(io.BytesIO(found["docx"])) as file:
        found["docx"] = file.read("word/document.xml")
    return {form: data.decode() for form, data in found.items()}


@pytest.mark.timeout(400)
async def test_every_public_line_arrives_once_and_no_kept_word_anywhere(
    shell, service, slack, discord, synapse
):
    turns = recordings.turns("ja-mrmp-B11605")
    size = len(turns) // 8
    acts = [turns[n * size : (n + 1) * size if n < 7 else None] for n in range(8)]
    rooms = [slack.room(), discord.room(), await synapse.room()]
    store, backup = shell.folder / "relay.db", shell.folder / "backup.db"

    def configure():
        shell.write(document(service, *(unpaced(x, attach_transcript=True) for x in rooms)))

    async def command(*arguments):
        outcome = await shell.run(*arguments)
        assert outcome.status == 0, outcome
        return outcome.out

    async def off_the_record(act, *target):
        await command("pause", *target)
        await perform(session, kept(act))
        await command("resume", *target)

    async def has_no_backlog():
        return not any(each["backlog"] for each in (await shell.status())["destinations"])

    async def started():
        process, url = await open_page(shell)
        await asyncio.wait_for(session.subscribed(), 30)
        return process, url

    configure()
    session = service.start_session("Weekly")
    process, _ = await started()
    await perform(session, public := acts[0])
    await off_the_record(acts[1], "--session", session.id)

    assert (await process.stop(signal.SIGINT)).status == 0
    await eventually(lambda: not session.outboxes)
    await perform(session, kept(acts[2]))
    process, _ = await started()
    await perform(session, acts[3])
    await show(rooms, public := public + acts[3])

    rooms.append(await synapse.room())
    configure()
    await command("reload")
    await show(rooms, public)
    await eventually(has_no_backlog)

    with closing(sqlite3.connect(store)) as live, closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)
    await perform(session, acts[4])
    await show(rooms, public + acts[4])
    await off_the_record(acts[5], "--all")
    assert (await process.stop()).status == 0
    await eventually(lambda: not session.outboxes)
    for leftover in "relay.db-wal", "relay.db-shm":
        (shell.folder / leftover).unlink(missing_ok=True)
    shutil.copyfile(backup, store)
    process, url = await started()
    await perform(session, kept(acts[6]))

    async def held_lines():
        return len(re.findall(r"(?m)^  utt_", await command("held")))

    await eventually(held_lines, sum(len(acts[n]) for n in (2, 4, 5, 6)), seconds=60)
    while_held = await downloads(url, session)
    await command("held", "--discard")
    await perform(session, acts[7])
    session.end()
    await show(rooms, public + acts[4] + acts[7])
    for room in rooms:
        await says(room, "ended after")
        (file,) = await eventually(lambda room=room: attachments(room))
        assert KEPT not in file + await text(room) + repr(getattr(room, "requests", ""))
        assert (await text(room)).count("Started") == 1 and await room.pings() == []
    at_the_end = await downloads(url, session)
    assert not any(KEPT in data for data in (*while_held.values(), *at_the_end.values()))
    stored = re.findall(r"(?m)^\d\d:\d\d:\d\d (.*?: \[.*)$", at_the_end["text"])
    assert sorted(stored) == recordings.as_shown(public + acts[7])
    assert (await process.stop()).status == 0 and KEPT not in process.err
