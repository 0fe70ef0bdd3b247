"""Posting, editing, finding and uploading."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mojiokoshi_adapters.slack import render
from mojiokoshi_relay.adapter import (
    Content,
    Line,
    MessageGone,
    NotSent,
    OutcomeUnknown,
    Post,
    RateLimited,
    Receipt,
)
from tests.platforms import slack_text
from tests.platforms.slack_use import opened, said

HEADER = Post("a0", Content(title="定例", note="記録中"), opens_thread=True)
TRANSCRIPT = "10:00:00 佐藤: はい\n".encode()


@pytest.fixture
async def adapter(slack_room, http):
    return await opened(slack_room, http)


async def texts(room):
    return [message.text for message in await room.shown()]


def attachment(thread=None):
    return Post(
        "f1",
        Content(note="全文 <!here>"),
        thread=thread,
        filename="minutes-f1.txt",
        titled_filename="minutes-f1.txt",
    )


async def test_lines_go_under_their_header_and_are_revised_there(adapter, slack_room):
    header = await adapter.post(HEADER)
    reply = await adapter.post(Post("a1", said("十時に開始"), thread=header.thread))
    both = Content(lines=(*said("十一時に開始").lines, Line("10:00:05", "鈴木", "了解")))
    await adapter.edit("a2", reply.ref, both)

    first, second = await slack_room.shown()
    assert (first.text, first.thread) == ("定例\n記録中", None)
    assert second.text == "10:00:00 佐藤: 十一時に開始\n10:00:05 鈴木: 了解"
    assert (second.thread, second.edits, reply.thread) == (first.id, 1, None)


async def test_a_ref_works_after_a_restart(adapter, slack_room, http):
    ref = (await adapter.post(Post("a1", said("十時")))).ref
    restarted = await opened(slack_room, http)
    await restarted.edit("a2", ref, said("十一時"))
    assert await texts(slack_room) == ["10:00:00 佐藤: 十一時"]
    await restarted.delete("a3", ref)
    assert await texts(slack_room) == []


async def test_a_channel_given_by_name_is_edited_by_id_and_string_ts(slack, http):
    room = slack.room(name="議事録")
    adapter = await opened(room, http, channel="#議事録")
    await adapter.edit("a2", (await adapter.post(Post("a1", said("はい")))).ref, said("いいえ"))
    arguments = room.requests[-1].arguments
    assert (arguments["channel"], arguments["ts"]) == (room.id, (await room.shown())[0].id)


@pytest.mark.parametrize(
    ("speaker", "text"),
    [
        ("佐藤", "@everyone <@&111> <@222> 確認"),
        ("@room", "@here @room"),
        ("<!channel>", "A&B <@U000TEST>"),
        ("山田花子（営業部・東京本社）", "&lt; &amp; <!subteam^S1> <#C1> :smile:"),
        ("_ねこ_", "# 2*3*4 ||x|| https://example.com/a_b_c"),
        ("Discord好き", "*a* `b` ~c~ <https://example.com|label>"),
    ],
)
async def test_speech_reads_as_typed_and_pings_nobody(adapter, slack_room, speaker, text):
    content = Content(title=speaker, note=text, lines=said(text, speaker).lines)
    await adapter.post(Post("a1", content))
    await adapter.edit("a3", (await adapter.post(Post("a2", said("確認します")))).ref, content)

    expected = f"{speaker}\n{text}\n10:00:00 {speaker}: {text}"
    assert await texts(slack_room) == [expected, expected]
    assert [slack_text.unescape(m.text) for m in slack_room.messages.values()] == [expected] * 2
    assert await slack_room.pings() == []


async def test_a_name_is_bold_without_asterisks(adapter, slack_room):
    message = slack_room.messages[(await adapter.post(Post("a1", said("はい")))).ref]
    elements = message.blocks[0]["elements"][0]["elements"]
    assert [e["text"] for e in elements if e.get("style") == {"bold": True}] == ["佐藤"]
    assert message.text == "10:00:00 佐藤: はい"


async def test_1334_japanese_characters_do_not_fit(adapter):
    assert adapter.fullness(Content(note="あ" * 1333)) <= 1
    assert adapter.fullness(Content(note="あ" * 1334)) > 1


@pytest.mark.parametrize("unit", ["a", "あ", "&", '"', "\\", "👨‍👩‍👧"])
@pytest.mark.parametrize("lines", [1, 60])
async def test_the_fullest_message_can_be_posted_and_edited(adapter, slack_room, unit, lines):
    def content(size):
        return Content(lines=(Line("10:00:00", "a", unit * size),) * lines)

    size = next(n for n in range(1, 4001) if adapter.fullness(content(n + 1)) > 1)
    ref = (await adapter.post(Post("a1", content(size)))).ref
    await adapter.edit("a2", ref, content(size))
    assert len(await slack_room.shown()) == 1


async def test_many_short_lines_do_not_fit(adapter):
    assert adapter.fullness(Content(lines=(Line("10:00:00", "a", "b"),) * 200)) > 1


words = st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]) | st.sampled_from("<@!&>*"))
speech = st.builds(Line, st.just("10:00:00"), words.filter(str.strip), words.filter(str.strip))


@given(words, words, st.lists(speech, min_size=1, max_size=4))
def test_any_content_is_valid_literal_and_measured_as_sent(title, note, lines):
    content = Content(title, note, tuple(lines))
    message = render.message(content)
    slack_text.check_blocks(message["blocks"])
    rows = [title, note, *(f"{line.time} {line.speaker}: {line.text}" for line in lines)]
    assert slack_text.as_read("", message["blocks"]) == "\n".join(filter(None, rows))
    assert slack_text.pings(message, edit=True) == []
    assert render.fullness(content) >= len(message["text"].encode()) / 4000


@pytest.mark.parametrize("threaded", [False, True])
async def test_a_post_whose_reply_was_lost_is_sent_once_and_found(adapter, slack_room, threaded):
    thread = (await adapter.post(HEADER)).thread if threaded else None
    post, sent_at = Post("a1", said("はい"), thread=thread), time.time()
    slack_room.workspace.page_size = 2
    for _ in range(3):
        slack_room.say("before", thread)
    assert await adapter.find(post, sent_at) is None

    slack_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.post(post)
    await adapter.post(Post("a2", said("はい", "鈴木"), thread=thread))
    for _ in range(3):
        slack_room.say("after", thread)

    (ours,) = [m for m in await slack_room.shown() if m.text == "10:00:00 佐藤: はい"]
    assert await adapter.find(post, sent_at) == Receipt(ours.id)


async def test_a_found_header_gives_its_thread_though_our_clock_is_ahead(adapter):
    receipt = await adapter.post(HEADER)
    assert await adapter.find(HEADER, time.time() + 300) == receipt


@pytest.mark.parametrize(
    ("status", "body"), [(500, None), (200, {"ok": True}), (200, {"ok": True, "messages": [1]})]
)
async def test_a_failed_search_does_not_say_absent(adapter, slack_room, status, body):
    slack_room.fail_next(status, body, method="conversations.history")
    with pytest.raises(NotSent):
        await adapter.find(HEADER, time.time())


@pytest.mark.parametrize("threaded", [False, True])
async def test_an_upload_whose_reply_was_lost_is_found(adapter, slack_room, threaded):
    post = attachment((await adapter.post(HEADER)).thread if threaded else None)
    assert await adapter.find(post, time.time()) is None
    slack_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.upload(post, TRANSCRIPT)
    await adapter.delete("key", (found := await adapter.find(post, time.time())).ref)
    assert len(await slack_room.shown()) == threaded
    with pytest.raises(MessageGone):
        await adapter.delete("key", found.ref)


async def test_the_transcript_is_attached_in_the_thread(adapter, slack_room):
    header = await adapter.post(HEADER)
    await adapter.upload(attachment(header.thread), TRANSCRIPT)
    file = (await slack_room.shown())[-1]
    assert (file.text, file.thread) == ("全文 <!here>", header.ref)
    assert file.files == {"minutes-f1.txt": TRANSCRIPT}
    assert await slack_room.pings() == []


@pytest.mark.parametrize("step", ["files.getUploadURLExternal", "upload"])
async def test_an_upload_that_fails_before_sharing_was_not_sent(adapter, slack_room, step):
    slack_room.drop_next_reply(method=step)
    with pytest.raises(NotSent):
        await adapter.upload(attachment(), TRANSCRIPT)
    slack_room.fail_next(500, method=step)
    with pytest.raises(NotSent):
        await adapter.upload(attachment(), TRANSCRIPT)
    slack_room.fail_next(429, headers={"Retry-After": "7"}, method=step)
    with pytest.raises(RateLimited) as caught:
        await adapter.upload(attachment(), TRANSCRIPT)
    assert caught.value.seconds == 7
    assert await slack_room.shown() == []
