"""A search finds a word in either kind of kana."""

from mojiokoshi_relay.actions import transcripts
from mojiokoshi_relay.settings import glossary
from tests.harness import document, shows, unpaced


async def test_lines_and_glossary_entries_are_found_by_hiragana(relay, service, slack_room):
    await relay.start(document(service, unpaced(slack_room)))
    (await relay.meeting(service)).say("佐藤", "スラックです")
    await shows(slack_room, "佐藤: スラックです")
    assert [
        x.text for x in relay.query(transcripts.lines, relay.config, None, "すらっく").lines
    ] == ["スラックです"]
    assert glossary.found_in({"スラック": "Slack", "他": "ほか"}, "すらっく") == [
        ("スラック", "Slack")
    ]
