"""Real pods, found by a real Prometheus, against the chart's PodMonitor, rules and dashboard."""

import copy
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from harness import until
from monitoring.shipped import DASHBOARD, RUNBOOK, all_rules, panel_queries, render, selectors
from node.cluster import Node
from node.pods import as_pod
from node.prometheus import Prometheus
from node.space import DEMO, PULSE, Space

pytestmark = pytest.mark.node

MONITORING = {"monitoring": {"podMonitor": {"enabled": True}, "rules": {"enabled": True}}}


@dataclass
class Troubles:
    """The dashboard's top row."""

    down: float = 0
    sidecars: float = 0
    generators: float = 0


@dataclass
class Fleet:
    """`guest` joins the pool of `home`. `victim` has one of the same name, for tests to break."""

    home: Space
    guest: Space
    victim: Space
    home_objects: dict[str, Any]
    prometheus: Prometheus

    def await_scrapes(self) -> None:
        spaces = (self.home, self.guest, self.victim)
        pods = {pod for space in spaces for pod in space.pods() + space.pods(PULSE)}
        scraped = "sideflake_build_info and count_over_time(sideflake_build_info[10s]) >= 4"
        until(
            "several scrapes of every pod",
            lambda: self.prometheus.labels(scraped, "pod") == pods,
            interval=1,
        )

    def await_alerts(self, *names: str, of: Space | None = None) -> None:
        """Each is `Name/cause`. Pending is enough: promtool's cases cover the waits."""
        seen = f'last_over_time(ALERTS{{pool_namespace="{(of or self.victim).name}"}}[10m])'
        seen = f'label_join({seen}, "both", "/", "alertname", "cause")'
        wanted = {f"Sideflake{name}" for name in names}
        until(f"{wanted}", lambda: wanted <= self.prometheus.labels(seen, "both"), interval=1)

    def rules(self) -> list[Any]:
        return all_rules(self.home_objects["PrometheusRule"]["spec"])

    def panel(self, query: str, space: Space) -> list[float]:
        variables = {"$namespace": space.name, "$pool": "default", "$__rate_interval": "1m"}
        for variable, value in variables.items():
            query = query.replace(variable, value)
        return self.prometheus.values(query)

    def stat(self, title: str, space: Space) -> float:
        (value,) = self.panel(dict(panel_queries())[title], space)
        return value

    def troubles(self, space: Space) -> Troubles:
        titles = ("Sidecars down", "Sidecars that cannot issue", "Generators that cannot issue")
        return Troubles(*(self.stat(title, space) for title in titles))

    def await_troubles(self, space: Space, troubles: Troubles) -> None:
        until(f"{troubles}", lambda: self.troubles(space) == troubles, 120, 1)


def demo(replicas: int, **pool: str) -> dict[str, Any]:
    return {
        "demo": {"enabled": True, "replicas": replicas},
        "pool": {"lease_duration": "30s", **pool},
    }


@pytest.fixture(scope="module")
def fleet(node: Node, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fleet]:
    spaces = home, guest, victim = Space(node), Space(node), Space(node)
    home_values = demo(2, machine_ids="0-15") | {
        "clients": [
            {"namespace": guest.name, "serviceAccount": "*", "generators": ["code", "snowflake"]}
        ]
    }
    home.deploy(
        home_values | {"monitoring": {"scrapeAnnotations": True, "dashboard": {"enabled": True}}}
    )
    guest.deploy(demo(1) | {"poolNamespace": home.name})
    victim.deploy(demo(1, machine_ids="0"))

    # Rendered and not installed, since no operator runs here.
    objects = [render(home_values | MONITORING, home.name), render(MONITORING, victim.name)]
    rules = [each["PrometheusRule"]["spec"] for each in objects]
    folder = tmp_path_factory.mktemp("prometheus")
    with Prometheus(node, folder, [space.name for space in spaces], rules) as prometheus:
        made = Fleet(home, guest, victim, objects[0], prometheus)
        made.await_scrapes()
        yield made
    for space in spaces:
        space.delete()


