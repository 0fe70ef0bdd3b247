"""What all commands share: help, finding the config, and exit statuses."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import mojiokoshi_relay
from tests.harness import IN_ENGLISH
from tests.store.access import transaction

CONSOLE_ONLY = {"destinations": {"here": {"adapter": "console"}}}


@pytest.mark.integration
def test_help_does_not_import_the_daemon():
    arguments = sys.executable, "-X", "importtime", "-m", "mojiokoshi_relay", "--help"
    done = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"sqlalchemy", "aiohttp", "pydantic", "uvloop"}
    assert "..." not in done.stdout.partition("Commands:")[2]


def test_pause_imports_no_adapter_and_none_of_the_slow_libraries(shell):
    slack = {"adapter": "slack", "bot_token": "xoxb-1", "channel": "C12345678"}
    shell.write({"language": "en", "destinations": {"out": slack}})
    # Making the store takes Alembic.
    with transaction(shell.folder / "relay.db"):
        pass
    arguments = sys.executable, "-X", "importtime", "-m", "mojiokoshi_relay", "pause", "out"
    done = subprocess.run(arguments, capture_output=True, encoding="utf-8", cwd=shell.folder)
    imported = {row.rpartition("|")[2].strip().split(".")[0] for row in done.stderr.splitlines()}
    slow = "mojiokoshi_adapters aiohttp alembic httpx jinja2 rich structlog tomlkit websockets"
    assert done.stdout.startswith("out: Paused") and "sqlalchemy" in imported
    assert not imported.intersection(slow.split())


def test_the_relay_names_no_adapter_module():
    files = list(Path(mojiokoshi_relay.__file__).parent.rglob("*.py"))
    named = re.compile(r"mojiokoshi_adapters|slack_bolt|slack_sdk")
    assert files and [file for file in files if named.search(file.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("chek", "No such command"),
        ("demo --speed 0", "--speed"),
        ("export --format xlsx", "--format"),
        ("check --config absent.toml", "there is no absent.toml; make one with `moji-relay open`"),
        ("demo --config .", "cannot read ."),
        ("sessions", "needs a source with an api_key"),
        ("export --links", "needs a source with an api_key"),
    ],
)
async def test_wrong_usage_exits_with_2(command, typed, cause):
    command.write(CONSOLE_ONLY)
    done = await command.run(*typed.split(), env=IN_ENGLISH)
    assert (done.status, done.out) == (2, "") and cause in done.err


async def test_the_option_wins_over_the_variable(command):
    command.write(CONSOLE_ONLY, "a.toml")
    command.write(CONSOLE_ONLY, "b.toml")
    env = {"MOJI_RELAY_CONFIG": "a.toml"}
    assert "a.toml" in (await command.run("check", "--offline", env=env)).out
    assert "b.toml" in (await command.run("check", "--offline", "--config", "b.toml", env=env)).out
