"""Every released store opens whole, and its unfinished meeting goes on where it stopped."""

import pytest

from mojiokoshi_relay.actions import changes
from mojiokoshi_relay.store import transcripts
from tests.simulation.platform import is_minutes
from tests.simulation.world import simulated, until
from tests.store.released import FORMATS, reopened

MARK = {"0001": "", "0002": "[Agenda] "}


@pytest.mark.parametrize("name", FORMATS)
@simulated
async def test_it_opens_whole_and_finishes_its_meeting(name, tmp_path):
    world = reopened(name, tmp_path)
    first, second = world.query(transcripts.find_sessions)
    assert (first.title, first.closed, second.title, second.closed) == ("朝会", True, "定例", False)
    assert second.held_seconds > second.connected_seconds > 0
    stored = [line.text[:7] for line in world.query(transcripts.all_lines, second.key) if line.text]
    assert stored == ["十時に開始", "禁句", "オフレコ", "長" * 7, "返事のない投稿", "未送信の発言"]
    before = list(world.platform.messages)

    world.service.start_session("朝会").end()
    live = world.service.start_session("定例")
    await until(75)
    await world.start({"exclude_speakers": ["ねこ"]})
    await until(80)
    live.say("佐藤", "十一時に開始", "refined", "utt_000001", second.started_at, revision=2)
    live.end()
    await until(200)
    await world.stop()
    world.engine.dispose()

    assert list(world.platform.messages)[: len(before)] == before
    said = (x for x in world.platform.messages.values() if not is_minutes(x))
    spoken = [line.text.replace("長", "") for each in said for line in each.content.lines]
    assert spoken == [
        f"{MARK[name]}おはようございます",
        "十一時に開始",
        "",
        "(continued) ",
        "返事のない投稿",
        "未送信の発言",
    ]
    whole = "\n".join(world.shown())
    for notice in (
        "Paused.",
        "Resumed.",
        "refused it",
        "to 10:01:00 could not be fetched",
        "lines: 4",
    ):
        assert whole.count(notice) == 1, notice
    assert whole.count("長") == 1500 and "live" not in whole


@pytest.mark.parametrize("name", FORMATS)
@simulated
async def test_its_finished_meeting_can_be_corrected_and_erased(name, tmp_path):
    world = reopened(name, tmp_path)
    world.service.start_session("朝会").end()
    world.service.start_session("定例")
    await until(75)
    await world.start({})
    world.change(changes.correct, "ses1", "utt_000001", "こんにちは")
    await until(120)
    assert world.spoken()[0] == f"{MARK[name]}こんにちは ✎" and "こんにちは ✎" in world.attachment()
    asked = world.change(changes.erase_meeting, "ses1")
    await until(160)
    assert world.outcomes(asked) == ["done"]
    for words in "おはよう", "こんにちは", "朝会":
        assert words not in world.dump() + repr(world.platform.messages)
    await world.stop()
    world.engine.dispose()
