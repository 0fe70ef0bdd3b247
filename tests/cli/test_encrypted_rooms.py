"""Commands that open an encrypted room without being the running relay."""

from tests.harness import attachments, document, lines, says, text, unpaced
from tests.platforms.matrix_secrets import published

DEMO = "demo", "--speed", "100", "--config", "config.toml"


async def test_check_and_the_demo_publish_no_key_that_the_store_lacks(
    command, relay, service, synapse
):
    room = await synapse.room(encrypted=True)
    command.write(settings := document(service, unpaced(room)))
    done = await command.run(*DEMO)
    assert done.status == 1 and "start the relay once" in done.err
    assert not (command.folder / "relay.db").exists()
    # This makes the store, as the first run with any other destination would.
    assert (await command.run("resume", "out")).status == 0
    done = await command.run("check")
    assert done.status == 0 and "(encrypted; the relay sets up its device" in done.out
    assert await published(room.bot) == {"device_keys": None, "master_keys": None}

    assert (await command.run(*DEMO)).status == 0 and await attachments(room)
    assert "(encrypted; the relay's device is verified)" in (await command.run("check")).out
    await relay.start(settings)
    (await relay.meeting(service)).say("佐藤", "本番")
    await says(room, "佐藤: 本番")


async def test_minutes_and_erasure_reach_a_room_that_was_encrypted_since(
    command, relay, service, synapse
):
    room = await synapse.room()
    command.write(settings := document(service, unpaced(room)))
    await relay.start(settings)
    session = await relay.meeting(service)
    decided = session.say("佐藤", "十時に再開")
    session.say("たぬき", "買収先")
    session.end()
    await relay.finished()
    await relay.stop()
    await room.encrypt()

    assert (await command.run("mark", decided, "decision")).status == 0
    assert "たぬき" in await text(room)
    assert (await command.run("erase", "--speaker", "たぬき", "--yes")).status == 0
    assert [line.endswith("[Decision] 十時に再開") for line in await lines(room)] == [True, True]
    traces = repr((await room.events(), await attachments(room)))
    assert "たぬき" not in traces and "買収先" not in traces
    assert (await command.run("erase", "--meeting", "--yes")).status == 0
    assert not any(event["content"] for event in await room.raw_events())
