"""What every command does first."""

import os
import sys
from pathlib import Path

from mojiokoshi_relay.app.connections import Connections
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.config.adapters import installed_adapters
from mojiokoshi_relay.config.errors import suggestion
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.parsing import Report
from mojiokoshi_relay.util import logs
from mojiokoshi_relay.util.disk import nearest_folder
from mojiokoshi_relay.util.errors import UsageError
from mojiokoshi_relay.util.text import normalised


def configured(file: Path, level: str | None = "error") -> Config:
    """Reads the config and sets up the log, at `level` unless that is None."""
    config = load(file)
    start_logging(config, level)
    return config


def start_logging(config: Config, level: str | None) -> None:
    packages = {each.module.partition(".")[0] for each in installed_adapters().values()}
    logs.configure(level or _level(config), config.top.log_format, packages)


def _level(config: Config) -> str:
    # A log line among the console's would put its corrections on the wrong row.
    on_console = any(each.adapter_name == "console" for each in config.destinations.values())
    shares_screen = on_console and sys.stdout.isatty() and sys.stderr.isatty()
    chosen = "log_level" in config.top.model_fields_set
    return "warning" if shares_screen and not chosen else config.top.log_level


def destination_named(config: Config, given: str) -> Destination:
    for name in (given, normalised(given)):
        if name in config.destinations:
            return config.destinations[name]
    raise UsageError(f"no destination is named {given}; {suggestion(given, config.destinations)}")


def service_api(connections: Connections, keys: SourceKeys, report: Report) -> ServiceApi:
    return ServiceApi(
        connections.service, keys.base_url, keys.key, report, None, keys.subscribe_url
    )


def can_write(file: Path) -> bool:
    """Whether the file could be made or changed, found out without making it."""
    if os.path.exists(file):
        return file.is_file() and os.access(file, os.W_OK)
    folder = nearest_folder(file)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def note(text: str) -> None:
    """For the person, and not for whatever reads the output."""
    print(text, file=sys.stderr)
