"""The command `run`."""

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, FromNow, configured


def run(from_now: FromNow = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Relay every session, until stopped."""
    from mojiokoshi_relay.cli import relaying
    from mojiokoshi_relay.daemon import process

    loaded = configured(config, level=None)
    if not (web := loaded.top.web):
        process.require_key(loaded)
    current = relaying.in_force(config, loaded)
    relaying.run_to_the_end(
        relaying.with_page(current, [web], from_now) if web else process.run(current, from_now)
    )
