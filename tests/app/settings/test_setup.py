"""Setting a destination up step by step, without the page."""

import asyncio
import threading
from dataclasses import replace

import pytest
import tomli_w

from mojiokoshi_relay.adapter import Text
from mojiokoshi_relay.app import pause
from mojiokoshi_relay.app.reload.current import CurrentConfig
from mojiokoshi_relay.app.setup import interview, progress
from mojiokoshi_relay.app.setup.dialogue import is_link
from mojiokoshi_relay.app.setup.draft import new_draft, platforms
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.util.errors import UsageError
from tests.harness import document, eventually, says, shows, unpaced


def interviews():
    return [each for each in threading.enumerate() if each.name == "interview"]


class Wizard:
    def __init__(self, file):
        self.progress, self.draft = progress.Progress(), None
        self.current = CurrentConfig(file.path, replace(load(file.path), destinations={}))

    async def begin(self, platform):
        self.draft = await new_draft(self.current, "en", {"platform": platform})
        await self.progress.begin(self.draft)

    @property
    def step(self):
        return self.draft.dialogue.steps[-1]

    async def answer(self, *answers):
        for answer in answers:
            options = self.step.question.options
            async with self.progress.step(self.progress.stamp) as draft:
                await draft.answer({"answer": str(options.index(answer)) if options else answer})


@pytest.fixture
async def wizard(file, strangers, slack, monkeypatch):
    monkeypatch.setenv("SLACK_API_URL", slack.api_url)
    yield (made := Wizard(file))
    made.progress.drop()
    await eventually(interviews, [])


async def test_going_back_passes_over_wrong_answers_and_keeps_the_choice(wizard, slack):
    room = slack.room(name="b")
    slack.room(name="a", workspace=room.workspace)
    await wizard.begin("slack")
    steps = wizard.step.said
    await wizard.answer("xoxb-wrong")
    assert wizard.step.said == steps and "does not work" in wizard.step.trouble[0]
    await wizard.answer(room.token, "Another channel", "I have sent it", "#b", "")
    assert [each.verdict for each in wizard.draft.findings] == ["ok"]
    assert wizard.draft.table["channel"] == room.id

    assert await wizard.draft.back() and "xapp-" in wizard.step.question.text
    assert wizard.draft.findings is None
    assert await wizard.draft.back() and wizard.draft.dialogue.suggested == "#b"
    assert await wizard.draft.back() and wizard.draft.dialogue.suggested == ""
    assert not await wizard.draft.back()
    await eventually(lambda: len(interviews()), 1)


async def test_after_a_failure_the_last_question_can_be_tried_again(wizard, slack_room):
    await wizard.begin("slack")
    await wizard.answer(*["xoxb-wrong"] * 3)
    assert "Slack refused" in wizard.draft.failure
    with pytest.raises(UsageError, match="another step"):
        await wizard.draft.save({})
    assert await wizard.draft.back()
    await wizard.answer(slack_room.token)
    assert wizard.step.question.kind == "choice"


async def test_an_answer_to_an_earlier_screen_or_a_bad_one_is_not_taken(wizard, slack_room):
    await wizard.begin("slack")
    first = wizard.progress.stamp
    for typed, cause in ((" ", "blank"), ("x" * 9000, "over 8,000")):
        with pytest.raises(UsageError, match=cause):
            await wizard.answer(typed)
    assert wizard.progress.stamp == first
    await wizard.answer(slack_room.token)
    with pytest.raises(UsageError, match="choices"):
        await wizard.draft.answer({"answer": "-1"})
    with pytest.raises(UsageError, match="moved on"):
        await wizard.progress.step(first).__aenter__()


@pytest.mark.parametrize(
    ("answers", "says"),
    [
        (["token file", "/etc/hostname"], "cannot name a file"),
        (["log", "/etc/hostname"], "cannot name a file"),
        (["crash", "hush"], "failed while asking"),
        (["endless", *[""] * (interview.MOST_QUESTIONS - 1)], "200 questions"),
    ],
)
async def test_a_strangers_interview_is_held_to_the_rules(wizard, answers, says):
    await wizard.begin("trusting")
    await wizard.answer(*answers)
    assert says in wizard.draft.failure and "hush" not in wizard.draft.failure
    await eventually(interviews, [])


