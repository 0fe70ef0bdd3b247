"""The command `init`."""

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile


def init(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Ask a few questions, and write a config."""
    from mojiokoshi_relay.cli.commands.init_questions import interview

    interview(config)
