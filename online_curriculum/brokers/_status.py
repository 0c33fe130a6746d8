"""What operators see: a line in the log, and the same figures for Prometheus."""

from __future__ import annotations

import statistics
import time
import typing
from collections.abc import Iterator
from typing import Any

from online_curriculum._extras import require
from online_curriculum.brokers._client import log
from online_curriculum.brokers._state import ConsumerState
from online_curriculum.gate import GateState
from online_curriculum.learners import core_of
from online_curriculum.models import leader
from online_curriculum.teachers import current_rate

_LOG_SECONDS = 10.0
# With many keys the figures take long to gather, and may have this share of the time.
_SHARE = 0.02
_KEYS_LISTED = 10

_COUNTERS = {
    "seen": "Labelled or unreadable messages that have reached the gate",
    "learned": "Events learned",
    "dropped": "Events judged to be faults, or pushed out by a limit",
    "rejected": "Messages that could not be read or learned",
    "unlabelled": "Messages that got a prediction only",
    "redelivered": "Messages recognised and passed over",
    "retired": "Keys that were forgotten as idle",
    "late_labels": "Labels that came after their row had been given the default",
    "wrong_times": "Times far ahead, which did not move the clock",
    "lost": "Messages that the broker removed before they were read",
}
_GAUGES = {
    "held": "Events that wait for the gate's verdict",
    "keys": "Keys that have a model",
    "keys_in_quarantine": "Keys whose gate is holding a run",
    "keys_alerting": "Keys, or the one stream, with an open alert",
    "waiting": "Messages that have been fetched, but not yet predicted",
    "unjoined": "Rows that wait for their label, or labels for their row",
    "competence": "The highest difficulty within reach, from 0 to 1",
    "oldest_held_seconds": "How long the oldest held event has been held",
    "learning_rate": "The rate at which the model learns its next event",
    "error": "The recent mean absolute error, or error rate, over all labelled events",
    "passed_error": "The same over the events that the gate passed at once",
    "copy_answering": "Models for which a copy gives the predictions",
    "diverged": "Models that have been seen to diverge",
    "connected": "Whether the source is open",
}


class Status:
    """Figures are taken between messages, so that the server's thread never reads the model."""

    def __init__(self, state: ConsumerState) -> None:
        self._state = state
        self._log_at = self._gather_at = 0.0
        self._server: Any = None
        # Counters start from 0 in each process. After a crash the totals step back to those of
        # the checkpoint, and Prometheus would take all of that for growth since a reset.
        self._figures = self._at_start = _figures(state, connected=False)

    def serve(self, host: str, port: int) -> None:
        prometheus = require("prometheus_client", "metrics")
        registry = prometheus.CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = prometheus.start_http_server(port, host, registry)
        except OSError as error:
            raise OSError(f"metrics cannot be served on {host}:{port}: {error}") from error

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def update(self, *, connected: bool, is_last: bool = False) -> None:
        started = time.monotonic()
        if connected and started < self._gather_at and len(self._state.learners) > 1:
            return
        self._figures = figures = _figures(self._state, connected=connected)
        self._gather_at = started + (time.monotonic() - started) / _SHARE
        if is_last or time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + _LOG_SECONDS
            line = " ".join(
                f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
                for name, value in figures.items()
                if value is not None
            )
            log.info("%s", line, extra={"status": figures})

    def collect(self) -> Iterator[Any]:
        core, figures = require("prometheus_client.core", "metrics"), self._figures
        for name, meaning in (_COUNTERS | _GAUGES).items():
            if (value := figures.get(name)) is None:
                continue
            family = core.GaugeMetricFamily
            if name in _COUNTERS:
                family, value = core.CounterMetricFamily, value - (self._at_start.get(name) or 0)
            yield family(f"online_curriculum_{name}", meaning, value=value)
        states = core.GaugeMetricFamily(
            "online_curriculum_state", "1 for the gate's present state", labels=["state"]
        )
        for state in typing.get_args(GateState):
            states.add_metric([state], state == figures["state"])
        yield states


def _figures(state: ConsumerState, *, connected: bool) -> dict[str, Any]:
    figures: dict[str, Any] = dict(state.sides[0].counts())
    figures |= {"competence": None, "state": "warming_up", "learning_rate": None}
    figures |= {"error": None, "passed_error": None, "copy_answering": 0, "diverged": 0}
    figures |= {name: total / count for name, (total, count) in state.errors.items()}
    stats = [learner.stats for learner in state.learners.values()]
    states = [one.state for one in stats]
    if cores := list(map(core_of, state.learners.values())):
        figures["competence"] = statistics.fmean(one.competence for one in stats)
        figures["state"] = next(one for one in ("quarantine", "open", states[0]) if one in states)
        figures["learning_rate"] = current_rate(cores[0].model)
        figures["teacher"] = leader(cores[0].model)
        figures["copy_answering"] = sum(core.answers.model is not core.model for core in cores)
        figures["diverged"] = sum(bool(core.watch.message) for core in cores)
    roles = state.schema.options.roles if state.schema else {}
    if "key" in roles:
        figures |= {"keys": len(stats), "keys_in_quarantine": states.count("quarantine")}
        figures["retired"] = state.sides[0].retired["keys"]
    if alerted := [key for key in state.learners if state.alerting.open_kinds(key)]:
        figures["alerting"] = [key for key in alerted[:_KEYS_LISTED] if key is not None] or None
    figures["keys_alerting"] = len(alerted) if state.alerting.watches else None
    now = time.time()
    oldest = min(
        (next(iter(since.values()), now) for since in state.held_since.values()), default=now
    )
    return figures | {
        "oldest_held_seconds": max(0.0, now - oldest),
        "waiting": len(state.waiting) + len(state.merge) + len(state.sample) + len(state.misfits),
        "unjoined": len(state.join.halves) if "id" in roles else None,
        "late_labels": state.join.late if "id" in roles else None,
        "wrong_times": state.clock.wrong_times if state.clock.time is not None else None,
        "unlabelled": state.unlabelled,
        "redelivered": state.redelivered,
        "lost": state.lost,
        "connected": int(connected),
    }
