"""Prometheus metrics. Each scrape reads the workers, so an app that has gone leaves no series."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from reconciler.daemon.observer import Observer
from reconciler.daemon.worker import Worker
from reconciler.model.health import Health
from reconciler.model.results import Result

if TYPE_CHECKING:
    from reconciler.daemon.main import Daemon

_APP = ("app", "cluster")
_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)


@dataclass
class _Totals:
    passes: int = 0
    failures: int = 0
    changes: int = 0
    repairs: int = 0
    last_success: float = 0
    failing: bool = False


@dataclass(frozen=True)
class _Row:
    worker: Worker
    result: Result
    totals: _Totals


def _is_paused(row: _Row) -> bool:
    instance = row.worker.instance
    pause = instance.store.orders.pause if instance else None
    return bool(pause and pause.active)


_GAUGES: dict[str, tuple[str, Callable[[_Row], float]]] = {
    "failed": ("1 when the last pass failed.", lambda row: row.totals.failing),
    "degraded": ("1 when a wait failed.", lambda row: row.result.health is Health.DEGRADED),
    "paused": ("1 during a pause.", _is_paused),
    "blocked": ("1 while a dependency is awaited.", lambda row: bool(row.worker.blocked_by)),
    "held_changes": (
        "Changes that wait for approval, a window or the end of a pause.",
        lambda row: len(row.result.held),
    ),
    "drifted_objects": ("Drift left as it is.", lambda row: len(row.result.unrepaired)),
    "fights": ("Objects whose repairs are slowed.", lambda row: row.worker.fights),
    "last_success_timestamp_seconds": (
        "When the last pass without an error ended.",
        lambda row: row.totals.last_success,
    ),
}
_COUNTERS: dict[str, tuple[str, Callable[[_Row], float]]] = {
    "passes": ("Passes.", lambda row: row.totals.passes),
    "failures": ("Passes that failed.", lambda row: row.totals.failures),
    "changes": ("Objects created, updated or deleted.", lambda row: row.totals.changes),
    "repairs": ("Changes that repaired drift.", lambda row: row.totals.repairs),
}


class Metrics(Observer):
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._totals: WeakKeyDictionary[Worker, _Totals] = WeakKeyDictionary()
        self._deliveries: Counter[int] = Counter()
        self._registry = prometheus.CollectorRegistry()
        self._seconds = prometheus.Histogram(
            "reconciler_pass_seconds", "Waits included.", buckets=_BUCKETS, registry=self._registry
        )
        prometheus.ProcessCollector(registry=self._registry)

    def finished(self, worker: Worker, result: Result, before: Result | None) -> None:
        totals = self._totals.setdefault(worker, _Totals())
        made = result.made
        totals.passes += 1
        totals.failures += bool(result.errors)
        totals.changes += len(made)
        totals.repairs += sum(change.drift for change in made)
        if result.errors:
            totals.failing = True
        elif not result.superseded:
            totals.failing, totals.last_success = False, worker.finished_at
        if "total" in result.seconds:
            self._seconds.observe(result.seconds["total"])

    def delivered(self, status: int) -> None:
        self._deliveries[status] += 1

    def text(self) -> bytes:
        return prometheus.generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._registry.collect()
        yield from self._of_daemon()
        # Each app is told of by the one replica that works on it.
        rows = [
            _Row(worker, worker.result or Result(worker.name), self._totals.get(worker, _Totals()))
            for worker in self._daemon.supervisor.workers.values()
            if worker.is_ours
        ]
        for kind, table in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS)):
            for name, (meaning, read) in table.items():
                family = kind(f"reconciler_app_{name}", meaning, labels=_APP)
                for row in rows:
                    family.add_metric(
                        (row.worker.name, _cluster(row.worker.slot.cluster)), read(row)
                    )
                yield family

    def _of_daemon(self) -> Iterator[Metric]:
        daemon = self._daemon
        valid = not daemon.config_problems
        yield GaugeMetricFamily(
            "reconciler_config_valid", "0 while a bad config is ignored.", valid
        )
        connected = GaugeMetricFamily(
            "reconciler_cluster_connected", "1 while the cluster answers.", labels=["cluster"]
        )
        for cluster_loop in daemon.supervisor.cluster_loops:
            if cluster_loop.workers:
                connected.add_metric([_cluster(cluster_loop.cluster)], cluster_loop.connected)
        yield connected
        webhooks = CounterMetricFamily("reconciler_webhooks", "Deliveries.", labels=["code"])
        for status, count in sorted(self._deliveries.items()):
            webhooks.add_metric([str(status)], count)
        yield webhooks


def _cluster(key: str) -> str:
    """The config's name, which unlike the host is known before a connection is made."""
    return key or "default"
