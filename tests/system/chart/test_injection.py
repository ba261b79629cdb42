"""What a real API server makes of labelled pods. Nothing runs them here."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from chart.helm import render
from chart.injector import Injector
from harness import ApiServer, until
from harness.api_server import CLUSTER

pytestmark = pytest.mark.api

VALUES = {
    "poolName": "orders",
    "poolNamespace": "home",
    "injection": {"enabled": True},
    "demo": {"enabled": True},
    "clients": [
        {"namespace": "guest", "serviceAccount": "*"},
        {"namespace": "picky", "serviceAccount": "*", "generators": ["code"]},
        {"namespace": "picky", "serviceAccount": "web", "generators": ["snowflake"]},
    ],
    "image": {"pullSecrets": ["registry"]},
    "redis": {"urlSecret": {"name": "redis"}, "caSecret": {"name": "redis"}},
    "monitoring": {"scrapeAnnotations": True},
}
LABEL = {"sideflake/pool": "orders"}
MOUNT = {"name": "sideflake-socket", "mountPath": "/run/sideflake", "readOnly": True}
APP = {"name": "app", "image": "app"}


@pytest.fixture(scope="module")
def server(api_server: ApiServer) -> Iterator[ApiServer]:
    for name in ("home", "guest", "picky", "stranger", "neighbour"):
        api_server.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        accounts = f"/api/v1/namespaces/{name}/serviceaccounts"
        for account in ("default", "web"):
            api_server.call("POST", accounts, {"metadata": {"name": account}})
    only = ("-s", "templates/injection.yaml", "-s", "templates/injection-warnings.yaml")
    flags = ("--kube-version", "1.34.0", *only)
    objects = [
        *render(VALUES, *flags).values(),
        *render({"injection": {"enabled": True}}, *flags, "-n", "neighbour").values(),
    ]
    windows = {"handler": "other", "scheduling": {"nodeSelector": {"kubernetes.io/os": "windows"}}}
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    objects.append(runtime | {"metadata": {"name": "elsewhere"}} | windows)
    policies = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    api_server.exec("kubectl", "create", "-f", "-", stdin=policies)
    until("the policy to be in force", lambda: "initContainers" in admit(api_server)["spec"])
    until("both releases to warn", lambda: len(warnings(api_server, "Pod", "home", "typo")) == 2)
    yield api_server
    api_server.exec("kubectl", "delete", "-f", "-", stdin=policies)


def warnings(
    server: ApiServer, kind: str, namespace: str, pool: str, annotations: Any = None, **spec: Any
) -> list[str]:
    """What kubectl prints for a workload whose pods have the label."""
    labels = {"app": "a"} | ({"sideflake/pool": pool} if pool else {})
    own = {"name": "a", "labels": labels, "annotations": annotations or {}}
    pod = {"metadata": own, "spec": {"containers": [APP]} | spec}
    job = {"template": pod | {"spec": pod["spec"] | {"restartPolicy": "Never"}}}
    version, body = {
        "Pod": ("v1", pod["spec"]),
        "Deployment": ("apps/v1", {"selector": {"matchLabels": labels}, "template": pod}),
        "CronJob": ("batch/v1", {"schedule": "@daily", "jobTemplate": {"spec": job}}),
    }[kind]
    metadata = pod["metadata"] if kind == "Pod" else {"name": "a"}
    create = ["kubectl", "create", "-n", namespace, "--dry-run=server", "-f", "-"]
    done = subprocess.run(
        [CLUSTER, "exec", server.folder, *create],
        input=json.dumps({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": body}),
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stderr.splitlines()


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


TWICE = {
    "env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}],
    "ports": [{"containerPort": 80, "name": "a"}, {"containerPort": 80, "name": "b"}],
}
TINY = {"cpu": "5m", "memory": "16Mi"}
OWN_FOLDER = [{"name": "data", "mountPath": "/run/sideflake"}]
ODD_PODS: dict[str, Any] = {
    "repeats": {"containers": [APP | TWICE], "initContainers": [APP | TWICE | {"name": "setup"}]},
    "pod limits": {
        "resources": {"limits": TINY},
        "containers": [APP | {"resources": {"requests": TINY}}],
    },
    "pod requests": {"resources": {"requests": TINY}},
    "host network": {"hostNetwork": True},
    "root": {"securityContext": {"runAsUser": 0}},
    "linux": {"os": {"name": "linux"}},
    "own folder": {
        "containers": [APP | {"volumeMounts": OWN_FOLDER}],
        "volumes": [{"name": "data", "emptyDir": {}}],
    },
    "own socket volume": {
        "containers": [APP | {"volumeMounts": [MOUNT]}],
        "volumes": [{"name": MOUNT["name"], "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}],
    },
    "many containers": {"containers": [APP | {"name": f"app-{n}"} for n in range(100)]},
    "nameless pull secret": {"imagePullSecrets": [{}]},
}


@pytest.mark.parametrize(
    ("namespace", "name"), [("guest", "root"), *(("home", name) for name in ODD_PODS)]
)
def test_every_valid_pod_gets_the_same_sidecar_from_the_label_and_from_inject(
    server: ApiServer, name: str, namespace: str, tmp_path: Path
) -> None:
    spec = {"containers": [APP], "automountServiceAccountToken": False} | ODD_PODS[name]
    assert admit(server, namespace, {"labels": {}}, **spec), "the pod is valid by itself"
    by_label = admit(server, namespace, **spec)
    assert by_label["spec"]["initContainers"][0]["name"] == "sideflake"

    given = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec}
    edited = Injector(tmp_path, VALUES).edit(given, "--pool", "orders", "--into", namespace)
    by_inject = admit(server, "stranger", edited["metadata"], **edited["spec"])
    assert by_inject["spec"] == by_label["spec"]
    for part in ("labels", "annotations"):
        assert by_inject["metadata"][part] == by_label["metadata"][part]


@pytest.mark.parametrize(
    ("account", "given", "generators"),
    [("default", "", "code"), ("web", "", "code,snowflake"), ("web", "code", "code")],
)
def test_a_pod_keeps_ready_only_what_its_account_may_use(
    server: ApiServer, account: str, given: str, generators: str
) -> None:
    metadata = {"annotations": {"sideflake/generators": given}} if given else {}
    pod = admit(server, "picky", metadata, serviceAccountName=account)
    assert pod["metadata"]["annotations"]["sideflake/generators"] == generators


@pytest.mark.parametrize("kind", ["Pod", "Deployment"])
def test_a_volume_of_the_pods_own_never_reaches_the_sidecar(server: ApiServer, kind: str) -> None:
    volumes = [{"name": "sideflake-key", "secret": {"secretName": "own"}}]
    assert "initContainers" not in admit(server, volumes=volumes)["spec"]
    assert "rename the pod's" in "".join(warnings(server, kind, "home", "orders", volumes=volumes))


def test_an_annotation_moves_the_port(server: ApiServer) -> None:
    def ports(given: str) -> set[str]:
        pod = admit(server, metadata={"annotations": {"sideflake/port": given}}, hostNetwork=True)
        [sidecar] = pod["spec"]["initContainers"]
        [port], env = sidecar["ports"], {each["name"]: each.get("value") for each in sidecar["env"]}
        assert sidecar["livenessProbe"]["httpGet"]["port"] == port["name"]
        return {
            *(str(port["containerPort"]), str(port["hostPort"])),
            env["SIDEFLAKE_METRICS_ADDR"].removeprefix(":"),
            pod["metadata"]["annotations"]["prometheus.io/port"],
        }

    assert ports("9464") == {"9464"}
    assert ports("metrics") == {"9463"}
    slip = warnings(server, "Deployment", "home", "orders", {"sideflake/port": "metrics"})
    assert "sideflake/port has no effect" in "".join(slip)


BUILD = "node.kubernetes.io/windows-build"


def affinity(*terms: list[Any], key: str = "kubernetes.io/os") -> Any:
    """Each term is an operator on a label of the node, and its values."""
    rules = [{"key": key, "operator": how, "values": rest} for how, *rest in terms]
    required = {"nodeSelectorTerms": [{"matchExpressions": [rule]} for rule in rules]}
    node = {"requiredDuringSchedulingIgnoredDuringExecution": required}
    return {"affinity": {"nodeAffinity": node}}


@pytest.mark.parametrize(
    "pod",
    [
        {"nodeSelector": {"kubernetes.io/os": "linux", "disk": "fast"}},
        affinity(["In", "linux"]),
        affinity(["DoesNotExist"], key=BUILD),
        affinity(["NotIn", "windows"]),
        affinity(["In", "windows"], ["Exists"]),
    ],
)
def test_a_pod_that_may_run_on_linux_gets_the_sidecar(server: ApiServer, pod: Any) -> None:
    assert "initContainers" in admit(server, **pod)["spec"]


@pytest.mark.parametrize(
    "pod",
    [
        {"os": {"name": "windows"}},
        {"nodeSelector": {"kubernetes.io/os": "windows"}},
        {"nodeSelector": {"beta.kubernetes.io/os": "windows"}},
        {"nodeSelector": {BUILD: "10.0.20348"}},
        {"runtimeClassName": "elsewhere"},
        affinity(["Exists"], key=BUILD),
        affinity(["In", "windows"]),
        affinity(["NotIn", "linux"], ["In", "windows"]),
        {"containers": [APP | {"name": "sideflake"}]},
        {"metadata": {"annotations": {"kubernetes.io/config.mirror": "a"}}, "nodeName": "node"},
    ],
)
def test_a_pod_that_cannot_take_the_sidecar_is_admitted_without(
    server: ApiServer, pod: Any
) -> None:
    assert "initContainers" not in admit(server, **pod)["spec"]


def test_a_host_process_gets_no_sidecar(server: ApiServer) -> None:
    """This server admits no such pod, but its reasons show whether the pod had other containers."""

    def is_mixed(*others: Any) -> bool:
        own = APP | {"securityContext": {"windowsOptions": {"hostProcess": True}}}
        spec = {"containers": [own, *others], "hostNetwork": True}
        pod = {"metadata": {"name": "pod", "labels": LABEL}, "spec": spec}
        reply = server.request("POST", "/api/v1/namespaces/home/pods?dryRun=All", pod)
        return "all containers must be HostProcess" in reply.text

    assert is_mixed(APP | {"name": "other"})
    assert not is_mixed()


@pytest.mark.parametrize("kind", ["Pod", "Deployment", "CronJob"])
def test_kubectl_warns_of_a_label_that_no_release_answers(server: ApiServer, kind: str) -> None:
    for warning in warnings(server, kind, "home", "odrers") or ["none"]:
        assert "sideflake/pool=odrers names no pool that covers namespace home" in warning
    uncovered = "".join(warnings(server, kind, "stranger", "orders"))
    assert "pool orders does not cover namespace stranger" in uncovered
    assert "`clients` of release ids in namespace home" in uncovered

    # No release warns of another's pods, nor of pods that have the sidecar or no label.
    for namespace, pool in [("home", "orders"), ("guest", "orders"), ("neighbour", "default")]:
        assert warnings(server, kind, namespace, pool) == []
    assert warnings(server, kind, "stranger", "") == []
    sidecar = [APP | {"name": "sideflake"}]
    assert warnings(server, kind, "stranger", "orders", initContainers=sidecar) == []
    assert warnings(server, kind, "stranger", "orders", containers=sidecar) == []
