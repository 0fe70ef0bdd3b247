"""`demo`: to a pipe, to a terminal, and into real destinations."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mojiokoshi_relay.demo.sample import SAMPLE, TITLE
from tests.cli.terminal import on_a_terminal
from tests.harness import attachments, document, free_port, lines, unpaced

ROOT = Path(__file__).parents[2]
QUICKLY = "--speed", "100"
SPOKEN = sorted(f"{turn.speaker}: {turn.refined or turn.text}" for turn in SAMPLE)


def speech(rows):
    found = (re.fullmatch(r"\d\d:\d\d:\d\d (.*?)( ✎)?", row) for row in rows)
    return sorted(match[1] for match in found if match)


async def test_a_pipe_gets_plain_lines_and_no_config_is_read(command, service, discord):
    room = discord.room()
    command.write(document(service, room))
    done = await command.run("demo", *QUICKLY, env={"MOJI_RELAY_CONFIG": "config.toml"})
    assert (done.status, done.err) == (0, "") and "\x1b" not in done.out
    assert done.out.startswith(TITLE) and set(SPOKEN) <= set(speech(done.out.splitlines()))
    assert room.requests == [] and not (command.folder / "relay.db").exists()


async def test_on_a_terminal_lines_are_revised_in_place_with_no_log_among_them(shell):
    shell.write({"destinations": {"here": {"adapter": "console"}}})
    arguments = "demo", "--speed", "20", "--config", "config.toml"
    async with on_a_terminal(shell.folder, *arguments) as terminal:
        assert await terminal.status() == 0
        title, note, *rows = terminal.rows()
        assert any(turn.refined and turn.text in terminal.written for turn in SAMPLE)
    assert title == TITLE and note.endswith("14行")
    assert speech(rows) == SPOKEN and len(rows) == len(SPOKEN)


async def test_with_a_config_it_reaches_every_destination(
    command, service, slack, discord, synapse
):
    rooms = slack.room(), discord.room(), await synapse.room()
    tables = [unpaced(room, match={"title": "another"}) for room in rooms]
    command.write(document(service, *tables, source={"exclude_speakers": ["佐藤"]}))
    assert (await command.run("demo", *QUICKLY, "--config", "config.toml")).status == 0
    for room in rooms:
        assert sorted(await lines(room)) == SPOKEN and await room.pings() == []
    assert [len(await attachments(room)) for room in rooms] == [1, 0, 1]
    assert service.requests == [] and not (command.folder / "relay.db").exists()


async def test_a_parked_destination_fails_it_but_the_others_get_it(
    command, service, slack, discord
):
    sound = discord.room()
    command.write(document(service, slack.room(joined=False), unpaced(sound)))
    done = await command.run("demo", *QUICKLY, "--config", "config.toml")
    assert done.status == 1 and sorted(await lines(sound)) == SPOKEN
    assert re.search("^error: not delivered to out: .*/invite @minutes-bot$", done.err, re.M)


async def test_with_all_parked_it_does_not_play_to_nobody(command, service, slack):
    command.write(document(service, slack.room(joined=False)))
    slowly = command.run("demo", "--speed", "0.5", "--config", "config.toml")
    done = await asyncio.wait_for(slowly, 40)
    assert done.status == 1 and "error: not delivered to out" in done.err


@pytest.mark.parametrize("name, scheme", [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5")])
@pytest.mark.integration
async def test_a_proxy_does_not_come_between_it_and_its_stand_in(command, name, scheme):
    done = await command.run("demo", *QUICKLY, env={name: f"{scheme}://127.0.0.1:{free_port()}"})
    assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize("spared", ["*", "localhost"])
async def test_no_proxy_still_holds_for_the_destinations(command, service, discord, spared):
    room = discord.room()
    url = room.url.replace("127.0.0.1", "localhost")
    command.write(document(service, unpaced(room, webhook_url=url)))
    proxies = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": spared}
    done = await command.run("demo", *QUICKLY, "--config", "config.toml", env=proxies)
    assert done.status == 0 and sorted(await lines(room)) == SPOKEN


async def test_the_example_adapter_installs_and_relays(shell, tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
    site, package = tmp_path / "site", tmp_path / "package"
    shutil.copytree(ROOT / "docs/example-adapter", package)
    install = "pip", "install", "--quiet", "--no-deps", "--python", sys.executable
    subprocess.run([uv, *install, "--target", site, package], check=True)
    shell.write({"destinations": {"files": {"adapter": "folder", "path": "minutes"}}})

    done = await shell.run(
        "demo", *QUICKLY, "--config", "config.toml", env={"PYTHONPATH": str(site)}
    )
    files = sorted((tmp_path / "minutes").iterdir())
    rows = [row for file in files for row in file.read_text(encoding="utf-8").splitlines()]
    assert done.status == 0 and rows[0] == TITLE and speech(rows) == SPOKEN
