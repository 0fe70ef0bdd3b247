"""The service's export, in the forms that we assume it may have."""

import pytest

from mojiokoshi_relay.model.transcript import ERASED, Line, Utterance
from mojiokoshi_relay.source.export_matching import identified
from tests.simulation.world import World, clock, simulated, until


def without(session, *fields):
    """Makes the export a bare list with names on each utterance, and without `fields`."""
    whole = session.transcript

    def transcript():
        names = {each["speakerId"]: each["displayName"] for each in whole()["speakers"]}
        return [
            {key: value for key, value in said.items() if key not in fields}
            | {"speakerName": names[said["speakerId"]]}
            for said in whole()["utterances"]
        ]

    session.transcript = transcript


@pytest.mark.parametrize(
    "fields",
    [("revision", "stage"), ("revision", "stage", "utteranceId", "speakerId", "trackId")],
    ids=["no revisions", "no ids"],
)
@simulated
async def test_it_is_the_last_word_on_an_ended_session_and_no_word_on_a_live_one(fields):
    world = World(recent_size=1)
    await world.start({"exclude_speakers": ["ねこ"]})
    without(session := await world.meeting(), *fields)
    first = world.say(session, "u1")
    await until(10)
    world.service.held_until = clock() + 15
    world.service.drop_sockets()
    await until(14)
    session.say("佐藤", "u1, refined", "refined", first)
    session.say("ねこ", "secret", started_at=clock())
    world.say(session, "u2")
    await until(20)
    world.say(session, "u3")
    await until(40)
    assert [row for row in world.shown() if ": u" in row] == ["佐藤: u1", "佐藤: u3"]
    session.end()
    await until(60)
    spoken = [row for row in world.shown() if ": u" in row]
    assert spoken == ["佐藤: u1, refined", "佐藤: u3", "佐藤: u2"]
    assert "secret" not in world.dump()
    assert not any("may be missing" in row for row in world.shown())


@simulated
async def test_times_counted_from_the_start_order_lines_and_show_their_arrival():
    world = World()
    await world.start()
    session = await world.meeting()
    world.say(session, "hello")
    (template,) = session.transcript()["utterances"]
    await until(30)
    for name, milliseconds in [("second", 29_000), ("first", 28_000)]:
        utterance = template | {"utteranceId": name, "text": name, "startedAt": milliseconds}
        session.send({"type": "utterance", "utterance": utterance})
    await until(40)
    *_, message = world.platform.messages.values()
    assert [(line.time, line.text) for line in message.content.lines] == [
        ("10:00:30", "first"),
        ("10:00:30", "second"),
    ]


def test_an_export_without_ids_does_not_bring_an_erased_line_back():
    gone = Line(1, 2, "u1", ERASED, True, "", "", "", "", 10, 10, 11, 11, 12, False, corrected=True)
    export = [
        Utterance(None, None, True, "spk", "佐藤", text, at)
        for text, at in (("秘密", 10.4), ("別", 20))
    ]
    assert [each.text for each in identified(export, [gone], lambda _: True)] == ["別"]
