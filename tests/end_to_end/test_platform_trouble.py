"""What each platform refuses in the field, through the whole relay: only the cause is left out."""

import asyncio

import pytest

from mojiokoshi_adapters.matrix import room as room_module
from mojiokoshi_relay.delivery import late_wait
from tests.harness import attachments, document, eventually, lines, says, shows, text, unpaced
from tests.platforms.slack_state import Workspace

REFUSED = "is left out because this platform refused it"


def report(relay):
    return relay.status()["destinations"][0]


async def goes_on(session, room, count=6):
    """Says some more, and expects each line once."""
    more = [f"{session.id} {number}" for number in range(count)]
    for words in more:
        session.say("鈴木", words)

    async def shown():
        return [line[4:] for line in await lines(room) if line.startswith(f"鈴木: {session.id} ")]

    await eventually(shown, more)


async def is_off(relay, extra):
    """Its cause, once `status` has it."""
    (off,) = await eventually(lambda: report(relay)["extras_off"])
    assert off["extra"] == extra
    await eventually(lambda: report(relay)["state"], "ok")
    return off["error"]


@pytest.fixture
def begin(relay, service):
    """Starts the relay and a meeting, and shows one line. Gives the session and that line's id."""

    async def begin(room, **keys):
        await relay.start(document(service, unpaced(room, **keys)))
        session = await relay.meeting(service)
        first = session.say("佐藤", "first")
        await shows(room, "佐藤: first")
        return session, first

    return begin


@pytest.mark.parametrize("revision", [False, True], ids=["line", "revision"])
@pytest.mark.parametrize("platform", ["discord", "matrix"])
async def test_a_filter_withholds_one_line(relay, begin, discord, synapse, platform, revision):
    room = discord.room() if platform == "discord" else await synapse.room()
    (room.block_word if platform == "discord" else room.refuse)("禁句")
    session, first = await begin(room)
    session.say("佐藤", "禁句です", "refined", first if revision else None)
    await goes_on(session, room, 8)
    await says(room, REFUSED)
    assert "禁句" not in await text(room) and report(relay)["state"] == "ok"


async def test_a_matrix_bot_that_lost_its_rights_keeps_its_backlog(relay, begin, matrix_room):
    session, _ = await begin(matrix_room)
    await matrix_room.set_levels(events_default=50)
    session.say("佐藤", "second")
    await eventually(lambda: (report(relay)["state"], report(relay)["backlog"]), ("parked", 1))
    await relay.stop()
    await matrix_room.set_levels(events_default=0)
    await relay.start()
    await shows(matrix_room, "佐藤: first", "佐藤: second")
    assert REFUSED not in await text(matrix_room)


@pytest.mark.parametrize("fault", ["missing_scope", "HTTP 500"])
async def test_a_failing_slack_file_holds_up_no_meeting(relay, service, begin, slack_room, fault):
    session, _ = await begin(slack_room)
    if fault == "missing_scope":
        slack_room.drop_scope("files:write")
    else:
        slack_room.fail_next(500, times=1000, method="files.getUploadURLExternal")
    session.end()
    assert ("files:write" if fault == "missing_scope" else fault) in await is_off(relay, "files")
    await goes_on(await relay.meeting(service, "Second"), slack_room)
    assert await attachments(slack_room) == []


@pytest.mark.parametrize("fault", ["locked", "deleted"])
async def test_a_lost_slack_thread_gets_a_new_header(relay, service, begin, slack_room, fault):
    session, _ = await begin(slack_room)
    old = (await slack_room.shown())[0].id
    if fault == "locked":
        slack_room.lock_thread(old)
    else:
        await slack_room.moderate(old)
    await goes_on(session, slack_room)
    await goes_on(await relay.meeting(service, "Second"), slack_room)
    await relay.settled()
    shown = await slack_room.shown()
    headers = {each.id: each.text for each in shown if each.thread is None and each.id != old}
    assert [header.split()[0] for header in headers.values()] == ["Weekly", "Second"]
    assert {each.thread for each in shown if "鈴木: " in each.text} == headers.keys()


async def test_only_the_later_headers_of_a_meeting_say_continued(relay, begin, slack_room):
    async def headers():
        return [each for each in await slack_room.shown() if "Started" in each.text]

    session, _ = await begin(slack_room)
    for words in "second", "third":
        slack_room.lock_thread((await headers())[-1].id)
        session.say("佐藤", words)
        await says(slack_room, words)
    session.end()
    await relay.finished()
    endings = [each.text.rpartition(" · ")[2] for each in await headers()]
    assert endings == ["lines: 3", "continued", "continued"]


async def test_without_the_right_to_redact_the_text_is_edited_away(relay, begin, matrix_room):
    await matrix_room.set_levels(events={"m.room.redaction": 50})
    session, first = await begin(matrix_room)
    session.say("佐藤", "", "refined", first)
    await says(matrix_room, "this line was withdrawn")
    await goes_on(session, matrix_room)
    assert "first" not in await text(matrix_room) and report(relay)["state"] == "ok"


async def test_a_full_discord_forum_drops_no_line(relay, service, discord):
    room = discord.room(forum=True)
    room.cap_threads(0)
    await relay.start(document(service, unpaced(room)))
    session = await relay.meeting(service)
    session.say("佐藤", "first")
    await eventually(lambda: "threads" in (report(relay)["error"] or ""))
    room.cap_threads(None)
    await shows(room, "佐藤: first")
    assert REFUSED not in await text(room)


