"""What a reader sees of a meeting, on each platform."""

import time
from datetime import UTC, datetime

import pytest

from mojiokoshi_relay.demo import sample
from tests.harness import attachments, document, eventually, lines, says, shows, text, unpaced
from tests.platforms.service import leave


async def test_a_meeting_is_a_header_its_revised_lines_and_a_file(relay, service, room):
    await relay.start(document(service, unpaced(room, attach_transcript=True)))
    session = await relay.meeting(service)
    first = session.say("佐藤", "十時に", "partial")
    session.say("佐藤", "十時に開始", utterance_id=first)
    await shows(room, "佐藤: 十時に開始")
    assert "live" in (await room.shown())[0].text

    session.say("佐藤", "十一時に開始", "refined", first)
    session.say("鈴木", "はい", "refined")
    session.say("鈴木", "まだ途中", "partial")
    await shows(room, "佐藤: 十一時に開始", "鈴木: はい")
    session.end()
    await relay.finished()

    header, *rest = await room.shown()
    assert "Weekly" in header.text and "live" not in header.text
    assert "speakers: 佐藤, 鈴木 · lines: 2" in header.text
    threaded = room.settings()["adapter"] != "discord"
    assert {message.thread for message in rest} == {header.id if threaded else None}
    (file,) = await attachments(room)
    assert "佐藤: 十一時に開始" in file and "鈴木: はい" in file and "十時に" not in file
    assert await room.pings() == []


async def test_the_sample_meeting_ends_in_its_newest_words(relay, service, room):
    await relay.start(document(service, room))
    session = await relay.meeting(service)
    await sample.play(session, sample.SAMPLE, speed=40)
    session.end()
    await relay.finished()
    spoken = [f"{turn.speaker}: {turn.refined or turn.text}" for turn in sample.SAMPLE]
    assert sorted(await lines(room)) == sorted(spoken)
    assert len(await attachments(room)) == (room.settings()["adapter"] != "discord")
    assert await room.pings() == []


async def test_without_a_thread_or_a_file_all_stands_in_the_channel(relay, service, room):
    await relay.start(document(service, unpaced(room, thread=False, attach_transcript=False)))
    session = await relay.meeting(service)
    session.say("佐藤", "はい")
    session.end()
    await relay.finished()
    assert [message.thread for message in await room.shown()] == [None, None]


async def test_a_forum_gets_a_post_for_each_meeting(relay, service, discord):
    forum = discord.room(forum=True)
    await relay.start(document(service, unpaced(forum)))
    for title in ("朝会", "定例"):
        session = await relay.meeting(service, title)
        session.say("佐藤", title)
        session.end()
        await relay.finished()
    morning, first, weekly, second = await forum.shown()
    assert (first.thread, second.thread) == (morning.id, weekly.id)
    assert [thread.name[:2] for thread in forum.channel.threads.values()] == ["朝会", "定例"]


async def test_a_given_thread_takes_posts_and_edits(relay, service, discord_room):
    discord_room.new_thread(thread_id="42")
    table = unpaced(discord_room, webhook_url=f"{discord_room.url}?thread_id=42")
    await relay.start(document(service, table))
    session = await relay.meeting(service)
    said = session.say("佐藤", "十時")
    await shows(discord_room, "佐藤: 十時")
    session.say("佐藤", "十一時", "refined", said)
    await shows(discord_room, "佐藤: 十一時")
    assert {message.thread for message in await discord_room.shown()} == {"42"}


async def test_two_meetings_in_one_channel_can_be_told_apart(relay, service, discord_room):
    await relay.start(document(service, unpaced(discord_room)))
    one, other = await relay.meeting(service, "定例"), await relay.meeting(service, "定例")
    for turn, session in enumerate([one, other, one, other]):
        session.say("佐藤", f"発言{turn}")
        await says(discord_room, f"発言{turn}")
    labels = {
        message.text[-1]: message.text.partition("\n")[0]
        for message in await discord_room.shown()
        if "発言" in message.text
    }
    assert (labels["1"], labels["2"], labels["3"]) == ("定例 (2)", "定例", "定例 (2)")


