"""Going off the record from another shell, and from Slack."""

from mojiokoshi_relay.app import pause
from tests.harness import attachments, document, eventually, lines, says, shows, text, unpaced


async def test_the_header_says_paused_and_then_live_again(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    session.say("佐藤", "before")
    await shows(room, "佐藤: before")
    assert pause.switch(relay.config, None, pauses=True).outcomes == {"out": "now_paused"}
    await says(room, "[PAUSED]")
    assert "· live" not in await text(room)
    pause.switch(relay.config, None, pauses=False)
    await says(room, "· live")
    session.say("佐藤", "after")
    await shows(room, "佐藤: before", "佐藤: after")
    assert "[PAUSED]" not in await text(room) and (await text(room)).count("Weekly") == 1


async def test_the_commands_pause_one_destination_of_a_running_daemon(shell, service, slack):
    paused, other = slack.room(), slack.room()
    shell.write(document(service, unpaced(paused), unpaced(other)))
    session = service.start_session("Weekly")
    await shell.daemon()
    session.say("佐藤", "before")
    await shows(paused, "佐藤: before")
    assert (await shell.run("pause", "out")).out == "out: Paused until this meeting ends.\n"
    session.say("佐藤", "secret")
    await says(paused, "Paused.")
    await shows(other, "佐藤: before", "佐藤: secret")
    assert (await shell.run("resume", "out")).out == "out: Resumed.\n"
    session.say("佐藤", "after")
    session.end()
    (file,) = await eventually(lambda: attachments(paused))
    await says(paused, "Resumed.")
    assert await lines(paused) == ["佐藤: before", "佐藤: after"]
    assert "secret" not in file and "Paused." in file


async def test_readers_pause_with_the_slash_command(relay, service, slack):
    room = slack.room()
    elsewhere = slack.room(workspace=room.workspace)
    await relay.start(document(service, room.settings(commands=True)))
    session = await relay.meeting(service)
    session.say("佐藤", "before")
    await shows(room, "佐藤: before")
    assert await room.command("status") == "Live meetings being relayed: 1."
    assert "not a destination" in await elsewhere.command("pause")
    assert await room.command("stop") == "Use /minutes pause [MINUTES ago] | resume | status"

    assert await room.command("Ｐａｕｓｅ") == "Paused until this meeting ends."
    session.say("佐藤", "secret")
    await says(room, "Paused.")
    assert await room.command("pause --until-resumed") == "Paused until you resume."
    assert await room.command("status") == "Paused until you resume."
    assert await room.command("resume") == "Resumed."
    assert await room.command("resume") == "Not paused."
    await says(room, "Resumed.")
    session.say("佐藤", "after")
    await shows(room, "佐藤: before", "佐藤: after")


async def test_a_pause_reaches_a_running_relay_that_knows_the_table_by_its_old_name(
    shell, relay, service, slack_room
):
    await relay.start(settings := document(service, unpaced(slack_room)))
    session = await relay.meeting(service)
    session.say("佐藤", "before")
    await shows(slack_room, "佐藤: before")
    shell.write(settings | {"destinations": {"new": unpaced(slack_room)}})
    assert (await shell.run("pause", "new")).status == 0
    session.say("佐藤", "secret")
    await says(slack_room, "Paused.")
    await shell.run("resume", "new")
    session.say("佐藤", "after")
    await shows(slack_room, "佐藤: before", "佐藤: after")
