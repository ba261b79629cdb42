"""What a real API server makes of labelled pods. Nothing runs them here."""

import json
from collections.abc import Iterator
from typing import Any

import pytest

from chart.helm import render
from harness import ApiServer, until

pytestmark = pytest.mark.api

VALUES = {
    "poolName": "orders",
    "poolNamespace": "home",
    "injection": {"enabled": True},
    "demo": {"enabled": True},
    "clients": [{"namespace": "guest", "serviceAccount": "*"}],
    "image": {"pullSecrets": ["registry"]},
    "redis": {"urlSecret": {"name": "redis"}, "caSecret": {"name": "redis"}},
    "monitoring": {"scrapeAnnotations": True},
}
LABEL = {"sideflake/pool": "orders"}
MOUNT = {"name": "sideflake-socket", "mountPath": "/run/sideflake", "readOnly": True}
APP = {"name": "app", "image": "app"}


@pytest.fixture(scope="module")
def server(api_server: ApiServer) -> Iterator[ApiServer]:
    for name in ("home", "guest", "stranger"):
        api_server.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        accounts = f"/api/v1/namespaces/{name}/serviceaccounts"
        api_server.call("POST", accounts, {"metadata": {"name": "default"}})
    objects = render(VALUES, "--kube-version", "1.34.0", "-s", "templates/injection.yaml")
    policy = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects.values())})
    api_server.exec("kubectl", "create", "-f", "-", stdin=policy)
    until("the policy to be in force", lambda: "initContainers" in admit(api_server)["spec"])
    yield api_server
    api_server.exec("kubectl", "delete", "-f", "-", stdin=policy)


def admit(server: ApiServer, namespace: str = "home", metadata: Any = None, **spec: Any) -> Any:
    pod = {
        "metadata": {"name": "pod", "labels": LABEL} | (metadata or {}),
        "spec": {"containers": [APP]} | spec,
    }
    return server.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)


@pytest.mark.parametrize("namespace", ["home", "guest"])
def test_the_policy_adds_what_the_templates_give(server: ApiServer, namespace: str) -> None:
    demo = render(VALUES, "-n", namespace)["Deployment/ids-sideflake-demo"]["spec"]["template"]
    del demo["spec"]["serviceAccountName"]
    templated = admit(server, "stranger", demo["metadata"], **demo["spec"])
    injected = admit(server, namespace, automountServiceAccountToken=False)
    for part in ("initContainers", "volumes", "imagePullSecrets"):
        assert injected["spec"][part] == templated["spec"][part]
    assert injected["metadata"]["annotations"] == templated["metadata"]["annotations"]

    # A pod that has the sidecar does not get a second one.
    assert admit(server, "home", demo["metadata"], **demo["spec"])["spec"] == templated["spec"]


def test_only_the_sidecar_mounts_the_key_and_only_in_the_pools_namespace(server: ApiServer) -> None:
    home = admit(server, initContainers=[APP | {"name": "setup"}])["spec"]
    containers = home["initContainers"] + home["containers"]
    mounting = [each["name"] for each in containers if "sideflake-key" in json.dumps(each)]
    assert mounting == ["sideflake"]
    guest = json.dumps(admit(server, "guest")["spec"])
    for trace in ("sideflake-orders", "SIDEFLAKE_KEY_FILE"):
        assert trace in json.dumps(home)
        assert trace not in guest


def test_the_pod_keeps_what_it_had(server: ApiServer) -> None:
    data = {"name": "data", "mountPath": "/data"}
    pod = admit(
        server,
        metadata={"annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "80"}},
        initContainers=[APP | {"name": "second"}, APP | {"name": "first", "volumeMounts": [data]}],
        containers=[APP | {"name": "web", "volumeMounts": [data]}, APP],
        volumes=[{"name": "data", "emptyDir": {}}],
        imagePullSecrets=[{"name": "own"}, {"name": "registry"}],
    )
    spec = pod["spec"]
    containers = spec["initContainers"] + spec["containers"]
    assert [each["name"] for each in containers] == ["sideflake", "second", "first", "web", "app"]
    assert all(MOUNT in each["volumeMounts"] for each in containers[1:])
    assert all(data in each["volumeMounts"] for each in containers[2:4])
    assert spec["imagePullSecrets"] == [{"name": "own"}, {"name": "registry"}]
    assert pod["metadata"]["annotations"]["prometheus.io/port"] == "80"


def test_the_sidecar_does_not_inherit_root(server: ApiServer) -> None:
    def sidecar_user(pod_user: int) -> Any:
        pod = admit(server, securityContext={"runAsUser": pod_user})
        return pod["spec"]["initContainers"][0]["securityContext"].get("runAsUser")

    assert sidecar_user(0) == 65532
    assert sidecar_user(1000) is None


@pytest.mark.parametrize(
    ("namespace", "labels"),
    [("home", {}), ("home", {"sideflake/pool": "other"}), ("stranger", LABEL)],
)
def test_other_pods_are_left_alone(server: ApiServer, namespace: str, labels: Any) -> None:
    assert "initContainers" not in admit(server, namespace, {"labels": labels})["spec"]