def test_the_pod_monitor_selects_the_sidecars_of_its_pool(fleet: Fleet) -> None:
    spec = fleet.home_objects["PodMonitor"]["spec"]
    (endpoint,) = spec["podMetricsEndpoints"]
    wanted = {"__meta_kubernetes_pod_container_port_name": endpoint["port"]} | {
        "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", key): value
        for key, value in spec["selector"]["matchLabels"].items()
    }
    # The operator turns a PodMonitor into filters on these labels of pod discovery.
    selected = {
        target["labels"]["pod"]: target["health"]
        for target in fleet.prometheus.get("targets")["activeTargets"]
        if wanted.items() <= target["discoveredLabels"].items()
        and target["labels"]["namespace"] in spec["namespaceSelector"]["matchNames"]
    }
    pods = fleet.home.await_pods(2) + fleet.home.pods(PULSE) + fleet.guest.await_pods(1)
    assert selected == dict.fromkeys(pods, "up")


@pytest.mark.parametrize("selector", [DEMO, PULSE])
def test_the_scrape_annotations_lead_to_the_metrics(
    fleet: Fleet, node: Node, selector: str
) -> None:
    pod = fleet.home.get("pod", fleet.home.pods(selector)[0])
    notes = pod["metadata"]["annotations"]
    assert notes["prometheus.io/scrape"] == "true"
    url = f"{pod['status']['podIP']}:{notes['prometheus.io/port']}{notes['prometheus.io/path']}"
    assert "sideflake_build_info" in node.exec("curl", "-fsS", url)


def test_the_runbooks_commands_work_on_a_guest_pod(fleet: Fleet, node: Node) -> None:
    [pod] = fleet.guest.pods()
    [instance] = fleet.prometheus.labels(f'up{{pod="{pod}"}}', "instance")
    [id_] = fleet.guest.ids(pod, "snowflake", 1)
    variables = (f"NAMESPACE={fleet.guest.name}", f"POD={pod}", f"INSTANCE={instance}", f"ID={id_}")
    output, readiness, decoded = (
        node.exec("env", *variables, "sh", "-ec", commands)
        for commands in re.findall(r"```sh\n(.*?)```", RUNBOOK, re.DOTALL)
    )
    assert readiness == "ok\n"
    assert fleet.home.holders()[f"sideflake-default-{json.loads(decoded)['machine_id']}"] == pod
    # Only `status` can name the holders.
    for space in (fleet.home, fleet.guest):
        assert all(f"{space.name}/{pod}_" in output for pod in space.pods())


