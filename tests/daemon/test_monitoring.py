"""The real process, as a monitoring system and the service's webhooks meet it."""

import asyncio
import json
import re
import time
from pathlib import Path

import yaml

from tests.harness import document, eventually, shows, unpaced
from tests.probes import Routes

ALERTS = Path(__file__).resolve().parents[2] / "deploy" / "alerts.yaml"


async def test_routes_metrics_and_logs_with_a_parked_tenant(
    shell, http, service, slack_room, discord_room
):
    routes = Routes(http)
    source = {"poll_seconds": 3600, "webhook_secret": service.webhook_secret}
    tables = [unpaced(room, source="team") for room in (slack_room, discord_room)]
    tables.append({"adapter": "console", "source": "broken"})
    settings = document(service, *tables, source=source, listen=routes.listen, log_format="json")
    settings["sources"]["broken"] = {"api_key": {"file": "absent"}, "base_url": service.base_url}
    shell.write(settings)
    discord_room.delete_webhook()
    daemon = await shell.daemon()
    await eventually(lambda: any(call.status for call in service.calls("sessions")))

    session, began = service.start_session("Weekly"), time.monotonic()
    assert await service.send_webhook(routes.webhook, session=session) == 204
    await asyncio.wait_for(session.subscribed(), 30)
    print(f"subscribed {time.monotonic() - began:.3f} s after the webhook")
    said = session.say("佐藤", "十時")
    await shows(slack_room, "佐藤: 十時")
    session.say("佐藤", "十一時", "refined", said)
    service.send_raw(session, "{broken")
    await eventually(lambda: routes.metric("correction_lag_seconds_count", adapter="slack"), 1)
    service.drop_sockets()
    await asyncio.wait_for(session.subscribed(), 30)
    await eventually(lambda: routes.metric("sessions", source="team", state="connected"), 1)

    assert await routes.get("/healthz") == await routes.get("/readyz") == (200, "active\n")
    for value, name, labels in [
        (1, "active", {}),
        (1, "store_up", {}),
        (1, "source_parked", {"source": "broken"}),
        (0, "source_parked", {"source": "team"}),
        (1, "destination_parked", {"destination": "out2"}),
        (0, "destination_parked", {"destination": "out"}),
        (0, "backlog_lines", {"destination": "out"}),
        (3, "requests_total", {"destination": "out", "outcome": "ok"}),
        (1, "lag_seconds_count", {"adapter": "slack"}),
        (0, "lag_seconds_count", {"adapter": "discord"}),
        (1, "reconnects_total", {}),
        (1, "rejected_messages_total", {}),
    ]:
        assert await routes.metric(name, **labels) == value, (name, labels)
    assert await routes.metric("backlog_lines", destination="out2") > 0
    connected = await routes.metric("connected_seconds_today")
    assert await routes.metric("held_seconds_today") > connected > 0

    samples = await routes.samples()
    labels = {name for sample in samples for name in sample.labels}
    assert labels == {"source", "destination", "adapter", "outcome", "state", "le"}
    _, text = await routes.get("/metrics")
    assert session.id not in text and "Weekly" not in text
    (shell.folder / "metrics.txt").write_text(text, encoding="utf-8")
    (group,) = yaml.safe_load(ALERTS.read_text(encoding="utf-8"))["groups"]
    named = {
        name for rule in group["rules"] for name in re.findall(r"moji_relay_\w+", rule["expr"])
    }
    assert named and named <= {sample.name for sample in samples}

    before, began = len(service.calls("sessions")), time.monotonic()
    body, headers = service.webhook("session.started", session)
    for _ in range(200):
        async with http.post(routes.webhook, data=body, headers=headers) as response:
            assert response.status == 204
    # A burst of ten polls, then one in two seconds.
    assert len(service.calls("sessions")) - before <= 12 + (time.monotonic() - began) / 2
    later = service.start_session("Next")
    await service.send_webhook(routes.webhook, session=later)
    await asyncio.wait_for(later.subscribed(), 30)

    entries = [json.loads(line) for line in (await daemon.stop()).err.splitlines()]
    assert all({"event", "level", "timestamp"} <= entry.keys() for entry in entries)
    parked = [entry for entry in entries if entry["level"] == "error" and entry["fix"]]
    assert {entry.get("source") or entry["destination"] for entry in parked} == {"broken", "out2"}
