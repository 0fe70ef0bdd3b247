"""A file counts as deleted only if it is, and is found whatever the clocks say."""

import time

import pytest

from mojiokoshi_relay.adapter import (
    Content,
    ContentRefused,
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    Post,
)
from tests.platforms.slack_use import opened, said

FILE = Post("f1", Content(note="全文"), filename="minutes-f1.txt", titled_filename="minutes-f1.txt")


@pytest.fixture
async def adapter(slack_room, http):
    return await opened(slack_room, http)


@pytest.fixture
async def ref(adapter):
    return (await adapter.upload(FILE, b"all")).ref


async def test_a_file_that_the_bot_cannot_see_is_not_gone(adapter, ref, slack_room):
    slack_room.files_visible = False
    with pytest.raises(MessageLocked):
        await adapter.delete("d1", ref)
    assert (await slack_room.shown())[0].files


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("internal_error", NotSent),
        ("no_permission", ContentRefused),
        ("not_in_channel", NeedsOperator),
    ],
)
async def test_nor_is_it_while_the_history_cannot_tell(adapter, ref, slack_room, code, kind):
    slack_room.files_visible = False
    slack_room.break_history(code)
    with pytest.raises(kind):
        await adapter.delete("d1", ref)


async def test_nor_is_one_that_the_free_plan_may_be_hiding(adapter, slack_room):
    slack_room.workspace.clock_lead = -91 * 86_400
    ref = (await adapter.upload(FILE, b"all")).ref
    slack_room.workspace.clock_lead, slack_room.files_visible = 0, False
    slack_room.unlisted |= slack_room.messages.keys()
    with pytest.raises(MessageLocked):
        await adapter.delete("d1", ref)


async def test_a_file_that_a_moderator_took_from_the_channel_is_gone(adapter, ref, slack_room):
    await slack_room.moderate((await slack_room.shown())[0].id)
    with pytest.raises(MessageGone):
        await adapter.delete("d1", ref)


async def test_a_file_that_slack_calls_deleted_is_gone_without_the_history(
    adapter, ref, slack_room
):
    await adapter.delete("d1", ref)
    slack_room.break_history()
    with pytest.raises(MessageGone):
        await adapter.delete("d1", ref)


async def test_delete_not_allowed_is_a_refusal(adapter, ref, slack_room):
    slack_room.fail_next(200, {"ok": False, "error": "delete_not_allowed"}, method="files.delete")
    with pytest.raises(MessageLocked):
        await adapter.delete("d1", ref)


@pytest.mark.parametrize("lead", [-86_400, -700, 86_400])
async def test_posts_and_files_are_found_whatever_slacks_clock_says(adapter, slack_room, lead):
    slack_room.workspace.clock_lead, sent_at = lead, time.time()
    receipt = await adapter.post(post := Post("a1", said("はい")))
    ref = (await adapter.upload(FILE, b"all")).ref
    assert await adapter.find(post, sent_at) == receipt
    assert await adapter.find(FILE, sent_at)
    await adapter.delete("d1", ref)
    assert [message.id for message in await slack_room.shown()] == [receipt.ref]
