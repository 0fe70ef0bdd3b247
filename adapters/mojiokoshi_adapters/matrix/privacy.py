"""Sends a room's events and files encrypted if the room is, and otherwise in clear. Never both."""

from importlib import import_module
from typing import TYPE_CHECKING

from mojiokoshi_adapters.matrix.client import Json, nested
from mojiokoshi_adapters.matrix.render import KEY_FIELD
from mojiokoshi_adapters.matrix.room import ENCRYPTED, MESSAGE, Room
from mojiokoshi_relay.adapter import KeepSecret, NeedsOperator, Text

if TYPE_CHECKING:
    from mojiokoshi_adapters.matrix.encryption.outbox import Outbox

_MOST_NAMED = 5


class Privacy:
    def __init__(self, room: Room, device_id: str, keep: KeepSecret, encrypted: set[str]) -> None:
        """Takes in `encrypted` the rooms ever seen to be encrypted, which outlive an opening."""
        self._room, self._device_id, self._keep = room, device_id, keep
        self._encrypted = encrypted
        self._outbox: Outbox | None = None
        self._can_verify = True

    @property
    def is_encrypted(self) -> bool:
        return self._room.id in self._encrypted

    async def refresh(self) -> None:
        """Rereads the encryption state before each event. Raises if the room is unusable."""
        if not self._outbox and await self._room.encryption(was_on=self.is_encrypted):
            self._encrypted.add(self._room.id)
            await self._start_encrypting()
        if self._outbox:
            await self._outbox.refresh()

    async def follow(self, earlier: Json | None) -> None:
        """Turns encryption on if our `earlier` event was encrypted, whatever the room says."""
        if earlier and earlier.get("type") == ENCRYPTED and not self.is_encrypted:
            self._encrypted.add(self._room.id)
            await self.refresh()

    def is_readable_by_all(self, event: Json) -> bool:
        """Tells whether every reader can read our event, so that it may take more speech.

        It gives False on doubt.
        """
        key = nested(event, "content").get(KEY_FIELD, "")
        return not self.is_encrypted or self._ready().is_readable_by_all(key)

    async def event(self, content: Json) -> tuple[str, Json]:
        """Gives the type and content to send, encrypted if the room is."""
        if not self.is_encrypted:
            return MESSAGE, content
        return ENCRYPTED, await self._ready().encrypt(content)

    async def upload(self, filename: str, data: bytes) -> Json:
        """Uploads a file, encrypted if the room is. Gives the fields that name it in an event."""
        client = self._room.client
        if not self.is_encrypted:
            return {
                "url": await client.upload(data, "text/plain; charset=utf-8", filename=filename)
            }
        self._ready()
        from mojiokoshi_adapters.matrix.encryption.files import encrypt_file

        encrypted, file = encrypt_file(data)
        return {"file": file | {"url": await client.upload(encrypted, "application/octet-stream")}}

    @property
    def description(self) -> Text:
        if not self.is_encrypted:
            return Text("not encrypted")
        if not self._outbox:
            return Text("encrypted; the relay sets up its device when it first runs")
        if self._outbox.own.device.verified:
            return Text("encrypted; the relay's device is verified")
        return Text("encrypted; the relay's device is not verified")

    @property
    def warnings(self) -> tuple[Text, ...]:
        found = []
        if fix := self._how_to_verify():
            found.append(
                Text(
                    "the relay cannot verify its own device, as when a chat app has opened its "
                    "account, so readers' apps may flag or hide its posts. Fix: {fix}, or use a "
                    "new account that no app has opened",
                    fix=fix,
                )
            )
        if users := self._outbox and self._outbox.unverified_readers:
            found.append(
                Text(
                    "devices that their owners have not verified cannot read the posts: {users}. "
                    "Fix: have each owner verify their devices in their Matrix app",
                    users=", ".join(users[:_MOST_NAMED] + ["…"] * (len(users) > _MOST_NAMED)),
                )
            )
        return tuple(found)

    def _how_to_verify(self) -> Text | None:
        if not self._outbox:
            return (
                None if self._can_verify else Text("start the relay and check again for the steps")
            )
        if (device := self._outbox.own.device).verified:
            return None
        return Text(
            "sign in to Element as {user} and enter `/verify {device} {fingerprint}` in any room",
            user=device.user,
            device=device.id,
            fingerprint=device.ed25519,
        )

    def _ready(self) -> "Outbox":
        if not self._outbox:
            raise NeedsOperator(
                Text("the room is encrypted, and the relay has no store for its keys yet"),
                Text("start the relay once with `moji-relay open` or `run`, then try again"),
            )
        return self._outbox

    async def _start_encrypting(self) -> None:
        _require_library()
        from mojiokoshi_adapters.matrix.encryption.device import Login, Unpublished
        from mojiokoshi_adapters.matrix.encryption.outbox import Outbox

        login = Login(self._room.client, self._room.user, self._device_id, self._keep)
        if isinstance(own := await login.device(), Unpublished):
            self._can_verify = own.can_verify
        else:
            self._outbox = Outbox(self._room, login, own)


def _require_library() -> None:
    try:
        import_module("vodozemac")
    except ImportError:
        raise NeedsOperator(
            Text("the room is encrypted, and the library for that (vodozemac) is not installed"),
            Text(
                "install the relay again with a 64-bit Python 3.12 to 3.14 (`uv tool install "
                "--reinstall --python 3.13 .`), or use a room without encryption"
            ),
        ) from None
