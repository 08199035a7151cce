"""Prometheus metrics. No label takes a value that a client can make up."""

import os
from functools import cache
from typing import Any

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from toolwire.core.notes import Note
from toolwire.gateway.visit import Visit

CONTENT_TYPE = prometheus.CONTENT_TYPE_PLAIN_0_0_4

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = prometheus.CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "toolwire", "registry": self._registry}

        def counter(name: str, words: str, *labels: str) -> Any:
            return cache(prometheus.Counter(name, words, labels, **shared).labels)

        self._requests = counter("requests", "Requests.", "client", "dialect", "status")
        self._attempts = counter("upstream_requests", "Requests sent on.", "provider", "outcome")
        self._tokens = counter("tokens", "Tokens used.", "client", "provider", "kind")
        self._notes = counter("notes", "Notes on requests and replies.", "code")
        self._seconds = prometheus.Histogram(
            "request_seconds", "Time to the end of a response.", buckets=_SECONDS, **shared
        )
        self.in_flight = prometheus.Gauge(
            "in_flight", "Requests being answered.", multiprocess_mode="livesum", **shared
        )
        self.lines_lost = prometheus.Counter("log_lines_lost", "Unwritten log lines.", **shared)

    def record(self, visit: Visit, notes: list[Note], seconds: float) -> None:
        self._requests(visit.client, visit.endpoint.dialect, visit.status).inc()
        self._seconds.observe(seconds)
        for code in {note.code for note in notes}:
            self._notes(code).inc()
        for attempt in visit.exchange.attempts:
            provider, usage = attempt.model.partition(":")[0], attempt.usage
            left = attempt.error in ("CancelledError", "Abandoned")
            self._attempts(provider, "cancelled" if left else attempt.error or "ok").inc()
            counts = usage.input_tokens, usage.output_tokens, usage.cached_tokens
            for kind, count in zip(("input", "output", "cached"), counts, strict=True):
                if count > 0:
                    self._tokens(visit.client, provider, kind).inc(count)

    def page(self) -> bytes:
        """The metrics of every worker of this gateway, added up."""
        registry = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(registry := prometheus.CollectorRegistry())  # type: ignore[no-untyped-call]
        return prometheus.generate_latest(registry)
