"""An edit gets no answer, and the platform applies it after the edits that followed it."""

import asyncio

import pytest

from mojiokoshi_relay.actions.changes import correct, erase_lines, erase_speaker
from mojiokoshi_relay.delivery.late_wait import LATE_SECONDS
from mojiokoshi_relay.store import transcripts
from tests.simulation.meetings import SECRET, begun, changed, ended, everything, said
from tests.simulation.world import simulated

LANDS_AFTER = 100


async def next_edit_is_late(world):
    """Returns once that edit was sent."""
    platform = world.platform
    edit_late, sent = platform.edit_late, asyncio.Event()
    platform.faults.late_edit, platform.faults.late_seconds = 1, (LANDS_AFTER, LANDS_AFTER)

    def once(*request):
        platform.faults.late_edit = 0
        edit_late(*request)
        sent.set()

    platform.edit_late = once
    await sent.wait()


@pytest.mark.parametrize("kind", ["slack", "discord"])
@pytest.mark.parametrize("trouble", ["none", "crash", "crash at once", "clock set", "ended"])
@simulated
async def test_an_erasure_is_done_only_once_a_late_edit_has_been_undone(kind, trouble):
    world, session = await begun(kind)
    _, line = await said(world, session, "残る", "えー")
    if trouble == "ended":
        await ended(session)
    world.change(correct, None, line, SECRET)
    await next_edit_is_late(world)
    if trouble == "crash at once":
        await world.crash()
        await world.start()
    asked = world.change(erase_lines, None, [line])
    await asyncio.sleep(30)
    assert SECRET not in everything(world) and world.outcomes(asked) == ["waiting"]
    if trouble in ("crash", "clock set"):
        await world.crash()
        world.skew += 3600 * (trouble == "clock set")
        await world.start()
    await asyncio.sleep(LANDS_AFTER - 25)
    assert SECRET in repr(world.shown()) and world.outcomes(asked) == ["waiting"]
    await asyncio.sleep(LATE_SECONDS - LANDS_AFTER + 5)
    assert SECRET not in everything(world) and world.spoken() == ["残る"]
    assert world.outcomes(asked) == ["done"]
    await world.stop()


@simulated
async def test_one_that_was_repeated_is_not_forgotten_at_a_start_under_a_wrong_clock():
    world, session = await begun("discord")
    (line,) = await said(world, session, "十時")
    session.say("佐藤", "十一時", "refined", line)
    await next_edit_is_late(world)
    await asyncio.sleep(5)
    await world.crash()
    world.skew, world.service.reachable = 3600, False
    await world.start()
    await asyncio.sleep(5)
    world.service.reachable = True
    await changed(world, correct, line, "十二時")
    await asyncio.sleep(LATE_SECONDS)
    assert world.spoken() == ["十二時 ✎"]
    await world.stop()


@pytest.mark.parametrize("kind", ["slack", "discord", "matrix"])
@simulated
async def test_the_newest_revision_stands_and_the_header_does_not_say_live_again(kind):
    world, session = await begun(kind)
    (line,) = await said(world, session, "十時")
    session.say("佐藤", "十一時", "refined", line)
    await next_edit_is_late(world)
    await asyncio.sleep(5)
    session.say("佐藤", "十二時", "refined", line)
    await ended(session)
    assert "十二時" in world.attachment()
    await asyncio.sleep(LATE_SECONDS)
    assert world.spoken() == ["十二時"] and not world.query(transcripts.unfinished_sessions)
    assert not any("live" in each.note for _, each, _ in world.platform.ever_sent[1:])
    await world.stop()


@simulated
async def test_a_late_summary_does_not_bring_an_erased_name_back():
    world, session = await begun()
    await said(world, session, "残る")
    await said(world, session, SECRET, speaker="たぬき")
    session.end()
    await next_edit_is_late(world)
    assert await changed(world, erase_speaker, "たぬき", False) == ["waiting"]
    assert "たぬき" not in everything(world)
    await asyncio.sleep(LATE_SECONDS)
    assert "たぬき" not in everything(world) and not world.query(transcripts.unfinished_sessions)
    await world.stop()


@simulated
async def test_a_message_that_locks_after_the_late_edit_is_told():
    world, session = await begun()
    _, line = await said(world, session, "残る", "えー")
    world.platform.faults.edit_seconds = LANDS_AFTER + 15
    session.say("佐藤", SECRET, "refined", line)
    await next_edit_is_late(world)
    asked = world.change(erase_lines, None, [line])
    await asyncio.sleep(LATE_SECONDS + 30)
    assert SECRET in repr(world.shown()) and world.outcomes(asked) == ["locked"]
    await world.stop()


@simulated
async def test_a_late_edit_that_nothing_followed_costs_no_wait_and_no_request():
    world, session = await begun()
    (line,) = await said(world, session, "十時")
    session.say("佐藤", "十一時", "refined", line)
    await next_edit_is_late(world)
    await ended(session)
    assert not world.query(transcripts.unfinished_sessions)
    sent = len(world.platform.ever_sent)
    await asyncio.sleep(2 * LATE_SECONDS)
    assert world.spoken() == ["十一時"] and len(world.platform.ever_sent) == sent + 1
    await world.stop()


@simulated
async def test_the_wait_is_no_longer_for_an_edit_that_was_dated_by_a_clock_that_was_ahead():
    world, session = await begun()
    _, line = await said(world, session, "残る", "えー")
    await ended(session)
    await world.stop()
    world.skew, world.service.reachable = 3600, False
    await world.start()
    world.change(correct, None, line, SECRET)
    await next_edit_is_late(world)
    asked = world.change(erase_lines, None, [line])
    await asyncio.sleep(10)
    await world.stop()
    world.skew = 0
    for _ in range(3):
        await world.start()
        await asyncio.sleep(LATE_SECONDS / 2)
        await world.stop()
    await world.start()
    assert SECRET not in everything(world) and world.outcomes(asked) == ["done"]
    await world.stop()


@pytest.mark.parametrize("wrong_at", ["the edit", "the restart"])
@simulated
async def test_a_clock_that_the_service_has_not_confirmed_does_not_shorten_the_wait(wrong_at):
    world, session = await begun()
    _, line = await said(world, session, "残る", "えー")
    await ended(session)
    await world.stop()
    if wrong_at == "the edit":
        world.skew, world.service.reachable = -3600, False
    await world.start()
    world.change(correct, None, line, SECRET)
    await next_edit_is_late(world)
    asked = world.change(erase_lines, None, [line])
    await asyncio.sleep(35)
    await world.crash()
    world.skew, world.service.reachable = (0, True) if wrong_at == "the edit" else (3600, False)
    await world.start()
    await asyncio.sleep(2 * LATE_SECONDS)
    assert SECRET not in everything(world) and world.outcomes(asked) == ["done"]
    await world.stop()
