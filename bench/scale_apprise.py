"""Sends lines through Apprise, `interval` apart, and prints the CPU seconds for each."""

import sys
import time

import apprise
from apprise.plugins.slack import NotifySlack

from bench.scale_rig import sample_line


def main(api_url: str, token: str, channel: str, count: str, interval: str) -> None:
    NotifySlack.api_url = api_url + "{}"
    NotifySlack.request_rate_per_sec = 0
    notifier = apprise.Apprise(f"slack://{token}/+{channel}?image=no&footer=no")
    assert notifier.notify("warming up")
    began, due = time.process_time(), time.monotonic()
    for number in range(int(count)):
        if (wait := (due := due + float(interval)) - time.monotonic()) > 0:
            time.sleep(wait)
        assert notifier.notify(": ".join(sample_line(number)))
    print((time.process_time() - began) / int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
