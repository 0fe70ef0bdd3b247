"""`check`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, configured
from mojiokoshi_relay.util.errors import Problem, UsageError, explained
from mojiokoshi_relay.util.text import short_name

if TYPE_CHECKING:
    from mojiokoshi_relay.app.check import Finding
    from mojiokoshi_relay.config import Config


def check(
    offline: Annotated[bool, typer.Option("--offline", help="Only read the config.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Try the config without posting. Calls every source and destination."""
    from mojiokoshi_relay.app.check import without_connecting

    warn(loaded := configured(config))
    if offline and (faults := list(without_connecting(loaded))):
        raise UsageError("\n".join(map(_worded, faults)))
    print(f"ok       config {config}")
    if not (offline or asyncio.run(try_all(loaded))):
        sys.exit(1)


def warn(config: "Config") -> None:
    for warning in config.warnings:
        print(f"warning  {warning}")


async def try_all(config: "Config") -> bool:
    from mojiokoshi_relay.app.check import findings

    passed = True
    async for finding in findings(config):
        print(f"{finding.verdict:9}{_worded(finding)}", flush=True)
        passed &= finding.verdict != "FAILED"
    return passed


def _worded(finding: "Finding") -> str:
    text = explained(finding.detail) if isinstance(finding.detail, Problem) else finding.detail
    return f"{finding.subject}: {short_name(text, 500 if finding.verdict == 'ok' else 2000)}"
