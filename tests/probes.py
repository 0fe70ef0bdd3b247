"""Ways to look at a running daemon from outside."""

import asyncio
import time

from prometheus_client.parser import text_string_to_metric_families

from mojiokoshi_relay.actions import status
from mojiokoshi_relay.config.load import parse
from tests.harness import free_port
from tests.store.access import transaction


class Routes:
    def __init__(self, http):
        self.listen = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.listen}"
        self.webhook = f"{self.url}/webhooks/team"
        self._http = http

    async def get(self, path):
        async with self._http.get(self.url + path) as response:
            return response.status, await response.text()

    async def code(self, path):
        return (await self.get(path))[0]

    async def samples(self):
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        return [sample for family in families for sample in family.samples]

    async def metric(self, name, **labels):
        found = [
            sample.value
            for sample in await self.samples()
            if sample.name == f"moji_relay_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None


def report(settings, folder):
    """What `status --json` would say of a running daemon, without the cost of a process."""
    config = parse(settings, folder)
    with transaction(config.store_location()) as db:
        return status.report(db, config, True, time.time())


async def meeting(service, title="Weekly"):
    """Starts a session, and returns once it is listened to."""
    session = service.start_session(title)
    await asyncio.wait_for(session.subscribed(), 30)
    return session
