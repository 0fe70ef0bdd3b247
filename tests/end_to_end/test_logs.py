"""Whatever fails, and however it quotes us, no secret or speech is repeated."""

import asyncio
import json
import sqlite3
from contextlib import closing

from tests.harness import document, eventually, says, unpaced
from tests.probes import Routes, meeting

SPEECH, SPEAKER = "hushhush極秘", "Whisperer"
# None is a reply that never comes.
STATUSES = (None, 429, 500, 400)


async def fail_in_turn(room, quoted, refusal):
    room.drop_next_reply()
    for status in STATUSES[1:]:
        body = refusal if status == 400 else quoted
        room.fail_next(status, body, {"Retry-After": "1"})
    await eventually(lambda: {request.status for request in room.requests} >= set(STATUSES))


async def fail_service_in_turn(service, poll):
    async def fail(status):
        before = len(service.calls("sessions"))
        service.fail("sessions", status, retry_after=1)
        await poll()
        await eventually(lambda: len(service.calls("sessions")) > before)
        await eventually(lambda: service.calls("sessions")[-1].status, 200)

    for status in STATUSES:
        await fail(status)


async def test_no_secret_or_speech_in_logs_status_metrics_or_stored_errors(
    shell, http, service, slack_room, discord_room, matrix_room
):
    routes, rooms = Routes(http), (slack_room, discord_room, matrix_room)
    tables = [unpaced(room) for room in rooms]
    tables[0] |= slack_room.settings(commands=True)
    source = {"webhook_secret": service.webhook_secret}
    shell.write(document(service, *tables, source=source, listen=routes.listen, log_level="debug"))
    private = [
        *("hushhush", "極秘", json.dumps("極秘").strip('"'), SPEAKER),
        *(service.api_key, service.webhook_secret.removeprefix("whsec_")),
        *(slack_room.token, slack_room.workspace.app_token),
        *(discord_room.token, matrix_room.bot.token),
    ]
    quoted = " ".join(private)
    refusals = [
        {"ok": False, "error": "invalid_blocks", "response_metadata": {"messages": [quoted]}},
        {"code": 50035, "message": quoted, "errors": {"content": quoted}},
        {"errcode": "M_BAD_JSON", "error": quoted},
    ]
    stored_errors = set()

    async def talk_and_look():
        while True:
            session.say(SPEAKER, f"{SPEECH}。", "refined", session.say(SPEAKER, SPEECH))
            with closing(sqlite3.connect(shell.folder / "relay.db")) as db:
                stored_errors.update(db.execute("SELECT name, error, fix FROM endpoints"))
            await asyncio.sleep(0.3)

    service.fail("tokens", 500)
    service.fail("subscribe", 500)
    service.fail("transcript", 500)
    daemon = await shell.daemon()
    session = await meeting(service)
    talking = asyncio.create_task(talk_and_look())
    service.send_raw(session, f'{{"type": "utterance", "text": "{quoted}')
    service.send_raw(session, {"type": "utterance", "utterance": {"text": quoted, "stage": quoted}})
    service.send_raw(session, {"type": "error", "code": "x", "fatal": False, "message": quoted})
    async with http.post(routes.webhook, data=quoted, headers={"webhook-id": "x"}) as response:
        assert response.status == 401
    await asyncio.gather(
        *(fail_in_turn(room, quoted, body) for room, body in zip(rooms, refusals, strict=True)),
        fail_service_in_turn(service, lambda: service.send_webhook(routes.webhook)),
    )
    session.say(SPEAKER, f"{SPEECH}、以上")
    for room in rooms:
        await says(room, "以上")
    talking.cancel()

    asked = [await shell.start("status"), await shell.start("status", "--json")]
    outputs = [(await each.wait()).out for each in asked]
    outputs += [(await routes.get("/metrics"))[1], str(stored_errors), (await daemon.stop()).err]
    assert all("out3" in output for output in outputs)
    assert {name for name, error, _ in stored_errors if error} == {"team", "out", "out2", "out3"}
    tokens = [message["token"] for message in service.received if "token" in message]
    assert [word for word in private + tokens if word in "\n".join(outputs)] == []
