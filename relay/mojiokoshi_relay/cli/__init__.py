"""The `moji-relay` command. Each command imports its own work, so that `--help` is quick."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mojiokoshi_relay.util.errors import AdapterError, UsageError, explained, unexpected

app = typer.Typer(
    help="Relays live transcripts from mojiokoshi-kun to Slack, Discord and Matrix.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ConfigFile = Annotated[
    Path,
    typer.Option("--config", envvar="MOJI_RELAY_CONFIG", metavar="FILE", help="The config file."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DestinationName = Annotated[str, typer.Argument(metavar="DESTINATION", help="Its name.")]
FromNow = Annotated[
    bool, typer.Option("--from-now", help="Never post what was not heard before this start.")
]

_DEFAULT = Path("config.toml")


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"moji-relay {version('mojiokoshi-relay')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Those that come before a command."""


@app.command()
def init(config: ConfigFile = _DEFAULT) -> None:
    """Ask a few questions, and write a config."""
    from mojiokoshi_relay.cli.commands import init

    init.init(config)


@app.command()
def demo(
    speed: Annotated[float, typer.Option(min=0.1, help="How many times faster to speak.")] = 1.5,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Post to this config's real channels.")
    ] = None,
) -> None:
    """Play a sample meeting to the terminal. Needs no account."""
    from mojiokoshi_relay.cli.commands import run

    run.demo(config, speed)


@app.command()
def check(
    offline: Annotated[bool, typer.Option("--offline", help="Only read the config.")] = False,
    config: ConfigFile = _DEFAULT,
) -> None:
    """Try the config without posting. Calls every source and destination."""
    from mojiokoshi_relay.cli.commands import check

    check.check(config, offline)


@app.command()
def run(from_now: FromNow = False, config: ConfigFile = _DEFAULT) -> None:
    """Relay every session, until stopped."""
    from mojiokoshi_relay.cli.commands import run

    run.run(config, from_now)


@app.command()
def join(
    url: Annotated[str | None, typer.Argument(help="The overlay link from /link.")] = None,
    to: Annotated[
        list[str] | None, typer.Option(metavar="DESTINATION", help="Only here. May be repeated.")
    ] = None,
    from_now: FromNow = False,
    config: ConfigFile = _DEFAULT,
) -> None:
    """Relay one session from its overlay link. Needs no API key."""
    from mojiokoshi_relay.cli.commands import run

    run.join(config, url, to or [], from_now)


@app.command()
def sessions(as_json: AsJson = False, config: ConfigFile = _DEFAULT) -> None:
    """List the service's sessions. Shows their fields, and where each would go."""
    from mojiokoshi_relay.cli.commands import sessions

    sessions.sessions(config, as_json)


@app.command()
def status(as_json: AsJson = False, config: ConfigFile = _DEFAULT) -> None:
    """Say whether it is working, and if not, why."""
    from mojiokoshi_relay.cli.commands import status

    status.status(config, as_json)


@app.command()
def pause(
    destination: DestinationName,
    until_resumed: Annotated[
        bool, typer.Option("--until-resumed", help="Do not end with the meeting.")
    ] = False,
    config: ConfigFile = _DEFAULT,
) -> None:
    """Go off the record. What is said now never reaches this destination."""
    from mojiokoshi_relay.cli.commands import pause

    pause.pause(config, destination, until_resumed)


@app.command()
def resume(destination: DestinationName, config: ConfigFile = _DEFAULT) -> None:
    """Go back on the record."""
    from mojiokoshi_relay.cli.commands import pause

    pause.resume(config, destination)


@app.command()
def export(
    session_id: Annotated[str | None, typer.Argument(help="By default, the latest.")] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", help="By default, as --output's extension says, or text."),
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here.")] = None,
    links: Annotated[
        bool, typer.Option("--links", help="Ask the service for download links instead.")
    ] = False,
    shown_at: Annotated[
        str | None,
        typer.Option("--as", metavar="DESTINATION", help="Only what this destination shows."),
    ] = None,
    config: ConfigFile = _DEFAULT,
) -> None:
    """Write out a stored transcript."""
    from mojiokoshi_relay.cli.commands import export

    export.export(config, session_id, form, output, links, shown_at)


def main() -> None:
    # Redirected output on Windows defaults to a code page that lacks most of what is said.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except AdapterError as error:
        sys.exit(f"error: {explained(error)}")
    except Exception as error:
        # No traceback: its messages could quote a secret or speech.
        sys.exit(f"error: {unexpected(error)}. Fix: report this as a bug")
