"""What `run` and `open` share: starting the relay, with or without its page."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from mojiokoshi_relay.cli.common import start_logging
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import Address
from mojiokoshi_relay.daemon.reload.current import CurrentConfig


def in_force(file: Path, config: Config) -> CurrentConfig:
    return CurrentConfig(file, config, lambda new: start_logging(new, None))


async def with_page(
    current: CurrentConfig,
    choices: Sequence[Address],
    from_now: bool,
    announce: Callable[[str], object] | None = None,
    page_alone: bool = False,
) -> None:
    # These are slow to import, and needless for a relay without the page.
    from mojiokoshi_relay.demo.play import Samples
    from mojiokoshi_relay.page import serve

    async with aclosing(Samples()) as samples:
        await serve.run(current, choices, samples.relay, from_now, announce, page_alone)


def run_to_the_end(work: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        asyncio.run(work)
    else:
        import uvloop

        uvloop.run(work)
