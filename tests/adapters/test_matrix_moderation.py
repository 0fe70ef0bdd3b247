"""Filters, missing rights, shadow bans, slow events and deleted messages, on a real Synapse."""

import pytest

from mojiokoshi_adapters.matrix import room as room_module
from mojiokoshi_relay.adapter import (
    Content,
    ContentRefused,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    Post,
)
from tests.platforms.matrix_use import header, key, opened, said, speech, texts, transcript


@pytest.mark.parametrize("errcode", ["M_FORBIDDEN", "M_LIMIT_EXCEEDED", "M_UNKNOWN"])
async def test_a_filter_costs_only_what_it_refuses(matrix_room, http, errcode):
    adapter = await opened(matrix_room, http)
    matrix_room.refuse("禁句", "transcript.txt", errcode=errcode)
    first = await adapter.post(speech("前"))
    with pytest.raises(ContentRefused, match=f"403 {errcode}"):
        await adapter.post(speech("禁句です"))
    with pytest.raises(ContentRefused):
        await adapter.edit(key(), first.ref, said("禁句です"))
    with pytest.raises(ContentRefused):
        await adapter.upload(transcript(), b"text")
    await adapter.post(speech("後"))
    assert await texts(matrix_room) == ["前", "後"]


async def test_a_bot_that_lost_its_rights_is_not_taken_for_filtered(matrix_room, http):
    adapter = await opened(matrix_room, http)
    first = await adapter.post(speech("前"))
    await matrix_room.set_levels(events={"m.room.message": 50})
    for call in (
        lambda: adapter.post(speech("後")),
        lambda: adapter.edit(key(), first.ref, said("後")),
        lambda: adapter.upload(transcript(), b"text"),
    ):
        with pytest.raises(NeedsOperator, match="may not post"):
            await call()


async def test_without_the_power_to_redact_a_message_is_locked_but_editable(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt = await adapter.post(speech("えー"))
    await matrix_room.set_levels(events={"m.room.redaction": 50})
    with pytest.raises(MessageLocked):
        await adapter.delete(key(), receipt.ref)
    await adapter.edit(key(), receipt.ref, Content(note="取り消し"))
    assert await texts(matrix_room) == ["取り消し"]
    await matrix_room.kick()
    with pytest.raises(NeedsOperator, match="not in the room"):
        await adapter.delete(key(), receipt.ref)


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_event_that_is_slow_to_appear_is_not_deleted(matrix_room, http, restarts):
    adapter = await opened(matrix_room, http)
    await adapter.post(Post(key(), Content(note="前")))
    matrix_room.proxy.seconds_to_appear = 1.2

    async def again():
        return await opened(matrix_room, http) if restarts else adapter

    root = await adapter.post(header())
    line = await (await again()).post(speech("十時", thread=root.thread))
    await adapter.edit(key(), line.ref, said("十一時"))
    slip = await adapter.post(speech("えー"))
    await (await again()).delete(key(), slip.ref)
    assert await texts(matrix_room) == ["前", "定例\n進行中", "十一時"]
    assert any(r.status == 404 and "/event/" in r.path for r in matrix_room.requests)


async def test_a_relation_to_an_event_too_new_to_be_known_is_tried_again(matrix_room, http):
    adapter = await opened(matrix_room, http)
    root = await adapter.post(header())
    matrix_room.fail_next(400, {"errcode": "M_UNKNOWN"})
    with pytest.raises(NotSent):
        await adapter.post(speech("はい", thread=root.thread))


@pytest.mark.parametrize("when", ["from the start", "in a thread", "in the room", "on an edit"])
async def test_a_shadow_ban_is_named_at_the_first_send_that_it_swallows(
    synapse, matrix_room, http, when
):
    adapter = await opened(matrix_room, http)
    root = None if when == "from the start" else await adapter.post(header())
    await synapse.shadow_ban(matrix_room.bot)

    async def send():
        if when == "on an edit":
            return await adapter.edit(key(), root.ref, said("はい"))
        return await adapter.post(speech("はい", thread=root.ref if "thread" in when else None))

    with pytest.raises(NeedsOperator, match="shadow-banned"):
        await send()
    await synapse.shadow_ban(matrix_room.bot, False)
    await send()
    assert (await texts(matrix_room)).count("はい") == 1


async def test_a_shadow_ban_is_seen_through_a_replay(synapse, matrix_room, http):
    adapter, post = await opened(matrix_room, http), speech("後")
    await adapter.post(speech("前"))
    await synapse.shadow_ban(matrix_room.bot)
    matrix_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.post(post)
    with pytest.raises(NeedsOperator, match="shadow-banned"):
        await adapter.post(post)
    await synapse.shadow_ban(matrix_room.bot, False)
    await adapter.open()
    assert await adapter.post(post) == await adapter.post(post)
    assert await texts(matrix_room) == ["前", "後"]


async def test_only_the_first_of_many_prompt_posts_is_looked_for(matrix_room, http, monkeypatch):
    # A busy test machine must not pass for a slow homeserver.
    monkeypatch.setattr(room_module, "_SUSPICIOUS_SECONDS", 30)
    adapter = await opened(matrix_room, http)
    for number in range(4):
        await adapter.post(speech(str(number)))
    assert sum("/event/" in request.path for request in matrix_room.requests) == 1


async def test_a_post_counts_even_if_looking_for_it_fails(matrix_room, http):
    adapter = await opened(matrix_room, http)
    matrix_room.fail_next(500, path="/event/")
    receipt = await adapter.post(speech("はい"))
    assert [shown.id for shown in await matrix_room.shown()] == [receipt.ref]


async def test_inspecting_reads_pages_and_stops_in_time(matrix_room, http, monkeypatch):
    adapter = await opened(matrix_room, http)
    refs = [(await adapter.post(speech(str(number)))).ref for number in range(12)]
    await adapter.edit(key(), refs[1], said("訂正"))
    deleted = refs[0], refs[1], refs[11]
    for ref in deleted:
        await matrix_room.moderate(ref)
    for page, requests in (500, 2), (4, 4):
        monkeypatch.setattr(room_module, "_INSPECT_PAGE", page)
        before = len(matrix_room.requests)
        assert await adapter.inspect(refs, None) == {ref: ref not in deleted for ref in refs}
        assert len(matrix_room.requests) - before == requests
    monkeypatch.setattr(room_module, "_INSPECT_SECONDS", 0.5)
    matrix_room.drop_next_reply(path="/messages", hold=True)
    assert await adapter.inspect(refs, None) == {refs[0]: False}


async def test_inspecting_takes_nothing_for_deleted_on_doubt(matrix_room, http):
    adapter = await opened(matrix_room, http)
    ref, unknown = (await adapter.post(speech("はい"))).ref, "$" + "a" * 43
    assert await adapter.inspect([unknown, ref], None) == {unknown: True}
    assert await adapter.inspect([ref, unknown], None) == {ref: True}
    for status in 200, 404, 500:
        matrix_room.fail_next(status, "<h1>Maintenance</h1>", path="/context/")
        with pytest.raises(NotSent):
            await adapter.inspect([ref], None)
