"""Checks what our client and our stand-in send against the service's published JSON Schemas."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from mojiokoshi_relay.service import reconnect
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.subscriber import subscribe
from tests.platforms.service import leave
from tests.service.listener import Recorder, until

CLIENT, SERVER = "subscribe-client-message", "subscribe-server-message"


def violations(folder, name, messages):
    """The schemas refer to one another by `$id`, so all in the folder are loaded together."""
    schemas = {file.stem: json.loads(file.read_bytes()) for file in folder.glob("*.json")}
    assert name in schemas, f"{folder} holds no {name}.json"
    registry = Registry().with_resources(
        (schema["$id"], DRAFT202012.create_resource(schema))
        for schema in schemas.values()
        if "$id" in schema
    )
    validator = Draft202012Validator(
        schemas[name], registry=registry, format_checker=Draft202012Validator.FORMAT_CHECKER
    )
    return sorted(
        {
            f"{message['type']} at {error.json_path}: {error.message}"
            for message in messages
            if (error := best_match(validator.iter_errors(message)))
        }
    )


@pytest.fixture
async def traffic(service, network, monkeypatch):
    """Every kind of message that either side sends, as it crossed a real socket."""
    monkeypatch.setattr(reconnect, "PING_SECONDS", 0.01)
    from_server = []

    async def tapped(url):
        socket = await network.connect(url)
        recv = socket.recv

        async def recording(decode):
            from_server.append(json.loads(frame := await recv(decode)))
            return frame

        socket.recv = recording
        return socket

    session = service.start_session("定例")
    session.say("佐藤", "おはようございます。")
    link = Link.parse(session.overlay_url())
    async with asyncio.timeout(60), asyncio.TaskGroup() as group:
        group.create_task(subscribe(link.subscribe_url, link, Recorder(), connect=tapped))
        await until(lambda: {"type": "pong"} in from_server)
        utterance_id = session.say("鈴木", "は", "partial")
        session.say("鈴木", "はい", "final", utterance_id)
        session.say("鈴木", "はい。", "refined", utterance_id)
        leave(session, "鈴木")
        session.end()
    await subscribe(link.subscribe_url, link, Recorder(), connect=tapped)
    return {CLIENT: service.received, SERVER: from_server}


@pytest.fixture
def published():
    if not (folder := os.environ.get("MOJIOKOSHI_SCHEMAS")):
        pytest.skip("set MOJIOKOSHI_SCHEMAS to a folder that holds the service's JSON Schemas")
    return Path(folder)


@pytest.mark.parametrize("side", [CLIENT, SERVER])
async def test_our_messages_fit_the_published_schemas(published, traffic, side):
    assert violations(published, side, traffic[side]) == []


async def test_the_traffic_holds_every_type_that_we_send(traffic):
    assert {message["type"] for message in traffic[CLIENT]} == {"hello", "ping"}
    assert {message["type"] for message in traffic[SERVER]} == {
        *("welcome", "utterance", "session_ended", "error", "pong"),
        *("speaker_upserted", "speaker_removed", "track_opened", "track_closed"),
    }


@pytest.mark.parametrize(
    ("side", "field", "right", "wrong", "culprit"),
    [
        (CLIENT, "protocolVersion", {"const": 1}, {"const": 2}, "hello"),
        (SERVER, "utterance", {"required": ["revision"]}, {"required": ["lang"]}, "utterance"),
    ],
)
async def test_the_check_can_fail(tmp_path, traffic, side, field, right, wrong, culprit):
    def check(rule):
        schemas = {
            "common": {"$defs": {"rule": rule}},
            side: {"properties": {field: {"$ref": "common.json#/$defs/rule"}}},
        }
        for name, schema in schemas.items():
            text = json.dumps({"$id": f"https://schemas.example/{name}.json", **schema})
            (tmp_path / f"{name}.json").write_text(text, encoding="utf-8")
        return violations(tmp_path, side, traffic[side])

    assert check(right) == []
    [violation] = check(wrong)
    assert violation.startswith(f"{culprit} at $.{field}")
