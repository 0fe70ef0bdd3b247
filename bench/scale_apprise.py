"""Sends lines through Apprise, and prints the CPU seconds that it took for each."""

import sys
import time

import apprise
from apprise.plugins.slack import NotifySlack

from bench.scale_rig import sample_line


def main(api_url: str, token: str, channel: str, count: str) -> None:
    NotifySlack.api_url = api_url + "{}"
    NotifySlack.request_rate_per_sec = 0
    notifier = apprise.Apprise(f"slack://{token}/+{channel}?image=no&footer=no")
    assert notifier.notify("warming up")
    began = time.process_time()
    for number in range(int(count)):
        assert notifier.notify(": ".join(sample_line(number)))
    print((time.process_time() - began) / int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
