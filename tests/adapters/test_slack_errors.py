"""Every failure becomes the right typed error, after one attempt, and gives nothing away."""

import json
import logging
import socket
import traceback

import aiohttp
import pytest

from mojiokoshi_relay.adapter import (
    AdapterError,
    ContentRefused,
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    Post,
    RateLimited,
)
from tests.platforms.slack_use import opened, said, unopened

SPEECH = "confidential-speech"
POST = Post("a1", said(SPEECH))
FILE = Post("f1", POST.content, filename="a.txt", titled_filename="a.txt")

CODES = {
    RateLimited: "ratelimited rate_limited",
    NotSent: """service_unavailable request_timeout team_added_to_org org_login_required
        external_channel_migrating update_failed a_code_of_the_future""",
    OutcomeUnknown: "internal_error fatal_error",
    NeedsOperator: """invalid_auth not_authed token_revoked token_expired account_inactive
        missing_scope not_allowed_token_type accesslimited team_access_not_granted
        channel_not_found not_in_channel is_archived is_inactive no_permission restricted_action
        restricted_action_read_only_channel restricted_action_non_threadable_channel
        ekm_access_denied message_limit_exceeded""",
    MessageGone: "message_not_found cannot_reply_to_message",
    MessageLocked: """cant_update_message edit_window_closed restricted_action_thread_locked
        compliance_exports_prevent_deletion""",
    ContentRefused: """msg_too_long msg_blocks_too_long invalid_blocks invalid_blocks_format
        block_mismatch no_text invalid_arguments invalid_metadata_format invalid_metadata_schema
        metadata_too_large metadata_must_be_sent_from_app
        slack_connect_file_link_sharing_blocked""",
}


@pytest.fixture
async def adapter(slack_room, http):
    return await opened(slack_room, http)


async def failure(call):
    with pytest.raises(AdapterError) as caught:
        await call
    return caught.value


def in_full(error):
    return "".join(traceback.format_exception(error)) + repr(vars(error))


@pytest.mark.parametrize("kind", CODES)
async def test_slacks_codes(adapter, slack_room, kind):
    for code in CODES[kind].split():
        slack_room.fail_next(200, {"ok": False, "error": code})
        assert type(await failure(adapter.post(POST))) is kind, code


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind"),
    [
        (500, None, None, OutcomeUnknown),
        (502, SPEECH, {"Content-Type": "text/plain"}, OutcomeUnknown),
        (503, {"ok": False, "error": "service_unavailable"}, None, NotSent),
        (200, SPEECH, None, OutcomeUnknown),
        (200, SPEECH, {"Content-Type": "text/plain"}, OutcomeUnknown),
        (200, SPEECH, {"Content-Type": "application/json"}, OutcomeUnknown),
        (200, [SPEECH], None, OutcomeUnknown),
        (200, {"ok": True}, None, OutcomeUnknown),
        (200, {"ok": True, "ts": 1790000000.0002}, None, OutcomeUnknown),
        (400, {"ok": False, "error": f"bad text: {SPEECH}"}, None, NotSent),
        (403, None, None, NeedsOperator),
        (413, None, None, ContentRefused),
        (429, SPEECH, {"Content-Type": "application/json"}, RateLimited),
    ],
)
async def test_odd_replies(adapter, slack_room, caplog, status, body, headers, kind):
    caplog.set_level(logging.DEBUG)
    slack_room.requests.clear()
    slack_room.fail_next(status, body, headers)
    error = await failure(adapter.post(POST))
    assert type(error) is kind
    assert len(slack_room.requests) == 1
    for private in (SPEECH, slack_room.token, slack_room.slack.url):
        assert private not in in_full(error) + caplog.text


async def test_success_logs_no_speech(slack_room, http, caplog):
    caplog.set_level(logging.DEBUG)
    adapter = await opened(slack_room, http, commands=True)
    await adapter.edit("a2", (await adapter.post(POST)).ref, POST.content)
    assert SPEECH in json.dumps(slack_room.requests[-1].arguments)
    for private in (SPEECH, slack_room.token, slack_room.workspace.app_token, "ticket"):
        assert private not in caplog.text


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "4"}, 4),
        ({"Retry-After": "0"}, 0),
        ({"Retry-After": "x"}, None),
        ({}, None),
    ],
)
async def test_a_429_gives_its_wait_and_its_limit(slack_room, http, headers, seconds):
    adapter = unopened(slack_room, http)
    channel = await adapter.open()
    slack_room.fail_next(429, headers=headers, times=2)
    post = await failure(adapter.post(POST))
    edit = await failure(adapter.edit("a2", "1.000001", POST.content))
    assert (post.seconds, post.limit) == (seconds, channel.post_limits[0].name)
    assert (edit.seconds, edit.limit) == (seconds, channel.edit_limits[0].name)


