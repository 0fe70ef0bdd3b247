"""Where `moji-relay` begins."""

import sys

from mojiokoshi_relay.util.hangup import keep_hangups


def main() -> None:
    # Before the imports, which take most of a start.
    if sys.argv[1:2] in (["run"], ["open"]):
        keep_hangups()
    from mojiokoshi_relay import cli

    cli.main()


if __name__ == "__main__":
    main()
