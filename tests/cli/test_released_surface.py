"""The released docs show these names, so each stays for good. More may be added."""

import json

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from mojiokoshi_relay.daemon.metrics import Metrics
from tests.harness import document, eventually, shows, unpaced

HEALTH = "name state error fix"
STATUS = {
    "sources": f"{HEALTH} rejected_messages held_seconds_today connected_seconds_today",
    "sessions": "source title state held_seconds connected_seconds received delivered",
    "destinations": f"{HEALTH} adapter source paused extras_off received delivered backlog "
    "possible_duplicates",
}
METRICS = {
    "": "active store_up",
    "source": "source_parked source_failing reconnects_total rejected_messages_total "
    "held_seconds_today connected_seconds_today",
    "destination": "destination_parked destination_failing backlog_lines possible_duplicates_total",
    "adapter": "lag_seconds_count correction_lag_seconds_count",
    "source state": "sessions",
    "destination outcome": "requests_total",
}
FLAGS = {
    "init": "--config",
    "demo": "--config --speed",
    "check": "--config --offline",
    "run": "--config --from-now",
    "join": "--config --to --from-now",
    "sessions": "--config --json",
    "status": "--config --json",
    "pause": "--config --until-resumed --back",
    "resume": "--config",
    "export": "--config --format --output --links --as --session",
    "meetings": "--config --json",
    "lines": "--config --session --find",
    "correct": "--config --session --undo",
    "replace": "--config --session --undo",
    "mark": "--config --session",
    "erase": "--config --session --line --speaker --all-sessions --meeting --yes",
}


def lacks(found, names):
    return set(names.split()) - set(found)


@pytest.mark.parametrize("name", FLAGS)
async def test_commands_and_flags(command, name):
    assert not lacks((await command.run(name, "--help")).out.split(), FLAGS[name])


async def test_json_keys_and_metrics(command, relay, service, discord_room):
    command.write(settings := document(service, unpaced(discord_room)))
    await relay.start(settings)
    (await relay.meeting(service)).say("佐藤", "はい")
    await shows(discord_room, "佐藤: はい")

    async def printed(*arguments):
        return json.loads((await command.run(*arguments)).out)

    status = await eventually(lambda: printed("status", "--json"))
    assert not lacks(status, "running")
    for part, keys in STATUS.items():
        assert not lacks(status[part][0], keys)
    assert [status[part][0]["state"] for part in STATUS] == ["ok", "connected", "ok"]

    (listed,) = await printed("sessions", "--json")
    assert not lacks(listed, "source live fields destinations")

    export = await printed("export", "--format", "json")
    assert not lacks(export, "sessionId title startedAt endedAt missing utterances")
    keys = "utteranceId revision stage startedAt speakerId speaker text withheldFrom corrected mark"
    assert not lacks(export["utterances"][0], keys)

    text = generate_latest(
        Metrics(lambda: relay.config, lambda: relay.relay, lambda: True).registry
    )
    families = text_string_to_metric_families(text.decode())
    samples = [sample for family in families for sample in family.samples]
    for labels, names in METRICS.items():
        found = [each.name for each in samples if each.labels.keys() == set(labels.split())]
        assert not lacks((name.removeprefix("moji_relay_") for name in found), names)
    values = {value for each in samples for value in each.labels.values()}
    assert not lacks(values, "team out discord connected ok rate_limited")
