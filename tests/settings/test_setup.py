"""Setting a destination up step by step, without the page."""

import asyncio
from dataclasses import replace

import pytest
import tomli_w

from mojiokoshi_relay.actions import pause
from mojiokoshi_relay.adapter import Text
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.page.setup import interview, under_way
from mojiokoshi_relay.page.setup.dialogue import is_link
from mojiokoshi_relay.page.setup.draft import new_draft, platforms
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.errors import UsageError
from tests.harness import document, eventually, says, shows, unpaced


def interviews():
    return [each for each in asyncio.all_tasks() if each.get_name() == "interview"]


class Wizard:
    def __init__(self, file):
        self.progress, self.draft = under_way.SetupUnderWay(), None
        self.current = CurrentConfig(file.path, replace(load(file.path), destinations={}))
        self.side = SideConnection(self.current.config.store_location(), create=False)

    async def begin(self, platform):
        self.draft = await new_draft(self.current, self.side, "en", {"platform": platform})
        await self.progress.begin(self.draft)

    @property
    def step(self):
        return self.draft.dialogue.steps[-1]

    @property
    def suggested(self):
        return self.draft.dialogue.suggested(self.step.question)

    async def answer(self, *answers, at=None, **more):
        """The first goes to the step `at`, as after going back. A choice is a part of its text."""
        for answer in answers:
            at = self.draft.furthest if at is None else at
            if options := self.draft.dialogue.steps[at].question.options:
                (answer,) = (str(n) for n, each in enumerate(options) if answer in each)
            async with self.progress.step(self.progress.stamp) as draft:
                await draft.answer(at, {"answer": answer, **more})
            at = None


@pytest.fixture
async def wizard(file, strangers, slack, monkeypatch):
    monkeypatch.setenv("SLACK_API_URL", slack.api_url)
    yield (made := Wizard(file))
    made.progress.drop()
    made.side.close()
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
    assert wizard.draft.furthest == 3

    await wizard.answer("", at=0)
    assert wizard.draft.findings is None and wizard.suggested == "#b"
    await wizard.answer("#a", "")
    assert wizard.draft.table["bot_token"].reveal() == room.token
    assert wizard.draft.table["channel"] != room.id
    await eventually(interviews, [])


async def test_another_channel_does_not_stay_chosen(wizard, slack):
    room = slack.room(name="a")
    invited = slack.room(name="b", workspace=room.workspace, joined=False)
    await wizard.begin("slack")
    await wizard.answer(room.token, "Another channel", "I have sent it")
    assert wizard.suggested == "" and "no new channel" in wizard.step.trouble[0]
    await wizard.answer("Another channel")
    invited.invite_bot()
    await wizard.answer("I have sent it")
    assert (wizard.suggested, wizard.step.trouble) == ("#b", [])


async def test_a_network_cut_forgets_no_token(wizard, slack):
    room = slack.room(name="a")
    await wizard.begin("slack")
    room.down = True
    await wizard.answer(room.token, "Try again")
    assert "Your answers are kept" in wizard.step.question.text
    room.down = False
    await wizard.answer("Try again", "#a", *["xapp-wrong"] * 3, room.workspace.app_token)
    assert wizard.draft.furthest == 3

    room.down = True
    await wizard.answer("#a", at=1)
    room.down = False
    await wizard.answer("Try again", "#a", "")
    assert wizard.draft.table["bot_token"].reveal() == room.token
    assert wizard.draft.table["app_token"].reveal() == room.workspace.app_token
    await wizard.answer("", at=2, without="on")
    assert "app_token" not in wizard.draft.table


async def test_after_a_failure_the_answers_are_given_again(wizard, slack_room):
    await wizard.begin("slack")
    slack_room.drop_scope("channels:read")
    await wizard.answer(slack_room.token)
    assert "lacks the scope" in wizard.draft.failure
    with pytest.raises(UsageError, match="another step"):
        await wizard.draft.save({}, "en")
    slack_room.grant_scope("channels:read")
    await wizard.draft.try_again()
    assert wizard.step.question.kind == "choice" and not wizard.draft.failure


async def devices(bot):
    return len((await bot.call("GET", "/_matrix/client/v3/devices"))["devices"])


async def test_matrix_logs_in_once_and_lists_a_room_that_is_invited_to_later(wizard, synapse):
    bot = await synapse.user()
    before = await devices(bot)
    await wizard.begin("matrix")
    assert "homeserver is the server" in wizard.step.said[0]
    await wizard.answer(bot.url, "password", bot.id, bot.password, "load the list again")
    assert "devices that they have verified" in wizard.step.said[-1]
    assert "No new invitation" in wizard.step.trouble[0] and wizard.suggested == ""
    room = await synapse.room(bot=bot, joined=False, proxied=False)
    await wizard.answer("load the list again")
    assert wizard.suggested == f"議事録 ({room.alias})"
    await wizard.answer(room.alias)
    token = wizard.draft.table["access_token"]
    await wizard.answer(room.alias, at=4)
    await wizard.answer(bot.url, "password", bot.id, "", room.alias, at=0)
    assert wizard.draft.table["access_token"] == token and await devices(bot) == before + 1

    # The password is not sent to another address unless it is typed again.
    await wizard.answer(f"{bot.url}/", "password", bot.id, at=0)
    with pytest.raises(UsageError, match="blank"):
        await wizard.answer("")
    wizard.progress.drop()
    await eventually(lambda: devices(bot), before)


