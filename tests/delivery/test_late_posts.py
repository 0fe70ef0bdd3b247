"""A post gets no answer, is not found and is made again, and then the first appears."""

import asyncio

import pytest

from mojiokoshi_relay.actions.changes import erase_lines
from mojiokoshi_relay.adapter import NeedsOperator, NotSent
from mojiokoshi_relay.delivery.late_wait import LATE_SECONDS
from mojiokoshi_relay.store import transcripts
from tests.simulation.meetings import SECRET, begun, ended, everything, said
from tests.simulation.world import simulated

LANDS_AFTER = 60


def next_post_is_late(world, is_file=False):
    platform, post_late = world.platform, world.platform.post_late
    platform.faults.late_post, platform.faults.late_seconds = 1, (LANDS_AFTER, LANDS_AFTER)

    def once(post, file):
        assert (file is not None) == is_file
        platform.faults.late_post = 0
        post_late(post, file)

    platform.post_late = once


def counted(world):
    return world.status()["destinations"][0]["possible_duplicates"]


async def doubled():
    world, session = await begun()
    await said(world, session, "始めます")
    next_post_is_late(world)
    (line,) = await said(world, session, SECRET)
    await asyncio.sleep(LANDS_AFTER)
    assert world.spoken() == ["始めます", SECRET, SECRET]
    return world, session, line


@pytest.mark.parametrize("trouble", ["none", "crash", "ended", "clock"])
@simulated
async def test_the_copy_is_deleted(trouble):
    world, session, _ = await doubled()
    if trouble == "crash":
        await world.crash()
        await world.start()
    elif trouble == "ended":
        await ended(session)
    elif trouble == "clock":
        world.skew -= 3600
    await asyncio.sleep(LATE_SECONDS - LANDS_AFTER + 10)
    assert world.spoken() == ["始めます", SECRET] and not counted(world)
    await ended(session)
    assert SECRET in world.attachment() and not world.query(transcripts.unfinished_sessions)
    await world.stop()


@simulated
async def test_it_is_deleted_though_another_meeting_never_runs_out_of_work():
    world, _, _ = await doubled()
    other, create = await world.meeting(), world.platform.create

    def failing(post, *rest):
        if "届かない" in repr(post):
            raise NotSent("this thread is down")
        return create(post, *rest)

    world.platform.create = failing
    await said(world, other, "届かない")
    await asyncio.sleep(LATE_SECONDS)
    assert world.spoken() == ["始めます", SECRET]
    await world.stop()


@simulated
async def test_it_is_deleted_though_the_relay_never_runs_for_long():
    world, _, _ = await doubled()
    for _ in range(LATE_SECONDS // 10):
        await world.crash()
        await world.start()
        await asyncio.sleep(10)
    assert world.spoken() == ["始めます", SECRET]
    await world.stop()


@simulated
async def test_a_clock_that_was_set_while_no_relay_ran_does_not_cut_the_wait_short():
    world, session = await begun()
    next_post_is_late(world)
    await said(world, session, SECRET)
    await asyncio.sleep(5)
    await world.crash()
    world.skew += 3600
    await world.start()
    await asyncio.sleep(LATE_SECONDS + 5)
    assert world.spoken() == [SECRET]
    await world.stop()


@simulated
async def test_nor_does_one_that_was_behind_while_the_service_could_not_correct_it():
    world, session = await begun()
    await said(world, session, "始めます")
    world.platform.outage = NotSent("down")
    await said(world, session, SECRET)
    await world.crash()
    world.skew, world.service.reachable, world.platform.outage = -3600, False, None
    next_post_is_late(world)
    await world.start()
    await asyncio.sleep(10)
    await world.crash()
    world.service.reachable = True
    await world.start()
    await asyncio.sleep(LATE_SECONDS + 5)
    assert world.spoken() == ["始めます", SECRET]
    await world.stop()


@simulated
async def test_an_erasure_is_done_only_once_the_copy_is_gone():
    world, _, line = await doubled()
    asked = world.change(erase_lines, None, [line])
    await asyncio.sleep(20)
    assert SECRET in world.spoken() and world.outcomes(asked) == ["waiting"]
    await asyncio.sleep(LATE_SECONDS - LANDS_AFTER)
    assert SECRET not in everything(world) and world.outcomes(asked) == ["done"]
    await world.stop()


@simulated
async def test_a_late_copy_of_the_attachment_is_deleted():
    world, session = await begun()
    await said(world, session, "始めます")
    next_post_is_late(world, is_file=True)
    await ended(session)
    await asyncio.sleep(LANDS_AFTER)
    assert sum(bool(each.file) for each in world.platform.messages.values()) == 2
    await asyncio.sleep(LATE_SECONDS)
    assert sum(bool(each.file) for each in world.platform.messages.values()) == 1
    await world.stop()


@pytest.mark.parametrize("barred", ["deleting", "searching"])
@simulated
async def test_a_copy_that_may_stand_is_counted_and_an_erasure_says_so(barred):
    world, _, line = await doubled()
    if barred == "deleting":
        world.platform.may_delete = False
    else:
        world.platform.history_error = NeedsOperator("no scope", "add it")
    asked = world.change(erase_lines, None, [line])
    await asyncio.sleep(LATE_SECONDS)
    assert counted(world) == 1 and "doubled" in world.outcomes(asked)
    await world.stop()


@simulated
async def test_a_refused_delete_of_a_copy_is_tried_again_for_an_erasure_but_not_for_a_start():
    world, session, line = await doubled()
    world.platform.may_delete = False
    await asyncio.sleep(LATE_SECONDS)
    await world.crash()
    world.platform.may_delete = True
    await world.start()
    await ended(session)
    assert world.spoken() == ["始めます", SECRET, SECRET] and counted(world) == 1
    world.change(erase_lines, None, [line])
    await asyncio.sleep(30)
    assert SECRET not in everything(world) and counted(world) == 1
    await world.stop()
