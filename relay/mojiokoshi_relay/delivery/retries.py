"""When one feed may try again, so that its trouble holds up no other. Times are monotonic."""

from dataclasses import dataclass

from mojiokoshi_relay.util.waiting import backoff


@dataclass(slots=True)
class Retry:
    longest_seconds: float
    at: float = 0
    failures: int = 0

    def failed(self, now: float, stated: float | None = None) -> None:
        self.failures += 1
        self.at = now + max(stated or 0, backoff(self.failures, 0.5, self.longest_seconds))

    def succeeded(self) -> None:
        self.at = self.failures = 0
