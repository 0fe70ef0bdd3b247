"""The options that commands share, and what each does first."""

import sys
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mojiokoshi_relay.util.translation import DEFAULT_LANGUAGE, translated

if TYPE_CHECKING:
    from mojiokoshi_relay.config import Config
    from mojiokoshi_relay.store.side_connection import SideConnection

_language: ContextVar[str] = ContextVar("language", default=DEFAULT_LANGUAGE)


def speak(language: str) -> None:
    """Sets the language of whatever this command says to the person from now on."""
    _language.set(language)


def _speak_as_in(file: Path) -> Path:
    from mojiokoshi_relay.config.language import language_of

    speak(language_of(file))
    return file


ConfigFile = Annotated[
    Path,
    typer.Option(
        "--config",
        envvar="MOJI_RELAY_CONFIG",
        metavar="FILE",
        help="The config file.",
        # A command may refuse its arguments before it reads the config.
        callback=_speak_as_in,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SessionId = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="The meeting. By default, the latest.")
]
LineId = Annotated[str, typer.Argument(metavar="LINE_ID", help="As `lines` lists it.")]
FromNow = Annotated[
    bool, typer.Option("--from-now", help="Never post what was not heard before this start.")
]

DEFAULT_CONFIG = Path("config.toml")


def configured(file: Path, level: str | None = "error") -> "Config":
    """Reads the config and sets up the log. A `level` of None logs as a running relay does."""
    import structlog

    from mojiokoshi_relay.config.load import load

    start_logging(config := load(_speak_as_in(file)), level)
    speak(config.top.language)
    for warning in () if level else config.warnings:
        structlog.get_logger().warning(warning)
    return config


def configured_for_the_store(file: Path) -> "Config":
    """Reads the config for a command that only writes to the store, without the slow imports.

    It loads no adapter, and does not set up the log.
    """
    from mojiokoshi_relay.config.load import load

    config = load(_speak_as_in(file), with_adapters=False)
    speak(config.top.language)
    return config


def store_of(config: "Config", create: bool = False) -> "SideConnection":
    """Gives the command its one connection to the store, for use in a `with`."""
    from mojiokoshi_relay.store.side_connection import SideConnection

    return SideConnection(config.store_location(), create)


def start_logging(config: "Config", level: str | None) -> None:
    from mojiokoshi_relay.config.adapters import installed_adapters
    from mojiokoshi_relay.util import logs

    packages = {each.module.partition(".")[0] for each in installed_adapters().values()}
    logs.configure(level or _level(config), config.top.log_format, packages)


def _level(config: "Config") -> str:
    # A log line among the console adapter's lines would put its edits on the wrong row.
    on_console = any(each.adapter_name == "console" for each in config.destinations.values())
    shares_screen = on_console and sys.stdout.isatty() and sys.stderr.isatty()
    chosen = "log_level" in config.top.model_fields_set
    return "warning" if shares_screen and not chosen else config.top.log_level


def worded(text: object) -> str:
    """Translates the text into the person's language."""
    return translated(text, _language.get())


def say(text: object) -> None:
    print(worded(text), flush=True)


def note(text: object) -> None:
    """Prints to standard error, for the person and not for a program that reads the output."""
    print(worded(text), file=sys.stderr)
