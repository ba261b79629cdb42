"""Plays an incident to the shipped rules, through promtool. All times are in minutes."""

import json
import math
import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from monitoring.shipped import RULES, alerts

STEP = 0.5
FOREVER = math.inf
FIRING = 'count by (alertname, cause) (ALERTS{alertstate="firing"})'
# A series' value at a time. `None` is no sample.
Course = Callable[[float], float | None]


class Pod:
    """What Prometheus scrapes from a healthy sidecar with default settings, until it is changed."""

    def __init__(self, number: int, **labels: str) -> None:
        name = f"web-{number}"
        self.target = {"job": "sideflake", "namespace": "shop", "pod": name, "instance": name}
        self.target |= {"pool_namespace": "ids", "pool": "default"} | labels
        self.series: dict[str, Course] = {}
        self.exists: Callable[[float], bool] = lambda _: True
        self.answers: Callable[[float], bool] = lambda _: True
        # Prometheus marks the series of a vanished target as stale, unless it is restarted too.
        self.goes_stale = True
        for metric, value in {
            "build_info": 1,
            "pulse_needed": 1,
            "pulse_pod": 0,
            "lease_held": 1,
            "machine_id": number,
            "lease_remaining_seconds": 570,
            "lease_duration_seconds": 600,
            "pool_size": 256,
            "clock_skew_seconds": 0,
            "max_clock_skew_seconds": 30,
            "process_start_time_seconds": 1,
        }.items():
            self.set(metric, value)

    def set(self, metric: str, course: Course | float, **labels: str) -> Self:
        name = metric if metric.startswith("process_") else f"sideflake_{metric}"
        self.series[self.selector(name, labels)] = course if callable(course) else lambda _: course
        return self

    def count(self, metric: str, rate: float, start: float, end: float, **labels: str) -> Self:
        """A counter that rises by `rate` a minute from `start` to `end`."""
        return self.set(metric, lambda now: rate * max(0, min(now, end) - start), **labels)

    def refuse(self, reason: str, start: float, end: float, generator: str = "snowflake") -> Self:
        labels = {"generator": generator, "reason": reason}
        return self.count("requests_refused_total", 60, start, end, **labels)

    def trouble(
        self, cause: str, generator: str, start: float, end: float, stop: float = FOREVER
    ) -> Self:
        """From `stop` on, the generator has no IDs."""
        labels = {"cause": cause, "generator": generator}
        self.set("trouble", during(start, min(stop, end), 1, None), stopped="false", **labels)
        return self.set("trouble", during(stop, end, 1, None), stopped="true", **labels)

    def without_machine_id(self) -> Self:
        return self.set("lease_held", 0).set("machine_id", -1).set("lease_remaining_seconds", 0)

    def lives(self, start: float, end: float = FOREVER) -> Self:
        self.exists = lambda now: start <= now < end
        return self

    def selector(self, name: str, labels: Mapping[str, str]) -> str:
        pairs = (f"{key}={json.dumps(value)}" for key, value in {**self.target, **labels}.items())
        return f"{name}{{{', '.join(pairs)}}}"

    def scrapes(self, times: list[float]) -> Iterable[dict[str, str]]:
        up = [float(self.answers(now)) if self.exists(now) else None for now in times]
        columns = {self.selector("up", {}): up} | {
            series: [course(now) if is_up else None for now, is_up in zip(times, up, strict=True)]
            for series, course in self.series.items()
        }
        for series, values in columns.items():
            words = map(self.word, times, [None, *values], values)
            yield {"series": series, "values": " ".join(words)}

    def word(self, now: float, before: float | None, value: float | None) -> str:
        if value is not None:
            return str(value)
        return "stale" if before is not None and (self.goes_stale or self.exists(now)) else "_"


def pulse_pod(**labels: str) -> Pod:
    return Pod(999, pod="pulse", **labels).without_machine_id().set("pulse_pod", 1)


def during(start: float, end: float, value: float, otherwise: float | None) -> Course:
    return lambda now: value if start <= now < end else otherwise


class Incident:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rules = RULES
        self.notifications: list[Any] = []
        self.queries: list[Any] = []

    def says(self, minute: float, alert: str, cause: str = "", **annotations: str) -> None:
        """Has `raises` check the whole text of an alert. What is not given needs no template."""
        rule = alerts(self.rules)[f"Sideflake{alert}"]
        labels = {"pool_namespace": "ids", "pool": "default"} | ({"cause": cause} if cause else {})
        expected = {
            "exp_labels": rule["labels"] | {"namespace": "ids"} | labels,
            "exp_annotations": rule["annotations"] | annotations,
        }
        when = {"eval_time": f"{minute * 60:.0f}s", "alertname": rule["alert"]}
        self.notifications.append(when | {"exp_alerts": [expected]})

    def answers(self, minute: float, query: str, samples: Mapping[str, float]) -> None:
        """Has `raises` check a query too. `samples` has the value for each set of labels."""
        expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
        when = f"{minute * 60:.0f}s"
        self.queries.append({"expr": query, "eval_time": when, "exp_samples": expected})

    def raises(
        self, pods: Iterable[Pod], firing: Mapping[str, tuple[float, float]], length: int = 40
    ) -> None:
        """Each of `firing`, as `Name` or `Name cause`, fires once from its start to its end.

        Nothing else fires at any time.
        """
        times = [step * STEP for step in range(int(length / STEP) + 1)]
        for now in times:
            due = (alert for alert, (start, end) in firing.items() if start <= now < end)
            self.answers(now, FIRING, dict.fromkeys(map(labels_of, due), 1))
        test = {
            "interval": "30s",
            "input_series": [series for pod in pods for series in pod.scrapes(times)],
            "alert_rule_test": self.notifications,
            "promql_expr_test": self.queries,
        }
        suite = {"rule_files": ["rules.json"], "evaluation_interval": "30s", "tests": [test]}
        (self.folder / "rules.json").write_text(json.dumps(self.rules))
        (self.folder / "suite.json").write_text(json.dumps(suite))
        promtool("test", "rules", self.folder / "suite.json")


def labels_of(alert: str) -> str:
    name, *causes = alert.split()
    return f'{{alertname="Sideflake{name}"' + "".join(f', cause="{it}"' for it in causes) + "}"


def promtool(*args: str | Path) -> None:
    done = subprocess.run(["promtool", *args], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