@pytest.mark.parametrize("code", [20022, 20028])
async def test_discords_limit_on_edits_holds_up_no_post(begin, discord, code):
    session, first = await begin(room := discord.room())
    room.limit_edits(code)
    session.say("佐藤", "first, refined", "refined", first)
    await eventually(lambda: any(request.status == 429 for request in room.requests))
    await goes_on(session, room)
    assert REFUSED not in await text(room) and (await lines(room))[0].startswith("佐藤: first")


async def test_a_lost_reply_to_a_discord_delete_hides_no_later_words(begin, discord):
    session, first = await begin(room := discord.room())
    room.drop_next_reply(method="DELETE")
    session.say("佐藤", "", "refined", first)
    await shows(room)
    session.say("佐藤", "new words", "refined", first)
    await shows(room, "佐藤: new words")


async def test_a_refused_app_token_costs_only_the_commands(relay, begin, slack_room):
    slack_room.workspace.app_token_revoked = True
    session, _ = await begin(slack_room, **slack_room.settings(commands=True))
    assert "refused the app token" in await is_off(relay, "commands")
    await goes_on(session, slack_room)


@pytest.mark.parametrize("fault", ["missing_scope", "access_denied"])
async def test_a_barred_history_costs_only_the_search(relay, begin, slack_room, fault):
    session, _ = await begin(slack_room)
    if fault == "missing_scope":
        slack_room.drop_scope("channels:history")
    else:
        slack_room.break_history(fault)
    slack_room.fail_next(500, method="chat.postMessage")
    await goes_on(session, slack_room)
    assert "history" in await is_off(relay, "search")


async def test_two_relays_on_one_slack_app_are_named(relay, service, slack):
    ours = slack.room()
    theirs = slack.room(workspace=ours.workspace)
    ours.workspace.other_connections = 1
    await relay.start(document(service, ours.settings(commands=True)))
    assert "several relays use this Slack app" in await is_off(relay, "commands")
    reply = await theirs.command("pause")
    assert "nothing was changed" in reply and "several relays use this Slack app" in reply
    assert not report(relay)["paused"]


@pytest.mark.parametrize("platform", ["slack", "matrix"])
async def test_what_a_moderator_deleted_stays_out_of_the_file(begin, slack, synapse, platform):
    room = slack.room() if platform == "slack" else await synapse.room()
    session, _ = await begin(room)
    await room.moderate((await room.shown())[-1].id)
    await goes_on(session, room, 1)
    session.end()
    (file,) = await eventually(lambda: attachments(room))
    assert "鈴木: " in file and "first" not in file


async def test_a_matrix_event_that_is_slow_to_appear_is_not_taken_for_deleted(begin, matrix_room):
    matrix_room.proxy.seconds_to_appear = 1
    session, first = await begin(matrix_room)
    session.say("佐藤", "corrected", "refined", first)
    await shows(matrix_room, "佐藤: corrected")
    session.end()
    (file,) = await eventually(lambda: attachments(matrix_room))
    assert "佐藤: corrected" in file and (await text(matrix_room)).count("Started") == 1


async def test_a_matrix_event_that_appears_too_late_stands_once_after_a_restart(
    relay, service, matrix_room, monkeypatch
):
    monkeypatch.setattr(room_module, "_WAITS_TO_APPEAR", ())
    monkeypatch.setattr(late_wait, "LATE_SECONDS", 2)
    matrix_room.fail_next(404, {"errcode": "M_NOT_FOUND"}, path="/event/")
    await relay.start(settings := document(service, unpaced(matrix_room)))
    (session := await relay.meeting(service)).say("佐藤", "first")
    await eventually(lambda: report(relay)["state"], "parked")
    await relay.stop()
    await relay.start(settings)
    await shows(matrix_room, "佐藤: first")
    session.end()
    await relay.finished()
    assert (await text(matrix_room)).count("Started") == 1


async def test_a_shadow_ban_shows_in_status(relay, service, synapse, matrix_room):
    await synapse.shadow_ban(matrix_room.bot)
    await relay.start(document(service, unpaced(matrix_room)))
    (await relay.meeting(service)).say("佐藤", "first")
    await eventually(lambda: report(relay)["state"], "parked", seconds=60)
    assert "shadow-banned" in report(relay)["error"]


async def test_a_rotating_slack_token_works_with_a_warning_until_it_expires(shell, service, slack):
    room = slack.room(workspace=Workspace(rotates_tokens=True))
    shell.write(document(service, unpaced(room)))
    checked = await shell.run("check")
    assert checked.status == 0 and "ok       destination out" in checked.out
    assert "warning  destination out: bot_token will expire" in checked.out

    session = service.start_session("Weekly")
    daemon = await shell.daemon()
    await asyncio.wait_for(session.subscribed(), 30)
    await goes_on(session, room, 1)
    room.expired = True
    session.say("佐藤", "kept")
    await eventually(lambda: "expired, as the Slack app has token rotation on" in daemon.err)
    room.expired = False
    await says(room, "佐藤: kept")
    assert daemon.err.count("bot_token will expire") == 1
    assert room.token not in checked.out + daemon.err


async def test_check_names_a_missing_files_scope(shell, service, slack_room):
    slack_room.drop_scope("files:write")
    shell.write(document(service, slack_room))
    checked = await shell.run("check")
    assert checked.status == 1 and "lacks the scope files:write" in checked.out
    assert await slack_room.shown() == []
