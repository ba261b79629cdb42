"""The chart's monitoring objects, as Helm renders them."""

import json

import pytest

from monitoring.shipped import DASHBOARD, alerts, all_rules, panel_queries, render, selectors

ON = {"enabled": True, "labels": {"release": "stack"}}


@pytest.fixture(params=["helm3", "helm4"])
def helm(request: pytest.FixtureRequest) -> str:
    return str(request.param)


def test_all_is_off_by_default(helm: str) -> None:
    assert render({}, helm=helm) == {}


@pytest.mark.parametrize(
    ("part", "kind"),
    [("podMonitor", "PodMonitor"), ("rules", "PrometheusRule"), ("dashboard", "ConfigMap")],
)
def test_each_part_is_enabled_alone_with_the_users_labels(helm: str, part: str, kind: str) -> None:
    objects = render({"monitoring": {part: ON}}, helm=helm)
    assert list(objects) == [kind]
    assert objects[kind]["metadata"]["labels"]["release"] == "stack"


def test_the_rules_see_only_the_releases_pool(helm: str) -> None:
    rules = ON | {"alertLabels": {"team": "payments", "severity": "none"}}
    values = {"poolName": "orders", "poolNamespace": "ids", "monitoring": {"rules": rules}}
    spec = render(values, helm=helm)["PrometheusRule"]["spec"]
    rendered = alerts(spec)

    assert rendered.keys() == alerts().keys()
    for name, rule in rendered.items():
        assert rule["labels"] == alerts()[name]["labels"] | {"team": "payments"}
        assert rule["annotations"] == alerts()[name]["annotations"]
    assert len(all_rules(spec)) == len(all_rules())
    for rule in all_rules(spec):
        assert selectors(rule["expr"])
        for selector in selectors(rule["expr"]):
            assert '{pool_namespace="ids", pool="orders"' in selector


def test_a_pool_that_ignores_restores_misses_no_pulse_pod(helm: str) -> None:
    values = {"pool": {"restores": "ignore"}, "monitoring": {"rules": ON}}
    rendered = alerts(render(values, helm=helm)["PrometheusRule"]["spec"])
    assert alerts().keys() - rendered.keys() == {"SideflakePulsePodMissing"}


def test_the_pod_monitor_gives_its_targets_their_pool(helm: str) -> None:
    values = {"poolName": "orders", "poolNamespace": "ids", "monitoring": {"podMonitor": ON}}
    (endpoint,) = render(values, helm=helm)["PodMonitor"]["spec"]["podMetricsEndpoints"]
    given = {rule["targetLabel"]: rule["replacement"] for rule in endpoint["relabelings"]}
    assert given == {"pool": "orders", "pool_namespace": "ids"}
    assert endpoint["honorLabels"]


def test_the_dashboard_arrives_whole_where_grafana_looks(helm: str) -> None:
    values = {"monitoring": {"dashboard": ON | {"namespace": "grafana"}}}
    config_map = render(values, helm=helm)["ConfigMap"]
    assert config_map["metadata"]["namespace"] == "grafana"
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["sideflake.json"]) == DASHBOARD


def test_every_panel_follows_the_variables() -> None:
    for panel in DASHBOARD["panels"]:
        assert panel["type"] == "row" or panel["datasource"]["uid"] == "${datasource}"
    for title, query in panel_queries():
        assert selectors(query), title
        for selector in selectors(query):
            assert '{pool_namespace="$namespace", pool="$pool"' in selector, title
