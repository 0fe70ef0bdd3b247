"""Encrypts one room's events for those who may read them now, one event at a time."""

import secrets
import time
from collections.abc import Mapping

from mojiokoshi_adapters.matrix.client import Json, body_of, path
from mojiokoshi_adapters.matrix.encryption.changes import Position, changes_since
from mojiokoshi_adapters.matrix.encryption.device import Login, OwnDevice
from mojiokoshi_adapters.matrix.encryption.keys import Device
from mojiokoshi_adapters.matrix.encryption.readers import Readers
from mojiokoshi_adapters.matrix.encryption.room_key import RoomKey, Rules
from mojiokoshi_adapters.matrix.render import KEY_FIELD
from mojiokoshi_adapters.matrix.room import ENCRYPTED, MEGOLM, MESSAGE, Room, together

# The homeserver needs the relation, and we need our key to find an event that we cannot read.
_IN_CLEAR = ("m.relates_to", KEY_FIELD)
_WITHHELD = "m.room_key.withheld"
# At about 2 KB each, they stay well under any limit on a request's size.
_DEVICES_A_REQUEST = 100
_REMEMBERED_EVENTS = 100


class Outbox:
    _rules: Rules

    def __init__(self, room: Room, login: Login, own: OwnDevice) -> None:
        self.own = own
        self._room, self._login = room, login
        self._readers = Readers(room.client, own.device, own.account)
        self._key: RoomKey | None = None
        self._position: Position | None = None
        self._told_keyless: set[Device] = set()
        self._audiences: dict[str, frozenset[str | Device]] = {}
        """The readers for whom each recent event was first encrypted, by the request's key."""

    @property
    def unverified_readers(self) -> list[str]:
        users = {device.user for device in self._readers.devices if not device.verified}
        return sorted(users - {self._room.user})

    def is_readable_by_all(self, key: str) -> bool:
        return key in self._audiences and self._readers.audience <= self._audiences[key]

    async def refresh(self) -> None:
        """Updates the readers and rules before each event. Raises if the room is unusable."""
        # If this fails halfway, the next call reads everything again.
        position, self._position = self._position, None
        changes = await changes_since(self._room.client, self._room.id, position)
        if changes.room or not position:
            await self._read_room()
        self._readers.changed(changes.users if position else self._readers.users)
        if self._room.user in changes.users or (self._key and not position):
            own = await self._login.device()
            assert isinstance(own, OwnDevice), "its keys were in the store before"
            self.own = own
        if changes.departure and self._key:
            self._key.retire()
        await self._readers.look_up()
        self._position = changes.position

    async def encrypt(self, content: Json) -> Json:
        """Gives an m.room.encrypted event's content, once its key has reached the homeserver."""
        await self._readers.begin_sessions()
        devices, now = self._readers.devices, time.time()
        if self._key is None or self._key.is_spent(self._rules, devices, now):
            self._key = RoomKey(self._room.id, self._rules, now)
        self._key.owe(self._readers.out_of_reach)
        self._note_audience(content[KEY_FIELD])
        await self._share(self._key, devices - self._key.told)
        inside = {name: value for name, value in content.items() if name not in _IN_CLEAR}
        return {
            **self._key.encrypt(MESSAGE, inside),
            **{name: content[name] for name in _IN_CLEAR if name in content},
            "sender_key": self.own.device.curve25519,
            "device_id": self.own.device.id,
        }

    def _note_audience(self, key: str) -> None:
        # A replay gives the first try's event, which a reader who came in between cannot open.
        self._audiences.setdefault(key, self._readers.audience)
        if len(self._audiences) > _REMEMBERED_EVENTS:
            del self._audiences[next(iter(self._audiences))]

    async def _read_room(self) -> None:
        room = self._room
        encryption, visibility, members = await together(
            room.encryption(was_on=True), room.history_visibility(), room.members()
        )
        self._rules = Rules.of(encryption, visibility)
        reading = ("join",) if visibility == "joined" else ("join", "invite")
        self._readers.set_members({k: each for k, each in members.items() if each.state in reading})

    async def _share(self, key: RoomKey, devices: set[Device]) -> None:
        sessions = self._readers.sessions
        keys = {
            each: self.own.to_device(each, sessions[each], "m.room_key", key.for_reader(each.user))
            for each in devices & sessions.keys()
        }
        key.holders |= keys.keys()
        await self._send(ENCRYPTED, keys)
        key.told |= keys.keys()

        # Devices that get no key are told why, so that their apps can explain the unreadable event.
        sender = {"algorithm": MEGOLM, "sender_key": self.own.device.curve25519}
        unverified = {each for each in devices if not each.verified}
        keyless = (devices & self._readers.keyless.keys()) - self._told_keyless
        await self._send(
            _WITHHELD,
            dict.fromkeys(unverified, sender | key.names | {"code": "m.unverified"})
            | dict.fromkeys(keyless, sender | {"code": "m.no_olm"}),
        )
        key.told |= unverified
        self._told_keyless |= keyless

    async def _send(self, kind: str, contents: Mapping[Device, Json]) -> None:
        devices = list(contents)
        for first in range(0, len(devices), _DEVICES_A_REQUEST):
            messages: dict[str, Json] = {}
            for device in devices[first : first + _DEVICES_A_REQUEST]:
                messages.setdefault(device.user, {})[device.id] = contents[device]
            # A counted transaction id would repeat after a restart, and the keys be dropped.
            where = path("sendToDevice", kind, secrets.token_hex(16))
            body_of(await self._room.client.ask("PUT", where, json={"messages": messages}))
