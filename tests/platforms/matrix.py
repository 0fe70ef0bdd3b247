"""A real Synapse on loopback: as fixtures, or as `with Synapse(folder) as synapse`."""

import asyncio
import base64
import hmac
import json
import os
import secrets
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import aiohttp
import pytest

from tests.platforms import matrix_filter
from tests.platforms.matrix_app import App, Engine
from tests.platforms.matrix_proxy import Proxy
from tests.platforms.matrix_room import V3, MatrixRoom, User

ENVIRONMENT = Path(__file__).resolve().parents[2] / ".tools" / "synapse"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
READER_NAME = "Aoi"

# Its input closes when we end, so even a test run that is killed leaves no server behind.
_MAIN = """
import os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
from synapse.app.homeserver import main
main()
"""


class Synapse:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self._secret = secrets.token_hex(16)

    def __enter__(self):
        if not PYTHON.exists():
            raise RuntimeError(f"Synapse is not installed in {ENVIRONMENT}: run `make test`")
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as on_failure:
            self._cleanup = on_failure
            self._start_loop()
            # Someone else can take the port between our choosing it and Synapse binding it.
            if not any(self._launch() for _ in range(3)):
                raise RuntimeError(f"Synapse did not start:\n{self._log_tail()}")
            self._cleanup = on_failure.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    async def user(self, limited=False, name=None):
        """A new account. `limited` leaves it under Synapse's default of 12 messages a minute."""
        user = await self._register(name)
        if not limited:
            path = f"/_synapse/admin/v1/users/{user.id}/override_ratelimit"
            await self.admin.call("POST", path, {"messages_per_second": 0, "burst_count": 0})
        return user

    async def room(self, limited=False, encrypted=False, proxied=True, joined=True, bot=None):
        """A private room that a new reader made and invited the bot to. Pass `bot` to share one.

        Without `proxied` there are no faults and no request log, and no extra hop to measure.
        """
        bot = bot or await self.user(limited)
        reader = await self.user(name=READER_NAME)
        name = f"minutes-{secrets.token_hex(4)}"
        request = {"name": "議事録", "room_alias_name": name, "invite": [bot.id]}
        created = await reader.call("POST", f"{V3}/createRoom", request)
        proxy = await self._proxy() if proxied else None
        room = MatrixRoom(created["room_id"], f"#{name}:localhost", bot, reader, proxy, self)
        if joined:
            await bot.call("POST", f"{room.path}/join", {})
        if encrypted:
            await room.encrypt()
        return room

    async def app(self, user=None):
        """The first app of this user, or of a new one."""
        return await App.sign_in(self._engine, user or await self.user())

    async def shadow_ban(self, user, banned=True):
        """Each send of a banned user takes 1 to 10 s, and gets a made-up event id."""
        path = f"/_synapse/admin/v1/users/{user.id}/shadow_ban"
        await self.admin.call("POST" if banned else "DELETE", path, {})

    @cached_property
    def _engine(self):
        return self._cleanup.enter_context(Engine())

    async def _register(self, name=None, admin=False):
        path, anonymous = "/_synapse/admin/v1/register", User(self.url)
        nonce = (await anonymous.call("GET", path))["nonce"]
        username, password = f"u{secrets.token_hex(6)}", secrets.token_hex(8)
        signed = "\0".join([nonce, username, password, "admin" if admin else "notadmin"])
        request = {
            "nonce": nonce,
            "username": username,
            "displayname": name or username,
            "password": password,
            "admin": admin,
            "mac": hmac.new(self._secret.encode(), signed.encode(), "sha1").hexdigest(),
        }
        made = await anonymous.call("POST", path, request)
        return User(self.url, made["user_id"], made["access_token"], password)

    async def _proxy(self):
        proxy = Proxy(self.url)
        await asyncio.wrap_future(self._in_background(proxy.start()))
        self._cleanup.callback(lambda: self._in_background(proxy.stop()).result())
        return proxy

    def _start_loop(self):
        """Proxies run on a thread of their own, so they answer while a test blocks."""
        started = Future()

        async def serve():
            stop = asyncio.Event()
            started.set_result((asyncio.get_running_loop(), stop))
            await stop.wait()

        thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        thread.start()
        self._loop, stop = started.result()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(self._loop.call_soon_threadsafe, stop.set)

    def _in_background(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def _launch(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._configure(port)
        with (self.folder / "synapse.log").open("wb") as log:
            self.process = subprocess.Popen(
                [PYTHON, "-c", _MAIN, "-c", "homeserver.yaml"],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        self._cleanup.enter_context(self.process)
        self._cleanup.callback(self.process.kill)
        deadline = time.monotonic() + 120
        while self.process.poll() is None:
            if time.monotonic() > deadline:
                raise RuntimeError(f"Synapse does not answer:\n{self._log_tail()}")
            try:
                # Only our own server knows the secret, so this also shows that the port is ours.
                self.admin = self._in_background(self._register(admin=True)).result()
            except (aiohttp.ClientError, AssertionError):
                time.sleep(0.1)
            else:
                return True
        return False

    def _configure(self, port):
        ample = {"per_second": 1000, "burst_count": 1000}
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        config = {
            "server_name": "localhost",
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "signing_key": f"ed25519 a_test {base64.b64encode(os.urandom(32)).decode()}",
            "media_store_path": "media",
            "log_config": "log.yaml",
            "registration_shared_secret": self._secret,
            "macaroon_secret_key": self._secret,
            "modules": [
                {"module": "word_filter.WordFilter", "config": {"folder": str(self.folder)}}
            ],
            "bcrypt_rounds": 4,
            "presence": {"enabled": False},
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            # rc_message keeps its default, and is lifted for each user who should not have it.
            "rc_login": dict.fromkeys(["address", "account", "failed_attempts"], ample),
            "rc_joins": {"local": ample},
            "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], ample),
            "rc_room_creation": ample,
        }
        # Synapse runs in this folder, and so can import from it.
        shutil.copy(matrix_filter.__file__, self.folder / "word_filter.py")
        logging = {
            "version": 1,
            "handlers": {"stderr": {"class": "logging.StreamHandler"}},
            "root": {"level": "WARNING", "handlers": ["stderr"]},
        }
        for name, content in ("homeserver.yaml", config), ("log.yaml", logging):
            (self.folder / name).write_text(json.dumps(content), encoding="utf-8")

    def _log_tail(self):
        return (self.folder / "synapse.log").read_text(encoding="utf-8", errors="replace")[-3000:]


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture
async def matrix_room(synapse):
    return await synapse.room()
