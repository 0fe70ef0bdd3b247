"""`export` of what a destination withheld, of changed speakers, and with mistaken arguments."""

import json

import pytest

from tests.harness import attachments, document, eventually, says, text, unpaced

BUDGET = "来期の予算は未定です"


@pytest.fixture
async def settings(command, relay, service, slack):
    """Of a stored meeting, one line of which was said while `out` was paused and `out2` was not."""
    paused, other = rooms = slack.room(), slack.room()
    command.write(settings := document(service, *map(unpaced, rooms)))
    await relay.start(settings)
    session = await relay.meeting(service, "週次定例")
    session.say("sato_k", "始めます")
    await says(paused, "始めます")
    await command.run("pause", "out")
    await says(paused, "Paused.")
    session.say("鈴木", BUDGET)
    await says(other, BUDGET)
    await command.run("resume", "out")
    await says(paused, "Resumed.")
    session.say("sato_k", "終わります")
    session.end()
    for room in rooms:
        await eventually(lambda: attachments(room))  # noqa: B023
    await relay.stop()
    assert BUDGET not in await text(paused)
    return settings


def spoken(outcome):
    assert outcome.status == 0
    return [row[9:] for row in outcome.out.splitlines()[3:]]


async def test_a_paused_line_is_marked_with_a_warning_and_absent_under_as(command, settings):
    done = await command.run("export")
    assert spoken(done) == ["sato_k: 始めます", f"鈴木: [withheld] {BUDGET}", "sato_k: 終わります"]
    assert "withheld from out (" in done.err and "--as out" in done.err and BUDGET not in done.err
    assert f"[withheld] {BUDGET}" in (await command.run("export", "--format", "csv")).out
    whole = json.loads((await command.run("export", "--format", "json")).out)
    assert [each["withheldFrom"] for each in whole["utterances"]] == [[], ["out"], []]
    assert whole["utterances"][1]["text"] == BUDGET

    for form in "text", "csv", "json":
        done = await command.run("export", "--as", "out", "--format", form)
        assert "終わります" in done.out and BUDGET not in done.out and done.err == ""
    done = await command.run("export", "--as", "out2")
    assert spoken(done)[1] == f"鈴木: {BUDGET}" and done.err == ""
    for wrong in ("--as", "otu"), ("--as", "out", "--links"):
        done = await command.run("export", *wrong)
        assert (done.status, done.out) == (2, "")


async def test_speakers_named_or_excluded_since_are_so_in_every_form(command, service, settings):
    (session,) = service.sessions.values()
    settings["sources"]["team"] |= {
        "speaker_names": {"sato_k": "佐藤"},
        "exclude_speakers": [session.speaker_id("鈴木")],
    }
    command.write(settings)
    for options in (), ("--as", "out2"):
        done = await command.run("export", *options)
        assert spoken(done) == ["佐藤: 始めます", "佐藤: 終わります"] and done.err == ""
    for form in "csv", "json":
        out = (await command.run("export", "--format", form)).out
        assert "佐藤" in out and "sato_k" not in out and BUDGET not in out


async def test_an_unknown_extension_and_a_title_are_explained(command, service, settings):
    done = await command.run("export", "--output", "議事録.pdf")
    assert done.status == 0 and "wrote plain text to 議事録.pdf" in done.err
    assert "the formats are text (.txt), csv, json, markdown (.md) and docx" in done.err
    assert (command.folder / "議事録.pdf").read_text("utf-8").startswith("週次定例\n")
    assert "wrote" not in (await command.run("export", "--output", "議事録.txt")).err

    (session_id,) = service.sessions
    done = await command.run("export", "週次定例")
    assert (done.status, done.out) == (1, "")
    assert "is a title" in done.err and session_id in done.err and "--links" not in done.err
