"""The command `open`."""

import asyncio
import os.path
import threading
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.common import (
    DEFAULT_CONFIG,
    ConfigFile,
    FromNow,
    configured,
    note,
    start_logging,
    store_of,
)
from mojiokoshi_relay.util.translation import Text

if TYPE_CHECKING:
    from mojiokoshi_relay.config import Config

_BROWSER_SECONDS = 5


def open(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Serve it on this port.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
    renew: Annotated[
        bool, typer.Option("--renew", help="Make a new URL, and sign everyone out.")
    ] = False,
    from_now: FromNow = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Open the web page: set up, watch and correct. Starts the relay if none is running."""
    from mojiokoshi_relay.cli import relaying
    from mojiokoshi_relay.page import serve
    from mojiokoshi_relay.store import page

    with store_of(loaded := _config_if_any(config), create=renew) as store:
        if renew:
            store.call(page.renew)
        beside = serve.has_relay(store)
        url = asyncio.run(serve.served_already(store, loaded)) if beside else None
    if url:
        advice = Text("The relay is running. This URL opens its page:")
        _announce(advice, not no_browser, url).join(_BROWSER_SECONDS)
        return
    advice = (
        Text("Another process is the relay. While this stays open, this URL opens its page:")
        if beside
        else Text("Leave this window open: it is the relay. This URL opens its page:")
    )
    current, choices = relaying.in_force(config, loaded), serve.addresses(loaded, port)
    announce = partial(_announce, advice, not no_browser)
    relaying.run_to_the_end(relaying.with_page(current, choices, from_now, announce, beside))


def _config_if_any(file: Path) -> "Config":
    from mojiokoshi_relay.config.load import refuse_quotes, unconfigured

    if os.path.lexists(file):
        return configured(file, level=None)
    refuse_quotes(file)
    start_logging(config := unconfigured(file.absolute().parent), None)
    return config


def _announce(advice: str, browses: bool, url: str) -> threading.Thread:
    import webbrowser

    from mojiokoshi_relay.page.auth import one_time_url

    note(advice)
    print(url, flush=True)
    # Other users of this computer can read the browser's command line.
    once = one_time_url(url, time.time())
    # Some browsers return only when they are closed.
    browser = threading.Thread(target=lambda: browses and webbrowser.open(once), daemon=True)
    browser.start()
    return browser