def test_the_variables_offer_the_pools(fleet: Fleet) -> None:
    offered = {}
    for variable in DASHBOARD["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
            query = found[1].replace("$namespace", fleet.home.name)
            offered[variable["name"]] = fleet.prometheus.labels(query, found[2])
    assert offered == {"namespace": {fleet.home.name, fleet.victim.name}, "pool": {"default"}}


def test_every_panel_has_data(fleet: Fleet) -> None:
    empty = [
        (title, query)
        for title, query in panel_queries()
        if not any(map(math.isfinite, fleet.panel(query, fleet.home)))
    ]
    assert empty == []
    assert fleet.stat("Sidecars up", fleet.home) == 3
    assert fleet.troubles(fleet.home) == Troubles()
    assert fleet.stat("Pool held", fleet.home) == 3 / 16
    assert 0 < fleet.stat("Time-based IDs last", fleet.home) <= 30


def test_every_selector_of_every_alert_finds_series(fleet: Fleet) -> None:
    used = {selector for rule in fleet.rules() for selector in selectors(rule["expr"])}
    # These are empty while all is well. The tests of real faults find them.
    used = {each for each in used if not re.match(r"sideflake_trouble|\w+:", each)}
    # The series of a client's mistakes begin with the first.
    assert fleet.home.ask(fleet.home.pods()[0], "absent").returncode != 0
    for selector in used:
        until(selector, partial(fleet.prometheus.values, selector), 20, 1)


def test_the_duplicate_alert_counts_each_real_holder_once(fleet: Fleet) -> None:
    [rule] = [
        each for each in fleet.rules() if each.get("record") == "machine_id:sideflake:holders"
    ]
    holders = rule["expr"].replace("offset 2m", "offset 4s")
    assert fleet.prometheus.values(holders) == [1, 1, 1]


def test_a_rolling_restart_leaves_no_alert(fleet: Fleet) -> None:
    fleet.home.kubectl("rollout", "restart", "deployment")
    fleet.home.kubectl("rollout", "status", "deployment", "--timeout=3m")
    fleet.await_scrapes()

    # A pod that is starting or ending may be pending for a moment, and must not stay so.
    raised = f'ALERTS{{pool_namespace="{fleet.home.name}", cause!="unknown_generator"}}'
    until("no alert to be pending", lambda: not fleet.prometheus.values(raised), interval=1)
    ever = fleet.prometheus.labels(f"last_over_time({raised}[1h])", "alertname")
    assert ever <= {
        f"Sideflake{name}" for name in ("Down", "Trouble", "IdsStopping", "PulsePodMissing")
    }
    assert fleet.home.silences() == {"pulse": 0, "code": 0}


def test_real_faults_raise_alerts_for_their_own_pool_only(fleet: Fleet) -> None:
    victim = fleet.victim
    (pod,) = victim.pods()

    victim.kubectl("delete", "lease", "sideflake-default-0")
    fleet.await_alerts("Trouble/lease_changed")

    victim.kubectl("delete", "configmap", "sideflake-default.code")
    fleet.await_alerts("IdsStopping/counter_frozen")
    assert victim.ask(pod, "code").returncode != 0
    refusals = f'pod:sideflake:refusals{{pod="{pod}", reason="counter_frozen"}}'
    until("the refusal", lambda: fleet.prometheus.values(refusals), interval=1)
    fleet.await_troubles(victim, Troubles(generators=1))

    victim.kubectl("scale", "deployment/ids-sideflake-demo", "--replicas=2")
    fleet.await_alerts("PoolFilling/", "IdsStopping/pool_full")
    fleet.await_troubles(victim, Troubles(sidecars=1, generators=1))

    victim.kubectl("delete", "rolebindings", "--all")
    fleet.await_alerts("IdsStopping/forbidden")

    until("both sidecars", lambda: fleet.troubles(victim).sidecars == 2, interval=1)
    assert fleet.troubles(fleet.home) == Troubles()
    until("a page", lambda: fleet.stat("Alerts firing", victim) > 0, 120, 1)
    assert fleet.stat("Alerts firing", fleet.home) == 0
    groups = fleet.prometheus.get("rules")["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


def test_crash_loops_count_as_down_whether_or_not_they_answer_scrapes(fleet: Fleet) -> None:
    home = fleet.home
    deployment = home.get("deployment", "ids-sideflake-demo")
    template = deployment["spec"]["template"] | {
        "metadata": {"labels": {"sideflake/pool": "default"}}
    }
    silent, answering = (as_pod(name, copy.deepcopy(template)) for name in ("silent", "answering"))
    silent["spec"]["initContainers"][0]["args"].append("--no-such-flag")
    # It serves its metrics until the startup probe gives up on a generator that is not there.
    answering["spec"]["initContainers"][0]["args"].append("--generators=absent")
    answering["spec"]["initContainers"][0]["startupProbe"]["failureThreshold"] = 8
    home.create(silent)
    home.create(answering)

    def restarts() -> int:
        return int(home.sidecar_status("answering").get("restartCount", 0))

    def are_counted_while_one_answers() -> bool:
        down = f'pod:sideflake:down{{pool_namespace="{home.name}"}}'
        return (
            fleet.troubles(home) == Troubles(down=2, generators=1)
            and fleet.prometheus.labels(down, "pod") == {"silent"}
            and fleet.prometheus.values('up{pod="answering"}') == [1]
        )

    until("three restarts", lambda: restarts() >= 3, 180, 1)
    until("both crash loops", are_counted_while_one_answers, 180, 0.5)
    fleet.await_alerts("Down/", "Trouble/unknown_generator", of=home)
    troubled = 'last_over_time(pod:sideflake:troubled{pod="answering"}[5m])'
    assert fleet.prometheus.labels(troubled, "cause") == {"unknown_generator"}
    assert fleet.prometheus.values('last_over_time(sideflake_build_info{pod="silent"}[1h])') == []

    home.kubectl("delete", "pods", "silent", "answering")
    fleet.await_troubles(home, Troubles())
