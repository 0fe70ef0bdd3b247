"""Home's one sentence, and what the meeting's view is given."""

import time

from mojiokoshi_relay.actions import links, pause
from mojiokoshi_relay.page import overview
from mojiokoshi_relay.page.line_stream import LineStream
from tests.harness import document, eventually, shows, unpaced


def sentence(relay):
    tone, words, _ = relay.query(overview.overview, relay.config, False).headline
    return f"{tone}: {words}"


async def test_the_sentence_says_what_matters_most(relay, service, slack):
    async def becomes(start):
        await eventually(lambda: sentence(relay)[: len(start)], start)

    await relay.start(document(service, unpaced(room := slack.room())))
    await becomes("good: Ready: a meeting is recorded")
    session = await relay.meeting(service)
    await becomes("good: All is well. Meetings being recorded: 1.")
    pause.switch(relay.side, relay.config, None, True)
    await becomes("warn: Posting to out is paused")
    pause.switch(relay.side, relay.config, None, False)
    service.refuse_sockets()
    service.drop_sockets()
    await becomes("warn: A meeting is not being recorded now (connection lost")
    service.refuse_sockets(False)
    await session.subscribed()
    room.revoke_token()
    session.say("佐藤", "届かない")
    await becomes("bad: Destination out is parked")
    await relay.stop()
    await becomes("bad: The relay is not running")


async def test_a_meeting_that_is_only_recorded_counts(relay, service, slack):
    await relay.start({"language": "en", "destinations": {"out": unpaced(slack.room())}})
    await links.relay(
        relay.side, relay.config, service.start_session(None).overlay_url(), "", None, []
    )
    await eventually(lambda: sentence(relay), "good: All is well. Meetings being recorded: 1.")
    assert not relay.relay.workers["out"].feeds


async def test_a_link_that_dies_asks_for_a_new_one_until_the_meeting_is_stopped(
    relay, service, slack
):
    await relay.start({"language": "en", "destinations": {"out": unpaced(slack.room())}})
    session = service.start_session(None)
    stored = await links.relay(relay.side, relay.config, session.overlay_url(), "", None, None)
    service.expire_tokens()
    service.drop_sockets()
    await eventually(lambda: "paste a new link" in sentence(relay))
    await links.stop(relay.side, stored.key)
    await eventually(lambda: sentence(relay).startswith("good: Ready: when a meeting begins"))


async def test_a_watch_gives_all_lines_once_and_then_those_that_change(relay, service, slack):
    await relay.start(document(service, unpaced(room := slack.room())))
    session = await relay.meeting(service)
    first = session.say("佐藤", "一")
    await shows(room, "佐藤: 一")
    session.say("佐藤", "二", started_at=time.time() + 1)
    await shows(room, "佐藤: 一", "佐藤: 二")
    (stored,), _ = relay.query(overview.latest_meetings)
    watch = LineStream(stored.key)

    def look():
        seen = relay.query(watch.look, relay.config)
        return seen.is_whole, [(x.text, x.number in seen.withheld) for x in seen.lines]

    assert look() == (True, [("一", False), ("二", False)])
    assert look() == (False, [])
    session.say("佐藤", "壱", "refined", first)
    await eventually(look, (False, [("壱", False)]))
    await shows(room, "佐藤: 壱", "佐藤: 二")
    # The relay learns of a moderator's deletion when it next edits the message.
    await room.moderate((await room.shown())[1].id)
    session.say("佐藤", "壹", "refined", first)
    await eventually(lambda: ("壹", True) in look()[1])