async def test_a_token_that_an_interview_gives_as_text_is_still_a_secret(wizard):
    await wizard.begin("trusting")
    await wizard.answer("plain")
    assert wizard.draft.table["token"].reveal() == "plain"


async def test_an_interview_that_hangs_or_is_left_is_ended(wizard, monkeypatch):
    await wizard.begin("trusting")
    with monkeypatch.context() as patch:
        patch.setattr(interview, "WORK_SECONDS", 0.05)
        await wizard.answer("stuck")
    assert "has not answered" in wizard.draft.failure
    await eventually(interviews, [])

    monkeypatch.setattr(progress, "IDLE_SECONDS", 0.05)
    await wizard.begin("trusting")
    await eventually(interviews, [])
    assert await wizard.progress.settled() is None


async def test_only_so_many_interviews_run_at_once(wizard):
    drafts = [await new_draft(wizard.current, "en", {"platform": "trusting"}) for _ in range(9)]
    results = await asyncio.gather(*(each.start() for each in drafts), return_exceptions=True)
    for each in drafts:
        each.close()
    assert results[:-1] == [None] * interview.MOST_THREADS and "not ended" in str(results[-1])


async def test_an_adapter_without_an_interview_has_a_form_unless_it_needs_a_path(wizard):
    assert (await platforms())["folder"] is None
    with pytest.raises(UsageError, match="cannot be set up on this page"):
        await wizard.begin("folder")
    await wizard.begin("pager")
    with pytest.raises(UsageError, match="“Token” is blank"):
        await wizard.draft.answer({"set.server": "a"})
    await wizard.draft.answer({"set.server": "a", "set.token": "t"})
    assert [each.detail for each in wizard.draft.findings] == ["a plain channel"]
    assert await wizard.draft.back() and wizard.draft.table["server"] == "a"


async def test_nothing_is_asked_if_the_config_is_read_only(wizard, file):
    file.path.chmod(0o444)
    with pytest.raises(UsageError, match="read-only"):
        await wizard.begin("slack")


def test_only_an_address_in_an_adapters_own_source_is_a_link():
    address = "https://api.slack.com/apps"
    assert is_link(Text(address))
    others = address, Text("{name}", name=address), Text(f"see {address}"), Text("javascript:a")
    assert not any(map(is_link, others))


async def test_connecting_again_names_the_settings_that_would_go(wizard, file, slack_room):
    file.write(tomli_w.dumps({"destinations": {"out": slack_room.settings(commands=True)}}))
    current = CurrentConfig(file.path, load(file.path))
    wizard.draft = await new_draft(current, "en", {"replaces": "out"})
    await wizard.progress.begin(wizard.draft)
    await wizard.answer(slack_room.token, f"#{slack_room.name}", "")
    assert [each.key for each in wizard.draft.dropped] == ["app_token"]


async def test_a_new_destination_gets_nothing_that_was_said_off_the_record(
    wizard, relay, service, slack, discord
):
    settings = document(service, unpaced(old := slack.room()))
    wizard.current.file.write_text(tomli_w.dumps(settings), encoding="utf-8")
    await relay.start(settings)
    (current := CurrentConfig(wizard.current.file, relay.config)).relay = relay.relay
    session = await relay.meeting(service)
    session.say("佐藤", "前")
    await shows(old, "佐藤: 前")
    pause.switch(relay.config, None, True)
    session.say("佐藤", "オフレコ")
    await eventually(lambda: relay.status()["sessions"][0]["received"], 2)
    wizard.draft = await new_draft(current, "en", {"platform": "discord"})
    await wizard.progress.begin(wizard.draft)
    await wizard.answer((new := discord.room()).settings()["webhook_url"], "")
    await wizard.draft.save({"name": "new"})
    assert relay.query(pause.in_force).sources.keys() == {"team"}
    pause.switch(current.config, None, False)
    await session.subscribed()
    await says(new, "Resumed")
    session.say("佐藤", "後")
    await shows(new, "佐藤: 前", "佐藤: 後")
