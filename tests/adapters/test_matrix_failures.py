"""Lost replies, rate limits and broken servers."""

import logging
import socket
import time
import traceback

import aiohttp
import pytest

from mojiokoshi_relay.adapter import (
    AdapterError,
    ContentRefused,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    RateLimited,
)
from tests.platforms.matrix_use import build, history, key, opened, said, speech, texts, transcript


async def test_a_post_whose_reply_is_lost_is_shown_once_after_a_restart(matrix_room, http):
    adapter = await opened(matrix_room, http)
    post = speech("はい")
    matrix_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.post(post)
    assert len(matrix_room.sends) == 1, "nothing may retry underneath"

    receipt = await (await opened(matrix_room, http)).post(post)
    first, replay = matrix_room.sends
    assert (first.path, first.body) == (replay.path, replay.body)
    assert [shown.id for shown in await matrix_room.shown()] == [receipt.ref]


async def test_an_upload_whose_reply_is_lost_is_shown_once(matrix_room, http):
    adapter = await opened(matrix_room, http)
    post = transcript()
    matrix_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.upload(post, b"text")
    await adapter.upload(post, b"text")
    assert [shown.files for shown in await matrix_room.shown()] == [{"transcript.txt": b"text"}]


async def test_a_line_revised_back_after_a_lost_edit_shows_its_first_text(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt, lost = await adapter.post(speech("A")), key()
    matrix_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.edit(lost, receipt.ref, said("B"))
    await adapter.edit(lost, receipt.ref, said("B"))
    await adapter.edit(key(), receipt.ref, said("A"))
    assert [(m.text, m.edits) for m in await matrix_room.shown()] == [("10:00:00 佐藤: A", 2)]


async def test_a_delete_that_is_cut_short_is_finished_by_the_next(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt = await adapter.post(speech("秘密その一"))
    for text in "秘密その二", "秘密その三":
        await adapter.edit(key(), receipt.ref, said(text))
    matrix_room.fail_next(429, after=1)
    with pytest.raises(RateLimited):
        await adapter.delete(key(), receipt.ref)
    assert await texts(matrix_room) == ["秘密その三"]
    before = len(matrix_room.sends)
    await adapter.delete(key(), receipt.ref)
    assert len(matrix_room.sends) - before == 2, "a short budget must go to what is left"
    assert "秘密" not in await history(matrix_room)


async def test_the_default_limit_is_as_presumed_and_edits_count(synapse, http):
    room = await synapse.room(limited=True)
    adapter = build(room, http)
    channel = await adapter.open()
    (limit,) = channel.post_limits
    assert (limit.per_second, limit.burst, limit.presumed) == (0.2, 10, True)
    assert channel.edit_limits == channel.post_limits

    start = time.monotonic()
    receipt = await adapter.post(speech("0"))
    with pytest.raises(RateLimited) as caught:
        for number in range(40):
            await adapter.edit(key(), receipt.ref, said(str(number)))
    taken = len(await room.events())
    assert limit.burst - 1 <= taken <= limit.burst + (time.monotonic() - start) * limit.per_second
    assert caught.value.limit == limit.name
    assert 0 <= caught.value.seconds <= 1 / limit.per_second


async def test_an_exempt_user_is_not_limited(matrix_room, http):
    adapter = await opened(matrix_room, http)
    for number in range(15):
        await adapter.post(speech(str(number)))
    assert await texts(matrix_room) == [str(number) for number in range(15)]


async def test_a_429_gives_the_exact_wait_and_the_post_can_be_repeated(matrix_room, http):
    adapter = await opened(matrix_room, http)
    post = speech("はい")
    for body, headers, wait in [
        ({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 3939}, {"Retry-After": "4"}, 3.939),
        ({"errcode": "M_LIMIT_EXCEEDED"}, {"Retry-After": "4"}, 4),
        ({"retry_after_ms": 100}, {"Retry-After": "30"}, 30),
        ({"retry_after_ms": "soon"}, None, None),
        ("<h1>Too Many Requests</h1>", None, None),
        ("", {"Retry-After": "0"}, 0),
    ]:
        matrix_room.fail_next(429, body, headers)
        with pytest.raises(RateLimited) as caught:
            await adapter.post(post)
        assert caught.value.seconds == wait
    await adapter.post(post)
    assert await texts(matrix_room) == ["はい"]


async def test_refusals_are_sorted_and_quote_no_secret_or_speech(matrix_room, http, caplog):
    adapter = await opened(matrix_room, http)
    token = matrix_room.bot.token
    post = speech("内緒の話")
    caplog.set_level(logging.DEBUG)
    for status, code, expected in [
        (200, None, OutcomeUnknown),
        (302, None, NeedsOperator),
        (400, "M_BAD_JSON", ContentRefused),
        (400, None, NotSent),
        (401, "M_UNKNOWN_TOKEN", NeedsOperator),
        (401, "M_USER_LOCKED", NeedsOperator),
        (403, "M_USER_SUSPENDED", NeedsOperator),
        (403, "M_CONSENT_NOT_GIVEN", NeedsOperator),
        (403, "M_RESOURCE_LIMIT_EXCEEDED", NeedsOperator),
        (403, None, NeedsOperator),
        (403, "M_FORBIDDEN", ContentRefused),
        (403, token, ContentRefused),
        (404, None, NotSent),
        (413, None, ContentRefused),
        (429, "M_LIMIT_EXCEEDED", RateLimited),
        (500, "M_UNKNOWN", OutcomeUnknown),
        (502, None, OutcomeUnknown),
    ]:
        echo = f"{token} 内緒の話"
        matrix_room.fail_next(status, {"errcode": code, "error": echo} if code else echo)
        with pytest.raises(AdapterError) as caught:
            await adapter.post(post)
        assert type(caught.value) is expected, (status, code)
        told = "".join(traceback.format_exception(caught.value)) + repr(vars(caught.value))
        assert token not in told + caplog.text
        assert "内緒" not in told + caplog.text


async def test_nothing_is_sent_while_encryption_cannot_be_checked(matrix_room, http):
    adapter = await opened(matrix_room, http)
    for status in 200, 404, 500:
        matrix_room.fail_next(status, "<h1>Maintenance</h1>", path="m.room.encryption")
        with pytest.raises(NotSent):
            await adapter.post(speech("はい"))
    assert matrix_room.sends == []


async def test_an_outage_passes(matrix_room, http):
    adapter = await opened(matrix_room, http)
    matrix_room.down = True
    with pytest.raises(NotSent):
        await build(matrix_room, http).open()
    with pytest.raises(NotSent):
        await adapter.post(speech("届かない"))
    matrix_room.down = False
    await adapter.post(speech("届く"))
    assert await texts(matrix_room) == ["届く"]


async def test_a_silent_or_absent_server_is_tried_later(matrix_room):
    matrix_room.hang = True
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=0.2)) as http:
        with pytest.raises(NotSent):
            await build(matrix_room, http).open()
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            with pytest.raises(NotSent):
                await build(matrix_room, http, homeserver=url).open()


async def test_a_refused_file_does_not_stop_the_room(matrix_room, http):
    adapter = await opened(matrix_room, http)
    for status, expected in (413, ContentRefused), (403, ContentRefused), (500, NotSent):
        matrix_room.fail_next(status, path="/upload")
        with pytest.raises(expected):
            await adapter.upload(transcript(), b"text")
    assert matrix_room.sends == []
