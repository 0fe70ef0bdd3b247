"""One meeting through the real process and a proxy, with everything going wrong at once."""

import asyncio
import os
import re
import sys
import time
from collections import defaultdict
from types import SimpleNamespace

import pytest
from yarl import URL

from mojiokoshi_relay.demo.sample import play
from tests import recordings
from tests.harness import attachments, document, eventually, lines, says, text, unpaced
from tests.platforms.base import SHARED
from tests.platforms.wires import HttpProxy

ACT_SECONDS = 2
ON_TIME_SECONDS = 10
"""Mostly room for a busy machine. No act begins until the one before it is shown."""
STEP_SECONDS = -60
FILTERED, PRIVATE, PUBLIC = "forbidden-word", "off-the-record", "on-the-record"

_SITECUSTOMIZE = """
import pathlib, time
_real, _offset = time.time, pathlib.Path(__file__).with_name("offset")
time.time = lambda: _real() + float(_offset.read_bytes())
time.time_ns = lambda: int(time.time() * 1e9)
"""


class WallClock:
    """That of every process which is started with `env`."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE, encoding="utf-8")
        self._folder, self.env = folder, {"PYTHONPATH": str(folder)}
        self.set(0)

    def set(self, offset):
        draft = self._folder / "draft"
        draft.write_text(str(offset), encoding="utf-8")
        draft.replace(self._folder / "offset")

    async def read(self):
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", "import time; print(time.time())"),
            env=os.environ | self.env,
            stdout=asyncio.subprocess.PIPE,
        )
        return float((await child.communicate())[0])


class Tap(HttpProxy):
    """Keeps every byte sent to each port, since a post that is deleted again has still arrived."""

    def __init__(self):
        super().__init__()
        self._sent = defaultdict(list)

    def sent_to(self, url):
        return b"".join(self._sent[URL(url).port]).decode(errors="replace")

    async def _splice(self, reader, writer, port, first=b""):
        self._sent[port].append(kept := bytearray(first))

        async def read(size):
            kept.extend(data := await reader.read(size))
            return data

        await super()._splice(SimpleNamespace(read=read), writer, port, first)


@pytest.fixture
async def tap(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with Tap() as running:
        yield running


def in_acts(turns, count):
    size = -(-len(turns) // count)
    return [turns[first : first + size] for first in range(0, len(turns), size)]


def with_word(turn, word):
    refined = turn.refined and f"{turn.refined} {word}"
    return turn._replace(text=f"{turn.text} {word}", refined=refined)


async def perform(session, act, due_in=None):
    """Plays an act. `due_in` gives, for each room, the turns that must show there on time."""
    zero = min(turn.start for turn in act)
    act = [turn._replace(start=turn.start - zero, end=turn.end - zero) for turn in act]
    length = max(turn.end + turn.refined_after for turn in act)

    async def watch(room, due):
        async def missing():
            return set(recordings.as_shown(due)) - set(await lines(room))

        await eventually(missing, set(), seconds=ON_TIME_SECONDS)

    await play(session, act, speed=length / ACT_SECONDS)
    await asyncio.gather(*(watch(*each) for each in (due_in or {}).items()))


@pytest.mark.parametrize("name", ["sample", "ja-mrmp-B11605"])
async def test_every_other_line_arrives_on_time_and_no_paused_word_at_all(
    shell, service, slack, discord, synapse, tap, name
):
    if name != "sample" and not (SHARED / "meetings" / f"{name}.jsonl").exists():
        pytest.skip("the recorded meetings are absent")
    opening, locked, before_step, after_step, closing = in_acts(recordings.turns(name), 5)
    middle = len(opening) // 2
    filtered = opening[middle] = with_word(opening[middle], FILTERED)
    closing = [with_word(turn, PUBLIC) for turn in closing]

    rooms = channel, forum, matrix = slack.room(), discord.room(forum=True), await synapse.room()
    channel.refuse_files()
    forum.block_word(FILTERED)
    matrix.refuse(FILTERED)
    settings = document(service, *(unpaced(room, attach_transcript=True) for room in rooms))
    settings["destinations"]["out"] |= channel.settings(commands=True)
    shell.write(settings)
    clock = WallClock(shell.folder / "clock")
    env = clock.env | {"HTTP_PROXY": tap.url}

    def due(turns):
        passed = [turn for turn in turns if turn is not filtered]
        return {channel: turns, forum: passed, matrix: passed}

    async def everywhere(command):
        """By a reader in Slack, and from other shells for the rest."""
        assert (await channel.command(command)).lower().startswith(command)
        running = (shell.run(command, each, env=env) for each in ("out2", "out3"))
        assert [outcome.status for outcome in await asyncio.gather(*running)] == [0, 0]

    session = service.start_session("Weekly")
    daemon = await shell.daemon(env=env)
    await asyncio.wait_for(session.subscribed(), 30)
    await perform(session, opening, due(opening))

    for room in channel, forum:
        room.lock_thread((await room.shown())[0].id)
    await perform(session, locked, due(locked))

    await everywhere("pause")
    await perform(session, [with_word(turn, PRIVATE) for turn in before_step])
    clock.set(STEP_SECONDS)
    assert await clock.read() <= time.time() + STEP_SECONDS
    await perform(session, [with_word(turn, PRIVATE) for turn in after_step])
    await everywhere("resume")
    for room in rooms:
        await says(room, "Resumed.", ON_TIME_SECONDS)
    await perform(session, closing, due(closing))

    session.end()
    await says(channel, "The transcript could not be attached")
    files = {room: await eventually(lambda r=room: attachments(r)) for room in (forum, matrix)}
    reports = (await shell.status())["destinations"]
    assert (await daemon.stop()).status == 0

    assert [(each["state"], each["backlog"]) for each in reports] == [("ok", 0)] * 3
    assert [[off["extra"] for off in each["extras_off"]] for each in reports] == [["files"], [], []]
    for room, turns in due(opening + locked + closing).items():
        spoken, whole = recordings.as_shown(turns), await text(room)
        assert sorted(await lines(room)) == spoken
        assert whole.count("Paused.") == whole.count("Resumed.") == 1
        assert whole.count("is left out because this platform refused it") == (room is not channel)
        assert whole.count("· continued") == (room is not matrix)
        assert await room.pings() == []
        if room is not channel:
            (file,) = files[room]
            assert sorted(re.findall(r"(?m)^\d\d:\d\d:\d\d (.*?: \[.*)$", file)) == spoken
    for url in slack.url, discord.url, matrix.proxy.url:
        assert PUBLIC in tap.sent_to(url) and PRIVATE not in tap.sent_to(url)
    assert ("CONNECT", "127.0.0.1", URL(service.base_url).port) in tap.targets
    assert PRIVATE not in daemon.out + daemon.err
