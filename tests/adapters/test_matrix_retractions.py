"""Events that should not stand are taken back, and none is missed for a clock or a time-out."""

import json
import time
from types import SimpleNamespace

import pytest

from mojiokoshi_adapters import http as http_module
from mojiokoshi_adapters.matrix import room as room_module
from mojiokoshi_relay.adapter import (
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
)
from tests.platforms.matrix_use import history, key, opened, said, speech, texts, transcript


async def encrypt_just_after(room, looks=1):
    """The relay's next looks still get the answer of a plain room."""
    await room.encrypt()
    room.fail_next(404, {"errcode": "M_NOT_FOUND"}, times=looks, path="state/m.room.encryption")


async def in_clear(room):
    return json.dumps(await room.raw_events(), ensure_ascii=False)


async def test_a_post_that_crosses_the_start_of_encryption_is_taken_back(matrix_room, http):
    adapter = await opened(matrix_room, http, store={})
    await adapter.post(speech("前"))
    await encrypt_just_after(matrix_room)
    with pytest.raises(NotSent, match="encrypted"):
        await adapter.post(post := speech("秘密"))
    assert "秘密" not in await in_clear(matrix_room)
    await adapter.post(post)
    assert await texts(matrix_room) == ["前", "秘密"]
    assert "秘密" not in await in_clear(matrix_room)


async def test_so_is_a_file(matrix_room, http):
    adapter = await opened(matrix_room, http, store={})
    await encrypt_just_after(matrix_room, looks=2)
    with pytest.raises(NotSent, match="encrypted"):
        await adapter.upload(post := transcript(), b"all")
    await adapter.upload(post, b"all")
    assert [shown.files for shown in await matrix_room.shown()] == [{"transcript.txt": b"all"}]
    assert "mxc://" not in await in_clear(matrix_room)


@pytest.mark.parametrize("loses_reply", [False, True])
async def test_so_is_an_edit(matrix_room, http, loses_reply):
    adapter, editing = await opened(matrix_room, http, store={}), key()
    ref = (await adapter.post(speech("前"))).ref
    await encrypt_just_after(matrix_room)
    matrix_room.drop_next_reply(times=loses_reply)
    with pytest.raises(OutcomeUnknown if loses_reply else NotSent):
        await adapter.edit(editing, ref, said("秘密"))
    with pytest.raises(MessageLocked):
        await adapter.edit(editing, ref, said("秘密"))
    assert "秘密" not in await in_clear(matrix_room)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("fault", ["lost reply", "no second look", "429", "lost redaction"])
async def test_a_fault_on_the_way_neither_leaves_nor_loses_it(matrix_room, http, fault, restarts):
    room, post, sent_at = matrix_room, speech("秘密"), time.time()
    adapter = await opened(room, http, store=(store := {}))
    await encrypt_just_after(room)
    match fault:
        case "lost reply":
            room.drop_next_reply()
        case "no second look":
            room.fail_next(502, path="state/m.room.encryption")
        case "429":
            room.fail_next(429, path="/redact/")
        case "lost redaction":
            room.drop_next_reply(path="/redact/")
    with pytest.raises(OutcomeUnknown):
        await adapter.post(post)
    if restarts:
        adapter = await opened(room, http, store=store)
        assert await adapter.find(post, sent_at) is None
    receipt = await adapter.post(post)
    assert (await adapter.find(post, sent_at)).ref == receipt.ref
    assert await texts(room) == ["秘密"]
    assert "秘密" not in await in_clear(room)


async def test_without_the_right_to_redact_it_is_not_posted_twice(matrix_room, http):
    adapter = await opened(matrix_room, http, store={})
    await matrix_room.set_levels(events={"m.room.redaction": 50})
    await encrypt_just_after(matrix_room)
    receipt = await adapter.post(speech("はい"))
    assert [shown.id for shown in await matrix_room.shown()] == [receipt.ref]


@pytest.mark.parametrize("is_found", [False, True])
async def test_a_message_that_appears_too_late_stands_once(
    matrix_room, http, monkeypatch, is_found
):
    monkeypatch.setattr(room_module, "_WAITS_TO_APPEAR", ())
    adapter, post = await opened(matrix_room, http), speech("はい")
    matrix_room.fail_next(404, {"errcode": "M_NOT_FOUND"}, path="/event/")
    with pytest.raises(NeedsOperator):
        await adapter.post(post)
    await adapter.open()
    receipt = await (adapter.find(post, time.time()) if is_found else adapter.post(speech("はい")))
    await adapter.post(speech("次"))
    assert await texts(matrix_room) == ["はい", "次"]
    assert (await matrix_room.shown())[0].id == receipt.ref


async def test_a_post_is_found_though_our_clock_is_a_day_ahead(matrix_room, http, monkeypatch):
    adapter, post = await opened(matrix_room, http), speech("はい")
    receipt = await adapter.post(post)
    await adapter.post(speech("次"))
    newest = await matrix_room.bot.call("GET", f"{matrix_room.path}/messages", dir="b", limit=1)
    matrix_room.fail_next(200, newest, path="/messages")
    ahead = SimpleNamespace(time=lambda: time.time() + 86_400)
    monkeypatch.setattr(http_module, "time", ahead)
    assert await adapter.find(post, ahead.time()) == receipt


async def test_edits_that_could_not_be_listed_do_not_count_as_erased(
    matrix_room, http, monkeypatch
):
    adapter = await opened(matrix_room, http)
    ref = (await adapter.post(speech("前"))).ref
    await adapter.edit(key(), ref, said("秘密"))
    await matrix_room.moderate(ref)
    matrix_room.drop_next_reply(path="/messages", hold=True)
    with monkeypatch.context() as patch, pytest.raises(MessageLocked):
        patch.setattr(room_module, "_INSPECT_SECONDS", 0.2)
        await adapter.delete(key(), ref)
    matrix_room.proxy.faults.clear()
    with pytest.raises(MessageGone):
        await adapter.delete(key(), ref)
    assert "秘密" not in await history(matrix_room)
