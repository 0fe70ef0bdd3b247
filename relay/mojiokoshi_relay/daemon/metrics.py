"""Prometheus metrics. Labels come from the config alone, so their number is bounded."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.source.source import Source

_LAG_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 60, 120, 600, 3600)
_OUTCOMES = ("ok", "rate_limited")

_OF_SOURCES: list[tuple[str, str, Callable[[Source], float]]] = [
    ("source_parked", "1 while it needs a person", lambda s: _is(s, "parked")),
    ("source_failing", "1 while polls fail", lambda s: _is(s, "retrying")),
    ("reconnects_total", "Sockets lost", lambda s: s.health.counts["reconnects"]),
    ("rejected_messages_total", "Unreadable messages", lambda s: s.health.record.rejected),
    ("held_seconds_today", "Time that sessions held a slot", lambda s: s.usage.today.held_seconds),
    ("connected_seconds_today", "Time on a socket", lambda s: s.usage.today.connected_seconds),
]
_OF_DESTINATIONS: list[tuple[str, str, Callable[[Worker], float]]] = [
    ("destination_parked", "1 while it needs a person", lambda w: _is(w, "parked")),
    ("destination_failing", "1 while requests fail", lambda w: _is(w, "retrying")),
    (
        "backlog_lines",
        "Lines and revisions not yet shown",
        lambda w: sum(map(w.backlog_size, w.feeds)),
    ),
    (
        "possible_duplicates_total",
        "Posts sent again without knowing whether the first arrived",
        lambda w: w.health.record.possible_duplicates,
    ),
]


class Metrics(Collector):
    def __init__(
        self,
        config: Callable[[], Config],
        relay: Callable[[], Relay | None],
        store_works: Callable[[], bool],
        configs_differ: Callable[[], bool] = lambda: False,
    ) -> None:
        self._config, self._relay, self._store_works = config, relay, store_works
        self._configs_differ = configs_differ
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._histograms = {
            False: self._histogram("lag_seconds", "From a line's arrival until it is readable"),
            True: self._histogram("correction_lag_seconds", "From a revision until it is shown"),
        }

    def observe_lag(self, destination: Destination, revision: bool, seconds: float) -> None:
        self._histograms[revision].labels(destination.adapter_name).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        # A series that first appears with its first event hides that event from `rate`.
        for each in self._config().destinations.values():
            for histogram in self._histograms.values():
                histogram.labels(each.adapter_name)
        relay = self._relay()
        yield GaugeMetricFamily(
            "moji_relay_active", "0 on a standby", bool(relay and relay.is_active)
        )
        yield GaugeMetricFamily("moji_relay_store_up", "0 while it fails", self._store_works())
        differ = self._configs_differ()
        yield GaugeMetricFamily("moji_relay_configs_differ", "1 while another's differs", differ)
        held = _family("source_held", "1 on the relay that runs it", "source")
        for name in self._config().sources:
            held.add_metric([name], bool(relay and name in relay.sources))
        yield held
        if relay is None:
            return
        for name, about, of_source in _OF_SOURCES:
            family = _family(name, about, "source")
            for label, source in relay.sources.items():
                family.add_metric([label], of_source(source))
            yield family
        for name, about, of_worker in _OF_DESTINATIONS:
            family = _family(name, about, "destination")
            for label, worker in relay.workers.items():
                family.add_metric([label], of_worker(worker))
            yield family
        yield _sessions(relay)
        yield _requests(relay)

    def _histogram(self, name: str, about: str) -> Histogram:
        return Histogram(
            f"moji_relay_{name}", about, ["adapter"], registry=self.registry, buckets=_LAG_BUCKETS
        )


def _is(part: Source | Worker, state: str) -> bool:
    return part.health.record.state == state


def _sessions(relay: Relay) -> Metric:
    family = _family(
        "sessions", "Live sessions, by the state of our subscription", "source", "state"
    )
    for name, source in relay.sources.items():
        states = Counter(connected=0)
        states.update(each.session.state for each in source.slots.subscriptions.values())
        for state, count in states.items():
            family.add_metric([name, state], count)
    return family


def _requests(relay: Relay) -> Metric:
    family = _family("requests_total", "Posts, edits and uploads", "destination", "outcome")
    for name, worker in relay.workers.items():
        for outcome, count in {**dict.fromkeys(_OUTCOMES, 0), **worker.health.counts}.items():
            family.add_metric([name, outcome], count)
    return family


def _family(name: str, about: str, *labels: str) -> CounterMetricFamily | GaugeMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"moji_relay_{name}", about, labels=labels)
