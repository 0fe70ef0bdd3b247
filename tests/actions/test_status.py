"""`status`, asked from another process."""

import json
import re
import time

from rich.cells import cell_len

from mojiokoshi_relay.actions import status
from mojiokoshi_relay.store import lease
from tests.harness import document, eventually, shows, unpaced

TITLE = "[bold]営業部の定例ミーティング（第3四半期の振り返りと、来期の計画について）\x1b[2J"


async def test_it_says_what_arrived_what_was_delivered_and_why_not(
    relay, shell, service, slack_room, discord_room
):
    match = {"title": ["*定例*"]}
    tables = unpaced(slack_room, match=match), unpaced(discord_room, match=match)
    # Far from midnight, when the day's usage starts again.
    noon = f"Etc/GMT{time.gmtime().tm_hour - 12:+}"
    settings = document(service, *tables, source={"max_concurrent_sessions": 1}, timezone=noon)
    shell.write(settings)
    discord_room.fail_next(403, {"code": 50013, "message": "Missing Permissions"}, times=1000)
    relay.skew = -120
    await relay.start(settings)
    session = await relay.meeting(service, TITLE, started_at=time.time() - 300)
    waiting, skipped = service.start_session("次の定例"), service.start_session("雑談")
    for words in ("一", "二", "三"):
        session.say("佐藤", words)
    relay.poll()
    await eventually(lambda: len(relay.status()["sessions"]), 3)
    await eventually(lambda: relay.status()["destinations"][0]["delivered"], 3)
    await eventually(lambda: relay.status()["destinations"][1]["state"], "parked")
    await eventually(lambda: relay.status()["sources"][0]["connected_seconds_today"])

    as_json = await shell.start("status", "--json")
    narrow = await shell.run("status", env={"COLUMNS": "80"})
    found = json.loads((await as_json.wait()).out)
    assert found["running"] and not found["store_stalled"]
    (source,) = found["sources"]
    assert source["state"] == "ok"
    assert source["held_seconds_today"] >= source["connected_seconds_today"] > 0
    assert {each["session_id"]: each["state"] for each in found["sessions"]} == {
        session.id: "connected",
        waiting.id: "waiting",
        skipped.id: "skipped",
    }
    assert found["sessions"][0]["delivered"] == {"out": 3, "out2": 0}
    good, refused = found["destinations"]
    assert (good["state"], good["backlog"], good["error"]) == ("ok", 0, None)
    assert (refused["received"], refused["delivered"], refused["backlog"]) == (3, 0, 3)
    assert 120 <= refused["backlog_age_seconds"] < 240
    assert "may not write" in refused["error"] and "permissions" in refused["fix"]

    assert narrow.status == 0 and "\x1b" not in narrow.out
    assert max(map(cell_len, narrow.out.splitlines())) <= 80
    assert re.search(r"^out2 +parked +3 +0 +3 for [23] min +0", narrow.out, re.MULTILINE)
    words = " ".join(narrow.out.split())
    for phrase in (
        "The daemon is running, with 2 problems",
        "[bold]営業部",
        "3 received; delivered 3 to out, 0 to out2",
        "waiting for a free slot",
        "State skipped Why out:",
        "Destination out2 is parked",
    ):
        assert phrase in words
    assert words.endswith(refused["fix"])


async def test_what_it_counted_outlives_the_daemon(relay, shell, service, discord_room):
    shell.write(settings := document(service, unpaced(discord_room)))
    await relay.start(settings)
    session = await relay.meeting(service)
    discord_room.drop_next_reply(after=1)
    session.say("佐藤", "はい")
    service.send_raw(session, "{broken")
    await shows(discord_room, "佐藤: はい", "佐藤: はい")
    await relay.settled()
    await relay.stop()

    found = await shell.status()
    assert not found["running"]
    assert found["sources"][0]["rejected_messages"] == 1
    assert found["sessions"][0]["state"] == "unattended"
    (out,) = found["destinations"]
    assert (out["state"], out["delivered"], out["possible_duplicates"]) == ("stopped", 1, 1)


async def test_before_the_first_run_it_says_so_and_leaves_no_file(shell, service, slack_room):
    shell.write(document(service, slack_room))
    asked = await shell.run("status")
    assert asked.status == 0 and asked.out.startswith("No daemon is running")
    assert re.search(r"^team +not run", asked.out, re.MULTILINE)
    assert list(shell.folder.glob("relay.db*")) == []


async def test_a_daemon_that_has_stopped_writing_is_told_from_one_that_works(
    relay, service, slack_room
):
    await relay.start(document(service, slack_room))
    assert not relay.status()["store_stalled"]
    await relay.crash()
    relay.query(lease.release, 1)
    assert relay.query(status.report, relay.config, True, time.time())["store_stalled"]