async def test_a_session_in_which_nobody_speaks_posts_nothing(relay, service, slack_room):
    await relay.start(document(service, slack_room))
    session = await relay.meeting(service)
    session.say("佐藤", "えー", "partial")
    session.say("佐藤", " \u3000 ")
    session.end()
    await relay.finished()
    assert await slack_room.shown() == []


async def test_times_and_notices_follow_each_destination(relay, service, slack):
    utc, tokyo = slack.room(), slack.room()
    await relay.start(document(service, utc, unpaced(tokyo, language="ja", timezone="Asia/Tokyo")))
    start = datetime.fromtimestamp(time.time() - 86_400, UTC).replace(hour=1, minute=2, second=3)
    session = await relay.meeting(service, started_at=start.timestamp())
    session.say("佐藤", "はい", started_at=start.timestamp())
    await says(utc, "01:02:03 佐藤")
    await says(tokyo, "10:02:03 佐藤")
    assert "01:02 · live" in await text(utc)
    assert "10:02 開始 · 記録中" in await text(tokyo)


async def test_nobody_is_pinged_by_a_post_an_edit_or_a_header(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service, "@everyone <!here> @room")
    said = session.say("佐藤", "確認します")
    await shows(room, "佐藤: 確認します")
    session.say("佐藤", "@everyone <@&111> <@222> 確認", "refined", said)
    session.say("@room", "@here @room")
    session.say("<!channel>", "A&B <@U000TEST>")
    session.end()
    await relay.finished()
    assert await lines(room) == [
        "佐藤: @everyone <@&111> <@222> 確認",
        "@room: @here @room",
        "<!channel>: A&B <@U000TEST>",
    ]
    assert "佐藤, @room, <!channel>" in (await room.shown())[0].text
    assert await room.pings() == []


async def test_names_and_text_read_as_typed(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    typed = "# 2*3*4 ||x|| https://example.com/a_b_c"
    names = ["山田花子（営業部・東京本社）", "Discord好き", "_ねこ_"]
    for name in [*names, " "]:
        session.say(name, typed)
    session.say("佐藤", "一行目\n10:00:00 鈴木: 二行目\x1b[2J")
    await shows(
        room,
        *(f"{name}: {typed}" for name in [*names, "(no name)"]),
        "佐藤: 一行目 10:00:00 鈴木: 二行目[2J",
    )
    assert await room.pings() == []


async def test_a_line_revised_to_nothing_is_removed(relay, service, room):
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "ご視聴ありがとうございました")
    await eventually(lambda: lines(room))
    session.say("佐藤", "", "refined", said)
    await shows(room)
    assert len(await room.shown()) == 1


async def test_a_line_keeps_its_name_after_the_speaker_leaves(relay, service, slack_room):
    await relay.start(document(service, unpaced(slack_room)))
    session = await relay.meeting(service)
    said = session.say("佐藤", "失礼します")
    leave(session, "佐藤")
    await shows(slack_room, "佐藤: 失礼します")
    await relay.crash()
    await relay.start()
    await session.subscribed()
    (utterance,) = session.transcript()["utterances"]
    refined = utterance | {"utteranceId": said, "revision": 2, "text": "お先に失礼します"}
    session.send({"type": "utterance", "utterance": refined})
    await shows(slack_room, "佐藤: お先に失礼します")


FAMILY = "👨‍👩‍👧‍👦"


@pytest.mark.parametrize(
    "revisions",
    [
        ["あ" * 1334, "い" * 1334],
        [("あ" * 3 + FAMILY) * 450, "う" * 100, ("え" * 6 + FAMILY) * 500],
    ],
    ids=["4002 bytes", "shrinks and grows"],
)
async def test_long_lines_are_split_whole_and_leave_no_stale_part(relay, service, room, revisions):
    async def pieces():
        shown = await lines(room)
        return [line.removeprefix("佐藤: ").removeprefix("(continued) ") for line in shown]

    async def joined():
        return "".join(await pieces())

    await relay.start(document(service, unpaced(room)))
    session, said = await relay.meeting(service), None
    for revision in revisions:
        said = session.say("佐藤", revision, utterance_id=said)
        await eventually(joined, revision)
        assert {"\u200d" in piece.replace(FAMILY, "") for piece in await pieces()} == {False}
