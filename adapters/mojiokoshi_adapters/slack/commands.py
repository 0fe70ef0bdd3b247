"""`/minutes` over Socket Mode."""

import asyncio
import logging
import math
import time
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from mojiokoshi_adapters.slack.app_token import OPEN_EVERY_SECONDS, AppToken, addresses
from mojiokoshi_adapters.slack.render import INERT, escape
from mojiokoshi_adapters.slack.workspace import address
from mojiokoshi_relay.adapter import CommandHandler, NotSent, Text

log = logging.getLogger(__name__)
# The SDK and Bolt log commands and the socket's secret URL.
_SILENT = logging.Logger("slack", logging.CRITICAL + 1)

_CONNECT_SECONDS = 15
# Slack shows an error unless it is answered within 3 s.
_ANSWER_SECONDS = 2.0
# Only a new connection is told how many there are. By then Slack should have forgotten dead ones.
RECOUNT_AFTER_SECONDS: float = OPEN_EVERY_SECONDS
RECOUNT_GAP_SECONDS = 1.0

# These replies are a last resort: the relay says both sooner, and in the readers' language.
_SLOW = "処理中です。/minutes status で確認してください。 Still working; check /minutes status."
_FAILED = "実行できませんでした。もう一度お試しください。 That did not work; please try again."


async def listen(token: AppToken, handle: CommandHandler) -> None:
    app = _app(token, handle)
    dropped_at, recount = -math.inf, False
    async with token.listening:
        while True:
            if recount := await _serve(app, token, recount):
                await asyncio.sleep(RECOUNT_GAP_SECONDS)
                continue
            # Slack renews a socket every few hours. More often is a fault, to be waited out.
            if time.monotonic() - dropped_at < OPEN_EVERY_SECONDS:
                raise NotSent(Text("Slack keeps closing the connection for /minutes"))
            dropped_at = time.monotonic()


def _app(token: AppToken, handle: CommandHandler) -> AsyncApp:
    # Answers go back over the socket, so Bolt need not check a bot token within the 3 s.
    async def authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)

    async def answer(place: str, words: str) -> str:
        try:
            return await handle(place, words)
        except Exception as error:
            # Only the type: the text might quote what was typed.
            log.error("/minutes failed in %s (%s)", place, type(error).__name__)
            return _FAILED

    async def answer_all(command: dict[str, Any]) -> str:
        # In a shared channel or an organisation, `team_id` need not be the one in our address.
        channel, words = command["channel_id"], command.get("text", "").strip()
        if not (places := addresses(token.api.http, channel)):
            # The command may be for a relay that connected after us, and the reply should say so.
            await token.count_connections()
            places = {address(command["team_id"], channel)}
        replies = await asyncio.gather(*(answer(place, words) for place in sorted(places)))
        return " ".join(dict.fromkeys(replies))

    async def minutes(ack: AsyncAck, command: dict[str, Any]) -> None:
        work = asyncio.ensure_future(answer_all(command))
        await asyncio.wait([work], timeout=_ANSWER_SECONDS)
        reply = work.result() if work.done() else _SLOW
        await ack({"response_type": "ephemeral", "text": escape(reply), **INERT})
        # A slow pause must still happen.
        await work

    app = AsyncApp(
        name="mojiokoshi-relay",
        # Bolt wants a client, though it makes no call with it.
        client=AsyncWebClient(token.api.token, token.api.url, retry_handlers=[], logger=_SILENT),
        logger=_SILENT,
        authorize=authorize,
        request_verification_enabled=False,
    )
    app.command("/minutes")(minutes)
    return app


async def _serve(app: AsyncApp, token: AppToken, recount: bool) -> bool:
    """Holds one connection until it ends. Gives True if we ended it to recount the connections."""
    url = await token.socket_url()
    ended, crowded = asyncio.Event(), asyncio.Event()

    async def end(force: bool = False) -> None:
        ended.set()

    async def end_to_recount() -> None:
        await crowded.wait()
        await asyncio.sleep(RECOUNT_AFTER_SECONDS)
        ended.set()

    async def hear(client: object, frame: dict[str, Any], raw: str | None) -> None:
        count = frame.get("num_connections")
        if frame.get("type") == "hello" and isinstance(count, int):
            token.greeted(count, recount=recount)
            if count > 1 and not recount:
                crowded.set()

    handler = AsyncSocketModeHandler(app, token.api.token)
    handler.client.message_listeners.append(hear)
    handler.client.wss_uri = url
    # The relay's session knows the proxies and certificates. The SDK is to close only its own.
    own, handler.client.proxy = handler.client.aiohttp_client_session, None
    handler.client.aiohttp_client_session = token.api.http
    # Left alone the SDK reconnects for ever and in silence, even with a revoked token.
    handler.client.connect_to_new_endpoint = end  # type: ignore[method-assign]
    timer = asyncio.create_task(end_to_recount())
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await handler.connect_async()  # type: ignore[no-untyped-call]
        await ended.wait()
        return timer.done()
    except TimeoutError:
        raise NotSent(Text("cannot open Slack's connection for /minutes")) from None
    finally:
        timer.cancel()
        handler.client.aiohttp_client_session = own
        await handler.close_async()  # type: ignore[no-untyped-call]
