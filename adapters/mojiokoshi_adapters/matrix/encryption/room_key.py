"""One Megolm session: who holds it, and when it must be replaced. No I/O, no clock."""

from collections.abc import Set
from typing import NamedTuple

from vodozemac import GroupSession

from mojiokoshi_adapters.matrix.client import Json
from mojiokoshi_adapters.matrix.encryption.keys import Device, to_json
from mojiokoshi_adapters.matrix.room import MEGOLM

# The spec's defaults. A room may ask for less.
_MOST_EVENTS, _MOST_MILLISECONDS = 100, 7 * 86_400_000


class Rules(NamedTuple):
    """What the room's state says of its keys. A key is replaced when any of it changes."""

    most_events: int
    most_seconds: float
    shared_history: bool
    """True if a reader's app may pass the key on to someone whom they invite."""

    @classmethod
    def of(cls, encryption: Json, visibility: str) -> "Rules":
        def period(name: str, most: int) -> int:
            asked = encryption.get(name)
            return min(max(asked, 1), most) if isinstance(asked, int) else most

        return cls(
            period("rotation_period_msgs", _MOST_EVENTS),
            period("rotation_period_ms", _MOST_MILLISECONDS) / 1000,
            visibility in ("shared", "world_readable"),
        )


class RoomKey:
    def __init__(self, room_id: str, rules: Rules, now: float) -> None:
        self.holders: set[Device] = set()
        """The devices to which the key was sent, whether or not it arrived."""
        self.told: set[Device] = set()
        """The devices for which the homeserver has taken the key, or the reason they get none."""
        self._room_id, self._rules, self._made_at = room_id, rules, now
        self._session = GroupSession()
        self._owed: dict[str, str] = {}
        self._is_retired = False

    @property
    def names(self) -> Json:
        return {
            "algorithm": MEGOLM,
            "room_id": self._room_id,
            "session_id": self._session.session_id,
        }

    def retire(self) -> None:
        self._is_retired = True

    def is_spent(self, rules: Rules, devices: Set[Device], now: float) -> bool:
        return (
            self._is_retired
            or rules != self._rules
            or not self.holders <= devices
            or self._session.message_index >= rules.most_events
            or now - self._made_at >= rules.most_seconds
        )

    def owe(self, users: Set[str]) -> None:
        """Saves the current key for users out of reach, who can later read from this point on."""
        if new := users - self._owed.keys():
            self._owed |= dict.fromkeys(new, self._session.session_key.to_base64())

    def for_reader(self, user: str) -> Json:
        """Gives an m.room_key's content, which opens no event from before the user could read."""
        key = self._owed.get(user) or self._session.session_key.to_base64()
        # The spec has the first name and Element reads the second. With MSC3061's name beside
        # them, Element drops the key.
        flags = dict.fromkeys(("shared_history", "m.shared_history"), self._rules.shared_history)
        return self.names | {"session_key": key} | flags

    def encrypt(self, kind: str, content: Json) -> Json:
        event = {"type": kind, "content": content, "room_id": self._room_id}
        return {
            "algorithm": MEGOLM,
            "session_id": self._session.session_id,
            "ciphertext": self._session.encrypt(to_json(event)).to_base64(),
        }
