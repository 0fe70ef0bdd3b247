"""One line, file, thread, extra or store job fails, and all else goes on."""

import asyncio

import pytest
from sqlalchemy.exc import OperationalError

from mojiokoshi_relay.adapter import NeedsOperator, NotSent, OutcomeUnknown, Receipt
from tests.simulation.platform import (
    FORBIDDEN,
    LASTING_FILE_ERRORS,
    PASSING_FILE_ERRORS,
    BlindAdapter,
    FindingAdapter,
)
from tests.simulation.world import World, simulated, until

KINDS = ["slack", "discord", "matrix"]
REFUSED = "is left out because this platform refused it"


def destination(world):
    return world.status()["destinations"][0]


async def begun(**options):
    world = World(**options)
    await world.start()
    session = await world.meeting("first")
    first = world.say(session, "before")
    await until(10)
    return world, session, first


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("as_revision", [False, True])
@simulated
async def test_a_refused_line_is_left_out_with_a_notice(kind, as_revision):
    world, session, first = await begun(kind=kind)
    if as_revision:
        session.say("佐藤", FORBIDDEN, "refined", first)
    else:
        world.say(session, FORBIDDEN)
    later = [f"line {number}" for number in range(8)]
    for text in later:
        world.say(session, text)
    await until(40)
    assert world.spoken() == ([] if as_revision else ["before"]) + later
    assert sum(REFUSED in row for row in world.shown()) == 1
    assert destination(world)["state"] == "ok"


@pytest.mark.parametrize("kind", KINDS)
@simulated
async def test_a_refused_revision_is_found_in_an_edit_that_got_no_reply(kind, monkeypatch):
    world, session, _ = await begun(kind=kind)
    await until(50)
    innocent, guilty = world.say(session, "innocent"), world.say(session, "guilty")
    await until(60)
    edit = BlindAdapter.edit

    async def unanswered(*_):
        monkeypatch.setattr(BlindAdapter, "edit", edit)
        raise OutcomeUnknown("no reply")

    monkeypatch.setattr(BlindAdapter, "edit", unanswered)
    session.say("佐藤", "innocent, refined", "refined", innocent)
    session.say("佐藤", FORBIDDEN, "refined", guilty)
    await until(120)
    assert BlindAdapter.edit is edit
    assert world.spoken() == ["before", "innocent, refined"]


@simulated
async def test_a_channel_that_refuses_everything_is_parked_and_keeps_its_backlog():
    world, session, _ = await begun()
    refuses, world.platform.refuses = world.platform.refuses, lambda _: True
    for text in ("one", "two", "three"):
        world.say(session, text)
    await until(60)
    assert destination(world)["state"] == "parked"
    world.platform.refuses = refuses
    await until(1000)
    assert world.shown()[2:] == ["佐藤: before", "佐藤: one", "佐藤: two", "佐藤: three"]


@pytest.mark.parametrize("error", LASTING_FILE_ERRORS + PASSING_FILE_ERRORS, ids=repr)
@simulated
async def test_a_file_that_fails_holds_up_no_speech(error):
    world, session, _ = await begun()
    world.platform.file_error = error
    session.end()
    await until(20)
    second = await world.meeting("second")
    for number in range(20):
        await until(25 + 4 * number)
        world.say(second, f"line {number}")
        await until(28 + 4 * number)
        assert world.spoken()[-1] == f"line {number}"
    assert destination(world)["state"] == "ok"
    assert [each["extra"] for each in destination(world)["extras_off"]] == ["files"]
    world.platform.file_error = None
    await until(300)
    lasting = error in LASTING_FILE_ERRORS
    assert any("could not be attached" in row for row in world.shown()) == lasting
    assert sum(bool(each.file) for each in world.platform.messages.values()) == (not lasting)


@simulated
async def test_a_meeting_whose_thread_is_locked_moves_under_a_new_header():
    world, session, _ = await begun()
    world.platform.locked_threads.add(next(iter(world.platform.messages)))
    await until(50)
    world.say(session, "after")
    world.say(await world.meeting("second"), "elsewhere")
    await until(60)
    assert sorted(world.spoken()) == ["after", "before", "elsewhere"]
    assert world.shown().count("first") == 2 and destination(world)["state"] == "ok"


@simulated
async def test_a_line_that_may_not_be_deleted_is_edited_away():
    world, session, first = await begun(kind="matrix")
    world.platform.may_delete = False
    session.say("佐藤", "", "refined", first)
    await until(50)
    world.say(session, "after")
    await until(60)
    assert world.shown()[2:] == ["this line was withdrawn", "佐藤: after"]


@pytest.mark.parametrize("error", [NeedsOperator("no scope", "add it"), OutcomeUnknown("500")])
@simulated
async def test_posting_goes_on_when_the_history_cannot_be_searched(error):
    world, session, _ = await begun()
    world.platform.history_error, world.platform.faults.lost_request = error, 1
    await until(50)
    world.say(session, "unanswered")
    await until(51)
    world.platform.faults.lost_request = 0
    world.say(session, "after")
    await until(80)
    assert world.spoken() == ["before", "unanswered", "after"]
    assert [each["extra"] for each in destination(world)["extras_off"]] == ["search"]


