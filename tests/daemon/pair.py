"""Two relays that share the sources of one store."""

import asyncio

from mojiokoshi_relay.actions import status
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.daemon import process
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.store.side_connection import SideConnection
from tests.harness import eventually
from tests.probes import Routes
from tests.store.access import transaction


class Pair:
    """Each has a config file of its own, as on two machines."""

    def __init__(self, shell, http, service, store, logs):
        self.relays, self.tasks, self.logs = [], [], logs
        self.routes = Routes(http), Routes(http)
        self.settings = {
            "language": "en",
            "store": store,
            "share_sources": True,
            "reconnect_grace_seconds": 0,
            "sources": {},
            "destinations": {},
        }
        self._shell, self._service = shell, service
        self.side = SideConnection(store)

    def add(self, name, table, **keys):
        service = self._service
        source = {"api_key": service.add_key(), "base_url": service.base_url, "poll_seconds": 1}
        self.settings["sources"][name] = source | keys
        self.settings["destinations"][f"to-{name}"] = table | {"source": name}

    def write(self, *numbers):
        for n in numbers or (0, 1):
            self._shell.write(self.settings | {"listen": self.routes[n].listen}, f"{n}.toml")

    async def start(self, *held):
        """Returns when they hold these, each given as one string of names."""
        self.write()
        for n in (0, 1):
            file = self._shell.folder / f"{n}.toml"
            self.relays.append(current := CurrentConfig(file, load(file)))
            self.tasks.append(asyncio.create_task(process.run(current)))
            await eventually(lambda: self.relays[-1].relay)
        if held:
            await self.hold(*held)

    def held(self):
        """None while the store says otherwise."""
        running = sorted(" ".join(sorted(x.relay.units)) for x in self.relays if x.relay)
        stored = sorted(" ".join(each["sources"]) for each in self.status()["relays"])
        return running if running == stored else None

    async def hold(self, *held):
        await eventually(self.held, sorted(held))

    def holder(self, name):
        return next(n for n, each in enumerate(self.relays) if name in each.relay.units)

    def session(self, name):
        return self._service.start_session(name, self.settings["sources"][name]["api_key"])

    async def meeting(self, name):
        await asyncio.wait_for((session := self.session(name)).subscribed(), 30)
        return session

    @property
    def config(self):
        return self.relays[0].config

    def status(self):
        return self.query(status.status, self.config)

    def query(self, job, *arguments):
        with transaction(self.config.store_location()) as db:
            return job(db, *arguments)
