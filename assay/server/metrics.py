"""One worker's figures, for Prometheus."""

import os
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from assay.server.decider import Decider

_COUNTERS = {
    "requests": ("Requests that were answered.", ["route", "status"]),
    "decisions": ("Decisions that were logged, by the live version and by who made them.", ["version", "arm"]),
    "outcomes": ("Outcomes that were logged.", []),
    "absent_features": ("Requests that lacked a feature of the live version.", ["feature"]),
    "version_failures": ("Requests on which the live version failed.", ["version"]),
}
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)


class Metrics:
    """A scrape reaches one of the workers, so each series has the label `worker`, and never falls."""

    def __init__(self, decider: Decider) -> None:
        self._decider, self._worker, self._registry = decider, str(os.getpid()), CollectorRegistry()
        self._seconds = Histogram(
            "assay_request_seconds", "Time to answer.", ["worker", "route"], registry=self._registry, buckets=_SECONDS
        )
        self._registry.register(self)

    def observer(self, route: str) -> Callable[[int, float], None]:
        histogram, counts = self._seconds.labels(self._worker, route), self._decider.counts

        def observe(status: int, seconds: float) -> None:
            counts["requests", route, str(status)] += 1
            histogram.observe(seconds)

        return observe

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        counts, health = dict(self._decider.counts), self._decider.health()
        for name, (meaning, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"assay_{name}", meaning, labels=["worker", *labels])
            for (counted, *values), count in counts.items():
                if counted == name:
                    counter.add_metric([self._worker, *values], count)
            yield counter
        for name, meaning, value in (
            ("ready", "1 while decisions can be made and logged.", health.ready),
            ("policy_version", "The version that is served, or 0.", health.policy_version or 0),
            ("problems", "How many problems /health lists.", len(health.problems)),
        ):
            gauge = GaugeMetricFamily(f"assay_{name}", meaning, labels=["worker"])
            gauge.add_metric([self._worker], value)
            yield gauge
        failing = GaugeMetricFamily("assay_log_failing", "1 while it can't be written.", labels=["worker", "log"])
        for log, failure in self._decider.log_failures.items():
            failing.add_metric([self._worker, log], failure is not None)
        yield failing
