"""The devices of those who may read the room, and our Olm session with each."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count

from vodozemac import Account, Curve25519PublicKey, Session

from mojiokoshi_adapters.matrix.client import Client, nested, server_of
from mojiokoshi_adapters.matrix.encryption import keys, servers
from mojiokoshi_adapters.matrix.encryption.keys import Device
from mojiokoshi_adapters.matrix.room import Member
from mojiokoshi_relay.adapter import NotSent, Text


class Readers:
    def __init__(self, client: Client, own: Device, account: Account) -> None:
        self.sessions: dict[Device, Session] = {}
        self.keyless: dict[Device, float] = {}
        """The time when each device last had no sound key with which to begin a session."""
        self._client, self._own, self._account = client, own, account
        self._members: Mapping[str, Member] = {}
        self._devices: dict[str, list[Device]] = {}
        self._outdated: dict[str, int] = {}
        """The users to look up. A number tells whether the user changed again during a request."""
        self._changes = count()
        self._invitees_asked_at = time.monotonic()
        self._queries = servers.ByServer(server_of(own.user), self._query)
        self._claims = servers.ByServer(server_of(own.user), self._claim)

    @property
    def users(self) -> Iterable[str]:
        return self._members.keys()

    @property
    def devices(self) -> set[Device]:
        """Gives the readers' devices. While a server does not answer, its users keep their last."""
        return {device for devices in self._devices.values() for device in devices}

    @property
    def audience(self) -> frozenset[str | Device]:
        """Gives the verified devices and the users, as a newcomer's devices may be unknown yet."""
        return frozenset([*self._members, *(each for each in self.devices if each.verified)])

    @property
    def out_of_reach(self) -> set[str]:
        """Gives the users with a device that should get the room's key and, for now, cannot."""
        return self._outdated.keys() | {device.user for device in self._without_session()}

    def set_members(self, members: Mapping[str, Member]) -> None:
        before, self._members = self._members, members
        self._devices = {user: self._devices.get(user, []) for user in members}
        self._outdated = {user: n for user, n in self._outdated.items() if user in members}
        self.changed(user for user in members if members[user] != before.get(user))

    def changed(self, users: Iterable[str]) -> None:
        self._outdated |= {user: next(self._changes) for user in users if user in self._members}

    async def look_up(self) -> None:
        # A homeserver tells us of an invitee's new devices only once they have joined.
        invitees = [user for user, each in self._members.items() if each.state == "invite"]
        self.changed(user for user in invitees if server_of(user) == server_of(self._own.user))
        # Asking other servers before each event would make all speech wait for the slowest.
        if time.monotonic() > self._invitees_asked_at + servers.RETRY_SECONDS:
            self._invitees_asked_at = time.monotonic()
            self.changed(invitees)
        await self._queries.ask(self._outdated)

    async def begin_sessions(self) -> None:
        devices, retry_from = self.devices, time.monotonic() - servers.RETRY_SECONDS
        self.sessions = {each: kept for each, kept in self.sessions.items() if each in devices}
        self.keyless = {each: at for each, at in self.keyless.items() if at > retry_from}
        await self._claims.ask({device.user for device in self._to_claim()})

    def _without_session(self) -> set[Device]:
        return {device for device in self.devices if device.verified} - self.sessions.keys()

    def _to_claim(self) -> set[Device]:
        return self._without_session() - self.keyless.keys()

    async def _query(self, users: list[str]) -> None:
        asked = {user: self._outdated.get(user) for user in users}
        listing = await self._client.keys_of(*users)
        # Synapse blames a server for one user whom it cannot fetch, and still lists the others.
        is_partial = bool(listing.get("failures"))
        answered = nested(listing, "device_keys") if is_partial else asked
        for user in answered.keys() & asked.keys() & self._members.keys():
            found = keys.devices_of(user, listing)
            self._devices[user] = [each for each in found if each.ed25519 != self._own.ed25519]
            if not is_partial and self._outdated.get(user) == asked[user]:
                self._outdated.pop(user, None)
        if is_partial:
            raise NotSent(Text("the homeserver's reply lists no keys"))

    async def _claim(self, users: list[str]) -> None:
        wanted: dict[str, dict[str, str]] = {user: {} for user in users}
        devices = [device for device in self._to_claim() if device.user in wanted]
        for device in devices:
            wanted[device.user][device.id] = keys.ONE_TIME_KEY
        claimed = await self._client.claim_keys(wanted)
        for device in devices:
            with suppress(ValueError):
                if key := keys.one_time_key(device, claimed):
                    identity = Curve25519PublicKey.from_base64(device.curve25519)
                    self.sessions[device] = self._account.create_outbound_session(identity, key)
            if device not in self.sessions:
                self.keyless[device] = time.monotonic()
