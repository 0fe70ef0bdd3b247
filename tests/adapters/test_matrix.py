"""Messages in a real room: posts, edits, threads, files and deletes."""

import time

import pytest

from mojiokoshi_relay.adapter import Content, ContentRefused, Line, MessageGone, Post
from tests.platforms.matrix import READER_NAME
from tests.platforms.matrix_room import V3
from tests.platforms.matrix_use import header, history, key, opened, said, speech, texts, transcript


async def test_a_meeting_is_a_thread_with_revisions_and_a_file(matrix_room, http):
    adapter = await opened(matrix_room, http)
    root = await adapter.post(header())
    line = await adapter.post(speech("十時に開始", thread=root.thread))
    restarted = await opened(matrix_room, http)
    await restarted.edit(key(), line.ref, said("十一時に開始"))
    await restarted.edit(key(), root.ref, Content(title="定例", note="終了"))
    await restarted.upload(transcript(thread=root.thread), "全文".encode())

    assert [(m.text, m.thread, m.edits, m.files) for m in await matrix_room.shown()] == [
        ("定例\n終了", None, 1, {}),
        ("10:00:00 佐藤: 十一時に開始", root.ref, 1, {}),
        ("", root.ref, 0, {"transcript.txt": "全文".encode()}),
    ]
    assert line.thread is None
    assert len({request.path for request in matrix_room.sends}) == 5
    assert await matrix_room.pings() == []


async def test_a_header_opens_no_thread_unless_asked(matrix_room, http):
    adapter = await opened(matrix_room, http)
    assert (await adapter.post(Post(key(), Content(title="定例")))).thread is None


async def test_text_reads_as_spoken_and_pings_nobody(matrix_room, http):
    reader = matrix_room.reader
    keyword = {"pattern": "budget", "actions": ["notify", {"set_tweak": "highlight"}]}
    await reader.call("PUT", f"{V3}/pushrules/global/content/budget", keyword)
    await matrix_room.set_levels(notifications={"room": 0})
    spoken = [
        ("@room", "@here @room"),
        ("<!channel>", "A&B <@U000TEST> &amp;"),
        ("山田花子（営業部・東京本社）", "@everyone <@&111> <@222> 確認"),
        ("_ねこ_", "# 2*3*4 ||x|| https://example.com/a_b_c"),
        ("Discord好き", f'<a href="https://matrix.to/#/{reader.id}">{reader.id}</a>'),
        (READER_NAME, f"{READER_NAME} budget"),
    ]
    content = Content("<h1>@room", "</i>@room", tuple(Line("10:00:00", *row) for row in spoken))
    adapter = await opened(matrix_room, http)
    await adapter.post(Post(key(), content))
    plain = await adapter.post(speech("確認します"))
    await adapter.edit(key(), plain.ref, content)
    await adapter.upload(
        Post(key(), content, filename="transcript.txt", titled_filename="transcript.txt"),
        b"@room budget",
    )

    rows = [content.title, content.note, *(f"10:00:00 {name}: {text}" for name, text in spoken)]
    assert await texts(matrix_room) == ["\n".join(rows), "\n".join(rows), ""]
    assert await matrix_room.pings() == []


async def test_the_reader_would_notice_a_ping(synapse, matrix_room):
    other = await synapse.user()
    await matrix_room.invite(other)
    await other.call("POST", f"{matrix_room.path}/join", {})
    for body in READER_NAME, "hello":
        path = f"{matrix_room.path}/send/m.room.message/{key()}"
        await other.call("PUT", path, {"msgtype": "m.text", "body": body})
    assert sorted(await matrix_room.pings()) == [f"highlight: {READER_NAME}", "notification: hello"]


async def test_a_full_message_can_be_posted_and_edited(matrix_room, http):
    adapter = await opened(matrix_room, http)
    for unit in "あ", "&", '"', "\x01", "👨‍👩‍👧":
        count = next(n for n in range(10, 9000, 10) if adapter.fullness(said(unit * (n + 10))) > 1)
        receipt = await adapter.post(speech(unit * count))
        await adapter.edit(key(), receipt.ref, said(unit * count))
        assert (await texts(matrix_room))[-1] == unit * count


