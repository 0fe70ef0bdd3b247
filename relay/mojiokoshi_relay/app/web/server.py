"""The routes behind `listen`: webhooks, health and metrics."""

import base64
import errno
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal, Protocol

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from standardwebhooks import Webhook, WebhookVerificationError

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import Address
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import NeedsOperator, Problem
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.system_words import system_words

log = structlog.get_logger()

MOST_BODY_BYTES = 2**20
MOST_HEADER_BYTES = 2**18
"""A browser sends every port the cookies of all programs on its host, up to about this much."""

_PAGE_PORT_IN_USE = Problem(
    "cannot serve the page on {place} ({why})",
    "stop what is using that port, or give another address in `web` or with --port",
)
_BAD_PAGE_ADDRESS = Problem(
    "cannot serve the page on {place} ({why})",
    "give `web` an address of this computer, and a port above 1023",
)


class Served(Protocol):
    @property
    def config(self) -> Config:
        """The one in force."""

    @property
    def role(self) -> str: ...

    @property
    def store_works(self) -> bool: ...

    def poll_now(self, source: str) -> None:
        """Asks for one poll, without waiting for it."""


def verifier(secret: Secret) -> Webhook:
    # The library takes any text, dropping what is not base64, and then refuses every event.
    text = secret.reveal().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < 16:
        raise problems.BAD_WEBHOOK_SECRET.error()
    return Webhook(key)


def unbindable(key: Literal["listen", "web"], address: Address, error: Exception) -> NeedsOperator:
    """What `check` and `run` alike say of an address that cannot be listened on."""
    if not isinstance(error, OSError):
        return problems.BAD_HOST.error(place=address)
    if error.errno == errno.EADDRINUSE:
        problem = problems.PORT_IN_USE if key == "listen" else _PAGE_PORT_IN_USE
    else:
        problem = problems.BAD_ADDRESS if key == "listen" else _BAD_PAGE_ADDRESS
    return problem.error(place=address, why=system_words(error))


def runner_of(app: web.Application, shutdown_seconds: float) -> web.AppRunner:
    return web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=shutdown_seconds,
        auto_decompress=False,
        max_field_size=MOST_HEADER_BYTES,
        max_headers=128,
    )


@asynccontextmanager
async def listening(
    address: Address, served: Served, registry: CollectorRegistry
) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text=f"{served.role}\n")

    async def readyz(_: web.Request) -> web.Response:
        if not served.store_works:
            return web.Response(status=503, text="the store does not answer\n")
        return web.Response(text=f"{served.role}\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(registry), headers=headers)

    app = web.Application(client_max_size=MOST_BODY_BYTES)
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    app.router.add_get("/metrics", metrics)
    app.router.add_post("/webhooks/{source}", _Webhooks(served).receive)
    runner = runner_of(app, shutdown_seconds=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port).start()
        except (OSError, UnicodeError) as error:
            raise unbindable("listen", address, error) from None
        yield
    finally:
        await runner.cleanup()


class _Webhooks:
    def __init__(self, served: Served) -> None:
        self._served = served
        self._complained: set[str] = set()

    async def receive(self, request: web.Request) -> web.Response:
        name, sources = request.match_info["source"], self._served.config.sources
        if not (secret := name in sources and sources[name].webhook_secret):
            return web.Response(status=404, text="no source of this name has a webhook_secret\n")
        body = await request.read()
        try:
            verifier(secret).verify(body, dict(request.headers), json_parse=False)
        except NeedsOperator as problem:
            self._complain(name, str(problem), problem.fix)
            return web.Response(status=503, text="webhook_secret is unusable\n")
        except (WebhookVerificationError, ValueError):
            fix = "if it came from the service, check webhook_secret and this machine's clock"
            self._complain(name, "its signature is wrong or too old", fix)
            return web.Response(status=401, text="the signature is wrong or too old\n")
        self._complained.discard(name)
        self._served.poll_now(name)
        return web.Response(status=204)

    def _complain(self, name: str, cause: str, fix: str) -> None:
        # Once until the next good one, since anyone can send these.
        if name not in self._complained:
            self._complained.add(name)
            log.warning("refused a webhook", source=name, cause=cause, fix=fix)
