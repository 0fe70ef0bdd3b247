"""`check` names each likely mistake and its fix, and posts nothing."""

import asyncio
import socket
import sqlite3

import pytest

from mojiokoshi_relay.actions import check
from mojiokoshi_relay.store.lock import StoreLock
from tests.cli.answers import CONSOLE, failures
from tests.harness import document, free_port
from tests.store.access import transaction


@pytest.fixture(autouse=True)
def brief_listening(monkeypatch):
    monkeypatch.setattr(check, "_LISTEN_SECONDS", 0.2)


async def test_a_sound_config_passes_and_leaves_no_trace(command, service, slack, discord, synapse):
    rooms = slack.room(), discord.room(), await synapse.room()
    service.start_session("Weekly").say("佐藤", "内緒の話")
    command.write(document(service, *rooms))
    done = await command.run("check")
    assert failures(done) == {} and done.out.count("ok  ") == 6
    assert "messages fit our models (lines heard: 1)" in done.out and "内緒" not in done.out
    assert [await room.shown() for room in rooms] == [[], [], []]
    assert [file.name for file in command.folder.iterdir()] == ["config.toml"]


async def test_every_fault_is_told_at_once(command, service, slack, discord, synapse):
    uninvited, deleted, barred, sound = slack.room(joined=False), *(discord.room() for _ in "abc")
    deleted.delete_webhook()
    barred.fail_next(403, "<html>Forbidden</html>", method="GET")
    encrypted, left = await synapse.room(encrypted=True), await synapse.room()
    await left.kick()
    await encrypted.set_state("m.room.encryption", {})
    nobody = {"adapter": "discord", "webhook_url": f"http://127.0.0.1:{free_port()}/webhooks/1/a"}
    rooms = uninvited, deleted, barred, encrypted, left, nobody, sound
    command.write(document(service, *rooms, source={"api_key": "mjk_live_wrong"}))

    done = await command.run("check")
    expected = {
        "source team": "the API key was refused",
        "destination out": "invite the bot: /invite @minutes-bot",
        "destination out2": "the Discord webhook was deleted",
        "destination out3": "(HTTP 403). Fix: check webhook_url",
        "destination out4": "the room's encryption was taken off",
        "destination out5": f"{left.bot.id} is not in the room",
        "destination out6": "cannot connect to Discord",
    }
    found = failures(done)
    assert found.keys() == expected.keys()
    assert [found[name] for name, words in expected.items() if words not in found[name]] == []
    for secret in "mjk_live_wrong", uninvited.token, deleted.token, encrypted.bot.token:
        assert secret not in done.out + done.err


async def test_messages_that_do_not_fit_are_named_without_their_values(
    command, service, monkeypatch
):
    monkeypatch.setattr(check, "_LISTEN_SECONDS", 30)
    session = service.start_session("Weekly")
    command.write(document(service, CONSOLE))
    running = asyncio.create_task(command.run("check"))
    await asyncio.wait_for(session.subscribed(), 30)
    service.send_raw(session, {"type": "utterance", "utterance": {"words": "内緒の話"}})
    session.end()
    fault = failures(await running)["source team"]
    assert "do not fit our models" in fault and "words: string" in fault and "内緒" not in fault


async def test_a_socket_that_never_answers_fails(command, service, monkeypatch):
    monkeypatch.setattr(check, "_WELCOME_SECONDS", 0.3)
    service.start_session("Weekly")
    service.refuse_sockets()
    command.write(document(service, CONSOLE))
    assert "no welcome came" in failures(await command.run("check"))["source team"]


@pytest.mark.parametrize("store", ["config.toml", "config.toml/relay.db", "."])
async def test_a_store_that_cannot_be_used_fails(command, service, store):
    command.write(document(service, CONSOLE, store=store))
    assert list(failures(await command.run("check"))) == ["store"]


async def test_offline_calls_nobody(command, service, slack):
    command.write(document(service, slack.room()))
    done = await command.run("check", "--offline")
    assert (done.status, done.out) == (0, "ok       config config.toml\n")
    assert service.requests == slack.requests == []


async def test_offline_reads_every_secret(command, service):
    source = {"api_key": {"file": "absent.txt"}, "webhook_secret": "whsec_short"}
    webhook = {"adapter": "discord", "webhook_url": {"env": "NOT_SET_ANYWHERE"}}
    command.write(document(service, webhook, source=source))
    done = await command.run("check", "--offline")
    assert done.status == 2 and "webhooks arrive only when `listen` is set" in done.out
    assert [row.partition(":")[0] for row in done.err.splitlines()] == [
        "sources.team.api_key",
        "sources.team.webhook_secret",
        "destinations.out.webhook_url",
    ]


async def test_a_typo_stops_it_before_any_call(command, service):
    command.write(document(service, CONSOLE | {"thred": False}))
    done = await command.run("check")
    assert done.status == 2 and service.requests == []
    assert done.err == 'destinations.out.thred: unknown key; did you mean "thread"?\n'


async def test_a_config_past_a_limit_is_a_usage_error(command):
    (command.folder / "config.toml").write_text(
        'language = "en"\na = ' + "[" * 500_000, encoding="utf-8"
    )
    done = await command.run("check")
    assert done.status == 2 and "nested more than 16 deep" in done.err


async def test_a_bad_webhook_secret_does_not_hide_a_bad_key(command, service):
    source = {"api_key": "mjk_live_wrong", "webhook_secret": "whsec_short"}
    command.write(document(service, CONSOLE, source=source))
    done = await command.run("check")
    assert "not a webhook secret" in done.out and "the API key was refused" in done.out


async def test_a_config_that_only_join_can_use_says_so(command):
    command.write({"language": "en", "destinations": {"out": CONSOLE}})
    done = await command.run("check")
    assert done.status == 0 and "`join` works but `run` does not" in done.out


async def test_a_port_in_use_fails_unless_the_relay_is_running(command, service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command.write(document(service, CONSOLE, listen=taken.getsockname()[1]))
        assert "stop what is using that port" in failures(await command.run("check"))["listen"]
        with StoreLock(command.folder / "relay.db"):
            assert failures(await command.run("check")) == {}
    assert "ok       listen" in (await command.run("check")).out


async def test_a_lock_file_that_cannot_be_used_fails(command, service):
    (command.folder / "relay.db.lock").mkdir()
    command.write(document(service, CONSOLE))
    assert "relay.db.lock" in failures(await command.run("check"))["store"]


async def test_a_database_user_who_may_only_read_fails(command, service, postgres):
    command.write(document(service, CONSOLE, store=(url := postgres.database())))
    assert failures(await command.run("check")) == {}
    with transaction(url) as db:
        db.exec_driver_sql("REVOKE INSERT ON lines FROM CURRENT_USER")
    assert "permission denied for table lines" in failures(await command.run("check"))["store"]


async def test_an_old_sqlite_is_named_by_check_and_run(command, service, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    command.write(document(service, CONSOLE))
    assert "needs 3.35 or later" in failures(await command.run("check"))["store"]
    done = await command.run("run")
    assert done.status == 1 and "needs 3.35 or later" in done.err
