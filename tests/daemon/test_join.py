"""`join`, as the real command."""

import signal
from datetime import UTC, datetime, timedelta

from tests.harness import attachments, document, eventually, lines, shows, text, unpaced


def keyless(service, *rooms):
    settings = document(service, *map(unpaced, rooms))
    del settings["sources"]
    return settings


async def test_it_relays_one_session_from_its_beginning_and_exits(shell, service, slack_room):
    service.recent_size = 1
    shell.write(keyless(service, slack_room))
    session = service.start_session("Weekly")
    session.say("佐藤", "u1")
    session.say("佐藤", "u2")
    joined = await shell.start("join", f" <{session.overlay_url()}> ")
    await eventually(lambda: lines(slack_room))
    session.say("佐藤", "u3")
    session.end()
    assert (await joined.wait()).status == 0
    assert sorted(await lines(slack_room)) == ["佐藤: u1", "佐藤: u2", "佐藤: u3"]
    assert "lines: 3" in await text(slack_room) and len(await attachments(slack_room)) == 1
    assert service.calls("sessions") == service.calls("tokens") == []


async def test_an_expired_link_says_so_and_a_fresh_one_continues(shell, service, slack_room):
    shell.write(keyless(service, slack_room))
    session = service.start_session("Weekly")
    said = session.say("佐藤", "十時")
    url = session.overlay_url()
    joined = await shell.start("join", url)
    await shows(slack_room, "佐藤: 十時")
    service.expire_tokens()
    service.drop_sockets()
    for outcome in (await joined.wait(), await shell.run("join", url)):
        assert outcome.status == 1 and "run /link again" in outcome.err
        assert url.partition("token=")[2][:20] not in outcome.err

    session.say("佐藤", "十一時", "refined", said)
    joined = await shell.start("join", session.overlay_url())
    await shows(slack_room, "佐藤: 十一時")
    assert (await joined.stop(signal.SIGINT)).status == 0
    assert (await text(slack_room)).count("Started") == 1


async def test_without_a_url_it_asks_again_after_each_session(shell, service, slack):
    chosen, other = slack.room(), slack.room()
    shell.write(keyless(service, chosen, other))
    sessions = [service.start_session("Weekly") for _ in range(2)]
    typed = "\n".join(["not a link", *(session.overlay_url() for session in sessions), ""])
    joined = await shell.start("join", "--to", "out", typed=typed)
    for number, session in enumerate(sessions):
        await eventually(lambda: session.outboxes)  # noqa: B023
        session.say("佐藤", f"meeting {number}")
        session.end()
    outcome = await joined.wait()
    assert outcome.status == 0 and "this is not an overlay link" in outcome.err
    assert await lines(chosen) == ["佐藤: meeting 0", "佐藤: meeting 1"]
    assert await other.shown() == []


async def test_it_keeps_a_sources_exclusions_and_names_what_it_could_not_deliver(
    shell, service, slack
):
    sound, uninvited = slack.room(), slack.room(private=True, joined=False)
    settings = document(service, unpaced(sound, match={"title": "other"}), uninvited)
    settings["sources"] = {"team": {"exclude_speakers": ["ねこ"]}}
    shell.write(settings)
    session = service.start_session("Weekly")
    joined = await shell.start("join", session.overlay_url(), "--title", "other")
    await eventually(lambda: session.outboxes)
    session.say("ねこ", "secret")
    session.say("佐藤", "hello")
    session.end()
    outcome = await joined.wait()
    assert outcome.status == 1 and "not delivered to out2" in outcome.err
    assert await lines(sound) == ["佐藤: hello"]


async def test_it_follows_match_and_hours_and_asks_for_to_if_none_wants_it(shell, service, slack):
    morning, later = slack.room(), slack.room()
    hours = [f"{datetime.now(UTC) + timedelta(days=3):%a}"]
    settings = document(
        service, unpaced(morning, match={"title": "朝会"}), unpaced(later, hours=hours)
    )
    shell.write(settings)
    url = service.start_session("朝会").overlay_url()
    for outcome in (
        await shell.run("join", url, "--title", "人事面談"),
        await (await shell.start("join", typed=f"{url}\n")).wait(),
    ):
        assert outcome.status == 2 and "--to" in outcome.err and "outside the hours" in outcome.err

    for title, flags in [("朝会", ()), ("人事面談", ("--to", "out2"))]:
        (session := service.start_session(None)).say("佐藤", title)
        joined = await shell.start("join", session.overlay_url(), "--title", title, *flags)
        await shows(later if flags else morning, f"佐藤: {title}")
        session.end()
        assert (await joined.wait()).status == 0
    assert (await lines(morning), await lines(later)) == (["佐藤: 朝会"], ["佐藤: 人事面談"])


async def test_mistakes_in_its_arguments_are_usage_errors(shell, service, slack_room):
    shell.write(keyless(service, slack_room))
    url = service.start_session("Weekly").overlay_url()
    for arguments, phrase in [
        (("join", url, "--to", "otu"), 'did you mean "out"'),
        (("join", service.base_url), "/link"),
        (("run",), "moji-relay join"),
    ]:
        outcome = await shell.run(*arguments)
        assert outcome.status == 2 and phrase in outcome.err
