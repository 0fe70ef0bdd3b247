"""`run`."""

from mojiokoshi_relay.cli.common import DEFAULT_CONFIG, ConfigFile, FromNow, configured


def run(from_now: FromNow = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Relay every session, until stopped."""
    from mojiokoshi_relay.app import daemon
    from mojiokoshi_relay.cli import relaying

    loaded = configured(config, level=None)
    if not (web := loaded.top.web):
        daemon.require_key(loaded)
    current = relaying.in_force(config, loaded)
    relaying.run_to_the_end(
        relaying.with_page(current, [web], from_now) if web else daemon.run(current, from_now)
    )
