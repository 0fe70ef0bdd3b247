"""A reader's device. Its cryptography is Element's engine under Node.js, and none of our code."""

import asyncio
import base64
import json
import subprocess
import threading
from pathlib import Path

from tests.platforms.matrix_room import V3, User

ENGINE = (
    Path(__file__).resolve().parents[2]
    / ".tools/matrix-client/node_modules/@matrix-org/matrix-sdk-crypto-wasm"
)


class Engine:
    """One process for all devices. It ends when its input closes."""

    def __enter__(self):
        if not ENGINE.exists():
            raise RuntimeError(f"the Matrix client is not installed in {ENGINE}: run `make test`")
        # Optimising the WebAssembly would take more CPU than all our use of it.
        script = "--liftoff", "--no-wasm-tier-up", Path(__file__).with_suffix(".cjs")
        self.process = subprocess.Popen(
            ["node", *script, ENGINE / "node.cjs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._turn = threading.Lock()
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def run(self, token, command, *values):
        with self._turn:
            request = {"token": token, "command": command, "values": values}
            print(json.dumps(request), file=self.process.stdin, flush=True)
            reply = json.loads(self.process.stdout.readline())
        assert "failure" not in reply, reply["failure"]
        return reply["result"]


class App:
    def __init__(self, engine, user, device_id):
        self.user, self.device_id, self._engine = user, device_id, engine

    @classmethod
    async def sign_in(cls, engine, user, identity=True):
        """A new device. With `identity` it cross-signs itself, as an account's first app does."""
        user = User(user.url, user.id, await user.log_in(), user.password)
        app = cls(engine, user, (await user.call("GET", f"{V3}/account/whoami"))["device_id"])
        await app._run("start", user.url, user.id, app.device_id)
        if identity:
            await app._run("makeIdentity")
        return app

    async def another_device(self, verified=True):
        app = await App.sign_in(self._engine, self.user, identity=False)
        if verified:
            await self.verify(app.device_id)
        return app

    async def verify(self, device_id):
        """Cross-signs another device of this account, and gives its fingerprint."""
        return await self._run("verify", device_id)

    async def decrypt(self, room, events, strict=True):
        """For each, its "event" and any "warning" that an app would show, or else an "error".

        A strict app hides what comes from a device that its owner has not cross-signed.
        """
        return await self._run("decrypt", room.id, room.bot.id, events, strict)

    async def keys_for_invitee(self, room):
        """The ids of the sessions that it would pass on to someone whom its user invites."""
        return await self._run("keysForInvitee", room.id)

    async def decrypt_file(self, data, file):
        opened = await self._run("decryptFile", base64.b64encode(data).decode(), file)
        return base64.b64decode(opened)

    async def _run(self, command, *values):
        return await asyncio.to_thread(self._engine.run, self.user.token, command, *values)
