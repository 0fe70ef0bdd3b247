"""`replace` says what it leaves as it is."""

from tests.harness import document, shows, unpaced


async def test_a_skipped_line_and_a_word_that_the_glossary_keeps_are_told(
    command, relay, service, slack_room
):
    source = {"glossary": {"鯖": "サーバー"}}
    destination = unpaced(slack_room) | slack_room.settings(True)
    command.write(settings := document(service, destination, source=source))
    await relay.start(settings)
    session = await relay.meeting(service)
    line = session.say("佐藤", "さば")
    session.say("佐藤", "鯖")
    await shows(slack_room, "佐藤: さば", "佐藤: サーバー")
    await command.run("correct", line, "鯖です")
    assert "gave them that word: 1." in (await command.run("replace", "鯖", "サバ")).out
    assert "glossary still replaces" in (await command.run("replace", "鯖", "--undo")).out
    await command.run("replace", "鯖", "鯖")
    await shows(slack_room, "佐藤: 鯖です ✎", "佐藤: 鯖")
