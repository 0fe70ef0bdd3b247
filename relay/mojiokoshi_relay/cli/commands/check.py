"""The command `check`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, configured, worded
from mojiokoshi_relay.util.errors import Problem, UsageError, explained
from mojiokoshi_relay.util.text import short_name
from mojiokoshi_relay.util.translation import Text, joined

if TYPE_CHECKING:
    from mojiokoshi_relay.actions.check import Finding
    from mojiokoshi_relay.config import Config


def check(
    offline: Annotated[bool, typer.Option("--offline", help="Only read the config.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Try the config without posting. Calls every source and destination."""
    from mojiokoshi_relay.actions.check import without_connecting

    warn(loaded := configured(config))
    if offline and (faults := list(without_connecting(loaded))):
        raise UsageError(joined("\n", map(_row, faults)))
    print(f"{'ok':9}" + worded(Text("config {file}", file=config)))
    if not (offline or asyncio.run(try_all(loaded))):
        sys.exit(1)


def warn(config: "Config") -> None:
    for warning in config.warnings:
        print(f"warning  {worded(warning)}")


async def try_all(config: "Config") -> bool:
    from mojiokoshi_relay.actions.check import findings

    passed = True
    async for finding in findings(config):
        print(f"{finding.verdict:9}{_row(finding)}", flush=True)
        passed &= finding.verdict != "FAILED"
    return passed


def _row(finding: "Finding") -> str:
    text = explained(finding.detail) if isinstance(finding.detail, Problem) else finding.detail
    most = 500 if finding.verdict == "ok" else 2000
    return f"{worded(finding.subject)}: {short_name(worded(text), most)}"
