"""Crashes, lost replies, moderators, and destinations that fail."""

import time

import pytest

from mojiokoshi_relay.delivery import sender
from mojiokoshi_relay.util import waiting
from tests.harness import attachments, document, eventually, lines, says, shows, text, unpaced


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(sender, "FIND_DELAY_SECONDS", 0.2)
    monkeypatch.setattr(waiting, "_LOOK_SECONDS", 0.1)
    monkeypatch.setattr(waiting, "_FIRST_RETRY_SECONDS", 0.3)


def destination(relay, index=0):
    return relay.status()["destinations"][index]


async def test_a_welcome_that_repeats_lines_adds_only_the_new_one(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    session.say("佐藤", "u1")
    session.say("佐藤", "u2")
    await shows(room, "佐藤: u1", "佐藤: u2")
    service.drop_sockets()
    session.say("佐藤", "u3")
    await shows(room, "佐藤: u1", "佐藤: u2", "佐藤: u3")
    await relay.stop()
    await relay.start()
    await session.subscribed()
    session.end()
    await relay.finished()
    assert await lines(room) == ["佐藤: u1", "佐藤: u2", "佐藤: u3"]


async def test_a_revision_after_a_crash_edits_the_same_message(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時に開始")
    await shows(room, "佐藤: 十時に開始")
    await relay.settled()
    before = [(message.id, message.thread) for message in await room.shown()]
    await relay.crash()
    session.say("佐藤", "十一時に開始", "refined", said)
    await relay.start()
    await shows(room, "佐藤: 十一時に開始")
    assert [(message.id, message.thread) for message in await room.shown()] == before


@pytest.mark.parametrize("lost", ["header", "line", "file"])
async def test_a_post_without_a_reply_is_shown_once_or_counted(relay, service, room, lost):
    blind = room.settings()["adapter"] == "discord"
    await relay.start(document(service, unpaced(room, attach_transcript=True)))
    session = await relay.meeting(service)
    if lost != "file":
        room.drop_next_reply(after=lost == "line")
    session.say("佐藤", "はい")
    await eventually(lambda: lines(room))
    await relay.settled()
    if lost == "file":
        # The header's last edit comes first.
        room.drop_next_reply(after=1)
    session.end()
    await relay.finished()
    counts = {
        "header": (await text(room)).count("Weekly"),
        "line": len(await lines(room)),
        "file": len(await attachments(room)),
    }
    assert counts == {"header": 1, "line": 1, "file": 1} | {lost: 1 + blind}
    assert destination(relay)["possible_duplicates"] == blind


async def test_an_unanswered_edit_is_undone_when_the_line_is_revised_back(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "A")
    await shows(room, "佐藤: A")
    await relay.settled()
    room.drop_next_reply()
    session.say("佐藤", "B", "refined", said)
    await shows(room, "佐藤: B")
    session.say("佐藤", "A", "refined", said)
    await shows(room, "佐藤: A")


async def test_what_a_moderator_deleted_never_returns(relay, service, room):
    await relay.start(document(service, unpaced(room, attach_transcript=True)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "失言")
    await shows(room, "佐藤: 失言")
    await relay.settled()
    await room.moderate((await room.shown())[-1].id)
    session.say("佐藤", "失言です", "refined", said)
    session.say("鈴木", "次の議題")
    await shows(room, "鈴木: 次の議題")
    await relay.settled()
    await relay.crash()
    session.say("佐藤", "失言でした", "refined", said)
    session.end()
    await relay.start()
    await relay.finished()
    assert await lines(room) == ["鈴木: 次の議題"]
    assert ["失言" in file for file in await attachments(room)] == [False]


async def test_each_matrix_request_has_its_own_transaction_id(relay, service, matrix_room):
    await relay.start(document(service, matrix_room))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時")
    await shows(matrix_room, "佐藤: 十時")
    session.say("佐藤", "十一時", "refined", said)
    await shows(matrix_room, "佐藤: 十一時")
    await relay.stop()
    await relay.start()
    session.say("鈴木", "はい")
    await shows(matrix_room, "佐藤: 十一時", "鈴木: はい")
    assert len({send.path for send in matrix_room.sends}) == len(matrix_room.sends) == 4


async def test_a_message_that_cannot_be_edited_gets_a_marked_line(relay, service, slack_room):
    await relay.start(document(service, unpaced(slack_room)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時")
    await shows(slack_room, "佐藤: 十時")
    slack_room.close_edit_window()
    session.say("佐藤", "十一時", "refined", said)
    await shows(slack_room, "佐藤: 十時", "佐藤: (correction) 十一時")


async def test_each_failing_destination_delays_only_itself(relay, service, slack, discord):
    deleted, down, hanging, sound = discord.room(), slack.room(), slack.room(), discord.room()
    deleted.delete_webhook()
    down.down = hanging.hang = True
    await relay.start(document(service, *map(unpaced, [deleted, down, hanging, sound])))
    session = await relay.meeting(service)
    for number in range(5):
        session.say("佐藤", str(number))
    spoken = [f"佐藤: {number}" for number in range(5)]
    await shows(sound, *spoken)
    await eventually(lambda: relay.states("workers"), ["parked", "retrying", "starting", "ok"])
    await eventually(lambda: destination(relay)["backlog"], 5)
    assert "webhook" in destination(relay)["fix"].lower()

    down.down = hanging.hang = False
    for room in (down, hanging):
        await shows(room, *spoken)
        assert len(await room.shown()) == 2
    assert len(deleted.requests) == 1


async def test_a_replaced_webhook_carries_on_without_a_restart(relay, service, discord, tmp_path):
    old = discord.room()
    new, file = discord.room(channel=old.channel), tmp_path / "webhook.txt"
    file.write_text(old.url, encoding="utf-8")
    await relay.start(document(service, unpaced(old, webhook_url={"file": "webhook.txt"})))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時")
    await shows(old, "佐藤: 十時")
    old.delete_webhook()
    session.say("鈴木", "はい")
    await eventually(lambda: relay.states("workers"), ["parked"])
    file.write_text(new.url, encoding="utf-8")
    await shows(new, "佐藤: 十時", "鈴木: はい")
    session.say("佐藤", "十一時", "refined", said)
    await shows(new, "佐藤: 十時", "鈴木: はい", "佐藤: (correction) 十一時")
    session.end()
    await says(new, "Weekly · Started")


@pytest.mark.parametrize(
    ("harm", "mend", "fix"),
    [("remove_bot", "invite_bot", "/invite"), ("revoke_token", "restore_token", "token")],
)
async def test_a_parked_destination_keeps_its_backlog(relay, service, slack_room, harm, mend, fix):
    await relay.start(document(service, unpaced(slack_room)))
    session = await relay.meeting(service)
    session.say("佐藤", "u1")
    await shows(slack_room, "佐藤: u1")
    getattr(slack_room, harm)()
    session.say("佐藤", "u2")
    session.end()
    await eventually(lambda: destination(relay)["state"], "parked")
    assert fix in destination(relay)["fix"].lower()
    getattr(slack_room, mend)()
    await relay.finished()
    assert await lines(slack_room) == ["佐藤: u1", "佐藤: u2"]


async def test_nothing_more_reaches_an_address_that_left_the_config(relay, service, slack):
    moved, removed, new = slack.room(), slack.room(), slack.room()
    await relay.start(document(service, unpaced(moved), unpaced(removed)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時")
    await shows(moved, "佐藤: 十時")
    await relay.settled()
    await relay.stop()
    before = len(moved.requests), len(removed.requests)
    session.say("佐藤", "十一時", "refined", said)
    await relay.start(document(service, unpaced(new)))
    await shows(new, "佐藤: 十一時")
    session.end()
    await relay.finished()
    assert (len(moved.requests), len(removed.requests)) == before
    assert relay.states("workers") == ["ok"]


async def test_a_slack_channel_given_by_name_is_edited_by_its_id(relay, service, slack):
    room = slack.room(name="議事録")
    await relay.start(document(service, unpaced(room, channel="#議事録")))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時")
    await shows(room, "佐藤: 十時")
    await relay.stop()
    session.say("佐藤", "十一時", "refined", said)
    await relay.start()
    await shows(room, "佐藤: 十一時")


async def test_of_forty_sources_those_with_a_bad_secret_are_parked_alone(
    relay, service, discord, tmp_path
):
    keys = [service.add_key() for _ in range(40)]
    rooms = [discord.room() for _ in keys]
    settings = document(service)
    settings["sources"] = {
        str(n): {"api_key": key, "base_url": service.base_url} for n, key in enumerate(keys)
    }
    settings["sources"]["0"]["api_key"] = {"file": "key.txt"}
    service.revoke_key(keys[1])
    settings["destinations"] = {
        str(n): unpaced(room, source=str(n)) for n, room in enumerate(rooms)
    }
    for number, key in enumerate(keys):
        service.start_session("Weekly", key).say("佐藤", f"server {number}")
    await relay.start(settings)
    for number in range(2, 40):
        await shows(rooms[number], f"佐藤: server {number}")
    assert relay.states("sources") == ["parked"] * 2 + ["ok"] * 38
    missing, revoked, *_ = relay.status()["sources"]
    assert "key.txt" in missing["error"] and "admin" in revoked["fix"]

    (tmp_path / "key.txt").write_text(keys[0], encoding="utf-8")
    await shows(rooms[0], "佐藤: server 0")


async def test_bad_input_costs_only_itself(relay, service, slack_room):
    await relay.start(document(service, unpaced(slack_room)))
    noisy, other = await relay.meeting(service), await relay.meeting(service)
    noisy.say("佐藤", "before")
    frames = [
        "{broken",
        b"\xff\xfe",
        {"type": "invented"},
        {"type": "utterance", "utterance": {"utteranceId": "x", "text": 5}},
        "x" * (16 * 2**20 + 1),
    ]
    for frame in frames:
        service.send_raw(noisy, frame)
    other.say("鈴木", "undisturbed")
    await eventually(lambda: relay.status()["sources"][0]["rejected_messages"] >= len(frames))
    noisy.say("佐藤", "after")
    await says(slack_room, "after")
    (utterance, _) = noisy.transcript()["utterances"]
    halved = utterance | {"utteranceId": "half", "text": "lone \ud83d\x00 surrogate"}
    service.send_raw(noisy, {"type": "utterance", "utterance": halved})
    await says(slack_room, "surrogate")
    assert sorted(await lines(slack_room)) == [
        "佐藤: after",
        "佐藤: before",
        "佐藤: lone \ufffd surrogate",
        "鈴木: undisturbed",
    ]


async def test_erased_speech_is_gone_from_the_files(relay, service, slack_room):
    await relay.start(document(service, unpaced(slack_room)))
    session = await relay.meeting(service, "秘密の会議")
    session.say("佐藤", "秘密の話", started_at=time.time())
    session.end()
    await relay.finished()
    assert "秘密の話".encode() in relay.stored_bytes()
    await relay.stop()
    relay.skew = 7.01 * 86_400
    await relay.start()
    await eventually(lambda: "秘密".encode() not in relay.stored_bytes())
    assert "佐藤".encode() not in relay.stored_bytes()