async def test_a_time_out_may_have_posted(slack_room, http):
    adapter = await opened(slack_room, http)
    slack_room.hang = True
    # Shortened only now, so that a busy machine cannot fail the opening.
    http._timeout = aiohttp.ClientTimeout(total=0.05)
    error = await failure(adapter.post(POST))
    assert type(error) is OutcomeUnknown
    assert slack_room.slack.url not in in_full(error)


async def test_a_refused_connection_sent_nothing(slack_room, http):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/api"
        error = await failure(unopened(slack_room, http, api_url=url).open())
    assert type(error) is NotSent
    assert "cannot connect to Slack" in str(error)


async def test_changes_to_a_deleted_or_locked_message(adapter, slack_room):
    ref = (await adapter.post(POST)).ref
    slack_room.close_edit_window()
    assert type(await failure(adapter.edit("a2", ref, said("x")))) is MessageLocked
    await slack_room.moderate(ref)
    assert type(await failure(adapter.edit("a3", ref, said("x")))) is MessageGone
    assert type(await failure(adapter.delete("a4", ref))) is MessageGone


async def test_a_removed_bot_is_to_be_invited_by_name(adapter, slack_room):
    slack_room.remove_bot()
    assert (await failure(adapter.post(POST))).fix == "invite the bot: /invite @minutes-bot"
    slack_room.invite_bot()
    await adapter.open()
    await adapter.post(POST)


@pytest.mark.parametrize(
    "code",
    [
        "file_uploads_disabled",
        "file_uploads_except_images_disabled",
        "file_type_not_allowed",
        "file_upload_size_restricted",
        "storage_limit_reached",
        "posting_to_channel_denied",
        "slack_connect_file_upload_sharing_blocked",
    ],
)
async def test_a_workspace_without_files_loses_only_the_attachment(adapter, slack_room, code):
    slack_room.refuse_files(code)
    error = await failure(adapter.upload(FILE, b"a"))
    assert type(error) is ContentRefused
    assert code in str(error) and "attach_transcript = false" in str(error)
    await adapter.post(POST)
    assert len(await slack_room.shown()) == 1


async def test_a_file_without_its_scope_names_it(adapter, slack_room):
    slack_room.drop_scope("files:write")
    error = await failure(adapter.upload(FILE, b"a"))
    assert type(error) is ContentRefused
    assert "files:write" in str(error) and "reinstall" in str(error)
    assert list(adapter.problems()) == ["files"]
    slack_room.grant_scope("files:write")
    await adapter.upload(FILE, b"a")
    assert adapter.problems() == {}


@pytest.mark.parametrize(
    ("step", "status", "kind"),
    [("upload", 413, ContentRefused), ("files.completeUploadExternal", 500, OutcomeUnknown)],
)
async def test_a_files_http_errors(adapter, slack_room, step, status, kind):
    slack_room.fail_next(status, method=step)
    assert type(await failure(adapter.upload(FILE, b"a"))) is kind


@pytest.mark.parametrize("code", ["missing_scope", "no_permission", "channel_is_limited_access"])
async def test_a_barred_history_costs_only_the_search(adapter, slack_room, code):
    ref = (await adapter.post(POST)).ref
    slack_room.break_history(code)
    for call in adapter.find(POST, 0), adapter.inspect([ref], None):
        assert type(await failure(call)) is ContentRefused
    await adapter.post(POST)
    assert list(adapter.problems()) == ["search"]
    slack_room.mend_history()
    assert await adapter.inspect([ref], None) == {ref: True}
    assert adapter.problems() == {}


async def test_a_revoked_token_is_no_fault_of_an_extra(adapter, slack_room):
    slack_room.revoke_token()
    for call in adapter.find(POST, 0), adapter.upload(FILE, b"a"):
        assert type(await failure(call)) is NeedsOperator
    assert adapter.problems() == {}
