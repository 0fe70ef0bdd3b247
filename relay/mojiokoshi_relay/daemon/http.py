"""The routes behind `listen`: webhooks, health and metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from standardwebhooks import WebhookVerificationError

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.addresses import unbindable
from mojiokoshi_relay.config.keys import Address
from mojiokoshi_relay.service.webhooks import verifier
from mojiokoshi_relay.util.errors import FixNeeded

log = structlog.get_logger()

MOST_BODY_BYTES = 2**20
MOST_HEADER_BYTES = 2**18
"""The largest header. A browser sends every port all its host's cookies, up to about this size."""


class Served(Protocol):
    @property
    def config(self) -> Config:
        """The config in force."""

    @property
    def role(self) -> str: ...

    @property
    def store_works(self) -> bool: ...

    def poll_now(self, source: str) -> None:
        """Asks for one poll, without waiting for it."""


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
        except FixNeeded as problem:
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
        # Anyone can send a bad webhook, so this logs only once until the next valid webhook.
        if name not in self._complained:
            self._complained.add(name)
            log.warning("refused a webhook", source=name, cause=cause, fix=fix)