async def test_an_oversized_message_is_refused(matrix_room, http):
    adapter = await opened(matrix_room, http)
    with pytest.raises(ContentRefused):
        await adapter.post(speech("あ" * 22_000))


async def test_a_lone_surrogate_is_replaced(matrix_room, http):
    adapter = await opened(matrix_room, http)
    assert adapter.fullness(said("a\ud83db")) < 1
    await adapter.post(speech("a\ud83db"))
    assert await texts(matrix_room) == ["a\ufffdb"]


async def test_a_delete_erases_every_revision_and_a_second_finds_it_gone(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt = await adapter.post(speech("秘密その一"))
    for text in "秘密その二", "秘密その三":
        await adapter.edit(key(), receipt.ref, said(text))
    await adapter.post(speech("残る"))
    assert (await adapter.delete(key(), receipt.ref)).requests == 3
    with pytest.raises(MessageGone):
        await adapter.delete(key(), receipt.ref)
    assert await texts(matrix_room) == ["残る"]
    assert "秘密" not in await history(matrix_room)


async def test_a_rewrite_leaves_no_earlier_edit_and_can_be_replayed(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt = await adapter.post(speech("最初"))
    await adapter.edit(key(), receipt.ref, said("秘密"))
    for same in [key()] * 2:
        await adapter.rewrite(same, receipt.ref, said("最後"))
    assert await texts(matrix_room) == ["最後"]
    assert "秘密" not in await history(matrix_room)


async def test_what_a_moderator_deleted_never_returns(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt = await adapter.post(speech("秘密"))
    await matrix_room.moderate(receipt.ref)
    with pytest.raises(MessageGone):
        await adapter.edit(key(), receipt.ref, said("秘密です"))
    await adapter.post(speech("次"))
    assert await texts(matrix_room) == ["次"]
    assert "秘密" not in await history(matrix_room)


async def test_an_event_that_the_homeserver_lacks_is_gone(matrix_room, http):
    adapter = await opened(matrix_room, http)
    with pytest.raises(MessageGone):
        await adapter.edit(key(), "$" + "a" * 43, said("はい"))


async def test_a_deleted_header_ends_its_thread_but_a_replay_is_recognised(matrix_room, http):
    adapter = await opened(matrix_room, http)
    root = await adapter.post(header())
    earlier = speech("前", thread=root.thread)
    receipt = await adapter.post(earlier)
    await matrix_room.moderate(root.ref)
    assert await adapter.post(earlier) == receipt
    with pytest.raises(MessageGone):
        await adapter.post(speech("後", thread=root.thread))
    with pytest.raises(MessageGone):
        await adapter.upload(transcript(thread=root.thread), b"text")
    assert await texts(matrix_room) == ["前"]


async def test_find_works_after_a_new_login(matrix_room, http):
    adapter = await opened(matrix_room, http)
    root, file, sent_at = header(), transcript(), time.time()
    receipts = [await adapter.post(root), await adapter.upload(file, b"text")]
    adapter = await opened(matrix_room, http, access_token=await matrix_room.bot.log_in())
    assert [await adapter.find(post, sent_at) for post in (root, file)] == receipts
    assert await adapter.find(speech("未送信"), sent_at) is None


async def test_find_knows_a_post_that_a_moderator_deleted(matrix_room, http):
    adapter = await opened(matrix_room, http)
    post = speech("秘密")
    receipt = await adapter.post(post)
    await matrix_room.moderate(receipt.ref)
    assert await adapter.find(post, time.time()) == receipt


async def test_find_reads_past_the_first_page(matrix_room, http):
    adapter = await opened(matrix_room, http)
    post = speech("はい")
    receipt = await adapter.post(post)
    await adapter.post(speech("次"))
    newest = await matrix_room.bot.call("GET", f"{matrix_room.path}/messages", dir="b", limit=1)
    matrix_room.fail_next(200, newest, path="/messages")
    assert await adapter.find(post, time.time()) == receipt
