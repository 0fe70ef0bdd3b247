"""`sessions`."""

import json

from tests.harness import document

CONSOLE = {"adapter": "console"}


async def test_each_session_shows_its_fields_and_where_it_would_go(command, service):
    live = service.start_session("定例", started_at=1e9, channel={"name": "会議室"})
    service.start_session("雑談\x1b[2J").end()
    command.write(document(service, CONSOLE | {"match": {"channel.name": "会議*"}}))

    first, second = (await command.run("sessions")).out.split("\n\n")
    assert first.startswith(f"{live.id} (team, live)")
    assert 'channel.name = "会議室"' in first and "goes to: out" in first
    assert "goes to: nowhere\n  not to out: it has no channel.name to match" in second
    assert "\x1b" not in second

    first, second = json.loads((await command.run("sessions", "--json")).out)
    assert (first["session_id"], first["live"], first["destinations"]) == (live.id, True, ["out"])
    assert (second["live"], list(second["skipped_by"])) == (False, ["out"])
    assert service.calls("subscribe") == []


async def test_only_the_latest_ended_ones_are_listed(command, service):
    for number in range(30):
        service.start_session(str(number), started_at=1e9 + number).end()
    command.write(document(service, CONSOLE))
    listed = json.loads((await command.run("sessions", "--json")).out)
    assert [entry["fields"]["title"] for entry in listed] == [str(n) for n in range(29, 9, -1)]


async def test_having_none_is_no_failure(command, service):
    command.write(document(service, CONSOLE))
    done = await command.run("sessions")
    assert (done.status, done.out) == (0, "The service lists no session yet.\n")


async def test_a_source_that_fails_does_not_hide_the_others(command, service):
    service.start_session("定例")
    settings = document(service, CONSOLE | {"source": "team"})
    settings["sources"]["other"] = {"api_key": "mjk_live_wrong", "base_url": service.base_url}
    command.write(settings)
    done = await command.run("sessions", "--json")
    assert done.status == 1 and len(json.loads(done.out)) == 1
    assert done.err.startswith("source other: the API key was refused")