async def test_only_the_login_that_is_saved_stays(wizard, synapse):
    first, room = await synapse.user(), await synapse.room(proxied=False)
    before, bot = await devices(first), room.bot
    await wizard.begin("matrix")
    await wizard.answer(bot.url, "password", first.id, first.password)
    await wizard.answer(bot.id, bot.password, room.alias, at=2)
    with pytest.raises(UsageError, match="it is saved, but"):
        await wizard.draft.save({}, "en")
    wizard.progress.drop()
    await eventually(lambda: devices(first), before)
    saved = load(wizard.current.file).destinations["matrix"].settings.access_token.reveal()
    assert await devices(replace(bot, token=saved)) == before + 1


async def test_an_answer_to_an_earlier_screen_or_a_bad_one_is_not_taken(wizard, slack_room):
    await wizard.begin("slack")
    first = wizard.progress.stamp
    for typed, cause in ((" ", "blank"), ("x" * 9000, "over 8,000")):
        with pytest.raises(UsageError, match=cause):
            await wizard.answer(typed)
    assert wizard.progress.stamp == first
    await wizard.answer(slack_room.token)
    with pytest.raises(UsageError, match="choices"):
        await wizard.draft.answer(1, {"answer": "-1"})
    with pytest.raises(UsageError, match="moved on"):
        await wizard.progress.step(first).__aenter__()


@pytest.mark.parametrize(
    ("answers", "says"),
    [
        (["token file", "/etc/hostname"], "cannot name a file"),
        (["log", "/etc/hostname"], "cannot name a file"),
        (["crash", "hush"], "failed while asking"),
        pytest.param(
            ["no await"], "200 questions", marks=pytest.mark.filterwarnings("ignore:coroutine")
        ),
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

    monkeypatch.setattr(under_way, "IDLE_SECONDS", 0.05)
    await wizard.begin("trusting")
    await eventually(interviews, [])
    assert await wizard.progress.settled() is None


async def test_an_adapter_without_an_interview_has_a_form_unless_it_needs_a_path(wizard):
    assert (await platforms())["folder"] is None
    with pytest.raises(UsageError, match="cannot be set up on this page"):
        await wizard.begin("folder")
    await wizard.begin("pager")
    with pytest.raises(UsageError, match="“Token” is blank"):
        await wizard.draft.answer(0, {"set.server": "a"})
    await wizard.draft.answer(0, {"set.server": "a", "set.token": "t"})
    assert [each.detail for each in wizard.draft.findings] == ["a plain channel"]
    assert wizard.draft.furthest == 1 and wizard.draft.table["server"] == "a"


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
    wizard.draft = await new_draft(current, wizard.side, "en", {"replaces": "out"})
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
    pause.switch(relay.side, relay.config, None, True)
    session.say("佐藤", "オフレコ")
    await eventually(lambda: relay.status()["sessions"][0]["received"], 2)
    wizard.draft = await new_draft(current, wizard.side, "en", {"platform": "discord"})
    await wizard.progress.begin(wizard.draft)
    await wizard.answer((new := discord.room()).settings()["webhook_url"], "")
    await wizard.draft.save({"name": "new"}, "en")
    assert relay.query(pause.in_force).sources.keys() == {"team"}
    pause.switch(relay.side, current.config, None, False)
    await session.subscribed()
    await says(new, "Resumed")
    session.say("佐藤", "後")
    await shows(new, "佐藤: 前", "佐藤: 後")


async def test_the_check_names_the_destinations_that_post_there_already(
    wizard, relay, service, slack, discord, synapse
):
    hook, channel, room = discord.room(), slack.room(name="a"), await synapse.room(proxied=False)
    await room.admit(second := await synapse.user())
    settings = document(service, hook, channel, room)
    wizard.current.file.write_text(tomli_w.dumps(settings), encoding="utf-8")
    wizard.current.config = load(wizard.current.file)

    async def twins(platform, *answers):
        await wizard.begin(platform)
        await wizard.answer(*answers)
        return wizard.draft.twins

    # No relay has opened it yet.
    assert await twins("discord", hook.url, "") == ["out"]
    await relay.start(settings)
    await eventually(lambda: [x["state"] for x in relay.status()["destinations"]], ["ok"] * 3)
    assert await twins("discord", discord.room(channel=hook.channel).url, "") == ["out"]
    assert await twins("discord", hook.url, hook.new_thread()) == []
    assert await twins("discord", discord.room().url, "") == []
    assert await twins("slack", channel.token, "#a", channel.workspace.app_token) == ["out2"]
    assert await twins("matrix", second.url, "Paste", second.token, room.alias) == ["out3"]

    wizard.draft = await new_draft(wizard.current, wizard.side, "en", {"replaces": "out"})
    await wizard.progress.begin(wizard.draft)
    await wizard.answer(hook.url, "")
    assert wizard.draft.twins == []
