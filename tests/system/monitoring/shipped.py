"""The alert rules and the dashboard that the chart ships, as data."""

import json
import re
from typing import Any

import yaml

from chart.helm import CHART, template
from harness import ROOT

RULES_FILE = CHART / "files/alerts.yaml"
RULES = yaml.safe_load(RULES_FILE.read_text())
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
MANUAL = (ROOT / "docs/monitoring.md").read_text()
RUNBOOK = (ROOT / "docs/runbook.md").read_text()


def render(values: Any, namespace: str = "shop", helm: str = "helm4") -> dict[str, Any]:
    """The chart's monitoring objects, by kind."""
    done = template(values, "--namespace", namespace, program=helm)
    assert done.returncode == 0, done.stderr
    ours = (text for text in done.stdout.split("\n---\n") if "/templates/monitoring/" in text)
    return {found["kind"]: found for found in map(yaml.safe_load, ours)}


def alerts(rules: Any = RULES) -> dict[str, Any]:
    return {rule["alert"]: rule for rule in all_rules(rules) if "alert" in rule}


def all_rules(rules: Any = RULES) -> list[Any]:
    """With those that record a series."""
    return [rule for group in rules["groups"] for rule in group["rules"]]


def panel_queries() -> list[tuple[str, str]]:
    """Each query of the dashboard, after its panel's title."""
    return [
        (panel["title"], target["expr"])
        for panel in DASHBOARD["panels"]
        if panel["type"] != "row"
        for target in panel["targets"]
    ]


def selectors(expression: str) -> list[str]:
    """Each selector of a metric of sideflake or its rules, with its matchers if it has any."""
    return re.findall(r"\b(?:sideflake_|\w+:sideflake:)\w+(?:\{[^}]*\})?", expression)