@pytest.mark.parametrize("call", ["find", "upload"])
@simulated
async def test_one_refusal_at_the_end_of_an_outage_gives_up_no_search_or_file(call, monkeypatch):
    real, refusals = getattr(FindingAdapter, call), [NeedsOperator("revoked", "mend it")]

    async def refused_once(*arguments):
        if refusals:
            raise refusals.pop()
        return await real(*arguments)

    monkeypatch.setattr(FindingAdapter, call, refused_once)
    world, session, _ = await begun()
    await until(50)
    world.platform.faults.lost_reply = 1
    world.say(session, "unanswered")
    await until(51)
    world.platform.faults.lost_reply = 0
    session.end()
    await until(100)
    assert not refusals and world.spoken() == ["before", "unanswered"]
    assert "unanswered" in world.attachment()


@simulated
async def test_a_subclass_of_not_sent_is_known_not_to_have_been_sent(monkeypatch):
    class Unplugged(NotSent):
        pass

    world, session, _ = await begun(kind="discord")
    world.platform.outage = Unplugged("down")
    await until(50)
    world.say(session, "after")
    await until(55)
    world.platform.outage = None
    await until(80)
    assert world.spoken() == ["before", "after"]
    assert destination(world)["possible_duplicates"] == 0
    counts = world.relay.workers["out"].health.counts
    assert counts["not_sent"] and not counts["unknown"]


@pytest.mark.parametrize("receipt", [Receipt(7), Receipt("\0"), Receipt("a", object()), None])
@simulated
async def test_a_ref_that_is_no_text_parks_only_its_destination(receipt, monkeypatch):
    async def post(*_):
        return receipt

    monkeypatch.setattr(BlindAdapter, "post", post)
    world, session, _ = await begun(kind="discord")
    world.say(session, "still stored")
    await until(20)
    assert destination(world)["state"] == "parked"
    assert "adapter's author" in destination(world)["fix"]
    assert "still stored" in world.dump()


@simulated
async def test_a_store_job_that_raises_fails_only_its_caller():
    world, session, _ = await begun()
    world.say(session, "in the same batch")
    with pytest.raises(ZeroDivisionError):
        await world.relay.store.run(lambda db: 1 / 0)
    with pytest.raises(OperationalError):
        await world.relay.store.run(lambda db: db.exec_driver_sql("SELECT nothing FROM lines"))
    world.say(session, "after")
    await until(20)
    assert world.spoken() == ["before", "in the same batch", "after"]


@simulated
async def test_a_meeting_that_begins_while_the_disk_is_full_is_heard_and_shown_later():
    world = World(recent_size=1, stores_transcripts=False)
    await world.start()
    await until(5)
    world.store_failure = OperationalError("", {}, OSError("database or disk is full"))
    await until(10)
    session = await world.meeting()
    said = [f"line {number}" for number in range(50)]
    for number, text in enumerate(said):
        await until(12 + number)
        line = world.say(session, "rough")
        session.say("佐藤", text, "refined", line)
    await until(70)
    session.end()
    await until(80)
    assert world.shown() == []
    world.store_failure = None
    await until(140)
    assert world.spoken() == said


@pytest.mark.parametrize("keys", [{"match": {"title": "other"}}, {"hours": "03:00-04:00"}])
@simulated
async def test_a_meeting_that_is_no_longer_wanted_is_closed(keys):
    world, _, _ = await begun()
    await world.stop()
    await world.start(destinations={"out": keys})
    await until(60)
    assert "interrupted" in world.shown()[1] and "live" not in world.shown()[1]


@simulated
async def test_a_file_that_hangs_is_not_tried_again_during_speech(monkeypatch):
    async def hanging(*_):
        await asyncio.sleep(30)
        raise NotSent("it timed out")

    world, session, _ = await begun()
    with monkeypatch.context() as patch:
        patch.setattr(BlindAdapter, "upload", hanging)
        session.end()
        await until(15)
        second = await world.meeting("second")
        for number in range(20):
            await until(45 + 10 * number)
            world.say(second, f"line {number}")
            await until(48 + 10 * number)
            assert world.spoken()[-1] == f"line {number}"
    second.end()
    await until(300)
    assert sum(bool(each.file) for each in world.platform.messages.values()) == 2


@simulated
async def test_a_readers_resume_counts_from_when_it_was_typed_while_the_store_fails():
    world, session, _ = await begun()
    world.pause()
    await until(15)
    world.store_failure = OperationalError("", {}, OSError("database or disk is full"))
    await until(18)
    reply = asyncio.create_task(world.relay._commands.answer(None, "slack", "resume"))
    await until(20)
    world.say(session, "after")
    await until(30)
    world.store_failure = None
    await until(60)
    assert await reply == "Still working; check /minutes status."
    assert world.spoken() == ["before", "after"] and "10:00:18 Resumed." in world.shown()


@simulated
async def test_a_destination_that_is_left_out_for_a_while_keeps_its_backlog():
    world, session, _ = await begun()
    world.platform.outage = NeedsOperator("revoked", "mend it")
    world.say(session, "backlog")
    session.end()
    await until(40)
    await world.stop()
    world.move("other")
    await world.start(destinations={"other": {}})
    await until(80)
    await world.stop()
    world.platform.outage = None
    await world.start(destinations={"out": {}})
    await until(120)
    assert world.spoken() == ["before", "backlog"] and "ended" in world.shown()[1]


@simulated
async def test_a_renamed_destination_that_is_down_at_first_still_gets_a_missed_meeting():
    world = World()
    await world.start()
    await until(10)
    await world.stop()
    world.say(missed := world.service.start_session(), "missed")
    missed.end()
    await until(600)
    world.platform.outage = NotSent("down")
    await world.start(destinations={"new": {}})
    await until(700)
    world.platform.outage = None
    await until(800)
    assert world.spoken() == ["missed"]
