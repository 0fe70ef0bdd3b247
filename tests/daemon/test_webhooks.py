"""What POST /webhooks/{source} accepts, and what it then asks for."""

import base64
import io
import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest
import structlog
from prometheus_client import CollectorRegistry
from standardwebhooks import Webhook
from structlog.testing import capture_logs

from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.daemon.http import MOST_BODY_BYTES, listening
from mojiokoshi_relay.util.errors import FixNeeded
from tests.harness import document
from tests.probes import Routes

OTHER_SECRET = "whsec_" + base64.b64encode(b"another secret, 24 bytes").decode()


@dataclass
class Door:
    routes: Routes
    http: object
    config: object
    logs: list
    polled: list = field(default_factory=list)
    role = "active"
    store_works = True

    def poll_now(self, source):
        self.polled.append(source)

    async def post(self, body, headers, source="team"):
        url = f"{self.routes.url}/webhooks/{source}"
        async with self.http.post(url, data=io.BytesIO(body), headers=headers) as response:
            return response.status


@pytest.fixture
async def door(tmp_path, http, service):
    routes = Routes(http)
    (tmp_path / "secret").write_text(service.webhook_secret, encoding="utf-8")
    source = {"webhook_secret": {"file": "secret"}}
    table = {"adapter": "console", "source": "team"}
    settings = document(service, table, source=source, listen=routes.listen)
    settings["sources"]["polled"] = {"api_key": service.add_key()}
    config = parse(settings, tmp_path)
    structlog.reset_defaults()
    with capture_logs() as logs:
        opened = Door(routes, http, config, logs)
        async with listening(config.top.listen, opened, CollectorRegistry()):
            yield opened


def signed(service, text):
    now = datetime.fromtimestamp(int(time.time()), UTC)
    return text.encode(), {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(service.webhook_secret).sign("msg_1", now, text),
    }


async def test_any_signed_body_is_a_cue(door, service):
    events = [service.webhook(each) for each in ("session.ended", "webhook.test", "brand.new")]
    odd = [signed(service, each) for each in ("", "not JSON", '{ "type" :\r\n"会議" }')]
    deliveries = [*events, *odd, events[0]]
    assert [await door.post(*each) for each in deliveries] == [204] * len(deliveries)
    assert door.polled == ["team"] * len(deliveries)


async def test_the_raw_body_is_what_is_verified(door, service):
    body, headers = service.webhook("session.started")
    for changed in (json.dumps(json.loads(body)).encode(), body + b"\n", b"\xff" + body):
        assert await door.post(changed, headers) == 401
    assert door.polled == []


async def test_either_signature_of_a_rotation_will_do(door, service, tmp_path):
    same = {"webhook_id": "msg_1", "sent_at": time.time()}
    body, headers = service.webhook("session.started", **same)
    _, newer = service.webhook("session.started", secret=OTHER_SECRET, **same)
    both = headers | {
        "webhook-signature": f"{newer['webhook-signature']} {headers['webhook-signature']}"
    }
    assert [await door.post(body, each) for each in (both, newer)] == [204, 401]
    (tmp_path / "secret").write_text(OTHER_SECRET, encoding="utf-8")
    assert [await door.post(body, each) for each in (both, newer, headers)] == [204, 204, 401]


async def test_bad_headers_are_refused_and_logged_once(door, service):
    body, headers = service.webhook("session.started")
    deliveries = [
        (body, {}),
        *((body, headers | {"webhook-signature": each}) for each in ("", "v1", "v1,!", "v1,あ")),
        *((body, headers | {"webhook-timestamp": each}) for each in ("x", "inf", "nan", "1e30")),
        *(service.webhook("session.started", sent_at=time.time() + skew) for skew in (-400, 400)),
    ]
    assert {await door.post(*each) for each in deliveries} == {401}
    assert door.polled == []
    assert [entry["event"] for entry in door.logs] == ["refused a webhook"]


async def test_the_body_limit(door, service):
    assert await door.post(*signed(service, "x" * (MOST_BODY_BYTES - 1))) == 204
    assert await door.post(*signed(service, "x" * (MOST_BODY_BYTES + 1))) == 413
    assert door.polled == ["team"]


async def test_our_own_mistakes_never_answer_410_which_would_end_deliveries(
    door, service, tmp_path
):
    delivery = service.webhook("session.started")
    assert [await door.post(*delivery, source) for source in ("removed", "polled")] == [404, 404]
    (tmp_path / "secret").write_text("my secret!!", encoding="utf-8")
    assert await door.post(*delivery) == 503
    assert "whsec_" in door.logs[0]["fix"]
    (tmp_path / "secret").unlink()
    assert await door.post(*delivery) == 503
    assert door.polled == []


async def test_a_port_in_use_is_named(door):
    with pytest.raises(FixNeeded, match=f"cannot listen on {door.routes.listen}"):
        async with listening(door.config.top.listen, door, CollectorRegistry()):
            pass
