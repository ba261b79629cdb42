"""The sidecar in pods that finish, crash or cannot reach their pool."""

from functools import partial
from typing import Any

import pytest

from chart.helm import render
from harness import until
from node.cluster import NODE_IP
from node.pods import POOL_LABEL, as_pod, await_injection, container, labelled
from node.space import IMAGE_VALUES, Space

pytestmark = pytest.mark.node


def test_a_labelled_job_completes_and_releases_its_lease(space: Space) -> None:
    space.deploy({"injection": {"enabled": True}, "pool": {"machine_ids": 0}})
    await_injection(space)
    template = labelled(
        restartPolicy="Never",
        initContainers=[container("setup", "next", "code")],
        containers=[container("app", "next", "snowflake", "--count", "100")],
    )
    # The second pod can only start with the machine ID that the first one released.
    spec = {"completions": 2, "backoffLimit": 0, "template": template}
    space.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec})
    space.kubectl("wait", "--for=condition=Complete", "job/j", "--timeout=2m")

    assert len(set(space.kubectl("logs", "-l", POOL_LABEL, "-c", "setup").split())) == 2
    ids = space.kubectl("logs", "-l", POOL_LABEL, "-c", "app", "--tail=-1").split()
    assert len(set(ids)) == 200
    assert space.holders() == {}


def test_a_killed_sidecar_comes_back_on_the_same_socket(space: Space) -> None:
    space.deploy({"demo": {"enabled": True, "replicas": 1}})
    [pod] = space.pods()
    before = space.ids(pod, "snowflake") + space.ids(pod, "code")

    space.node.kill_container(space.sidecar_status(pod))
    until("a restart", lambda: space.sidecar_status(pod)["restartCount"] == 1, interval=0.5)
    until("an answer", lambda: space.ask(pod, "snowflake").returncode == 0, interval=0.5)
    assert len({*before, *space.ids(pod, "snowflake"), *space.ids(pod, "code")}) == 4000
    assert space.get("pod", pod)["status"]["containerStatuses"][0]["restartCount"] == 0
    # The killed process's machine ID stays reserved.
    assert list(space.holders().values()) == [pod, pod]


def test_a_pod_waits_only_for_the_generators_in_its_annotation_and_says_why(space: Space) -> None:
    values = {"demo": {"enabled": True, "replicas": 1}, "pool": {"machine_ids": 0}}
    space.deploy(values | {"injection": {"enabled": True}})
    [holder] = space.pods()
    await_injection(space)
    templated = render(IMAGE_VALUES | values, "-n", space.name)["Deployment/ids-sideflake-demo"]

    for way, template in [("label", labelled()), ("template", templated["spec"]["template"])]:
        template["spec"]["containers"][0]["args"] = ["next", "code", "--every", "1s"]
        for name, generators in [("codes", "code"), ("stuck", "snowflake, absent")]:
            template["metadata"]["annotations"] = {"sideflake/generators": generators}
            template["metadata"]["labels"] = {"sideflake/pool": "default", "role": name}
            space.create(as_pod(f"{name}-by-{way}", template))

    assert (
        len({each for pod in space.await_pods(2, "role=codes") for each in space.ids(pod, "code")})
        == 2000
    )
    for pod in ("stuck-by-label", "stuck-by-template"):
        for reason in ("snowflake: no_lease", "absent: unknown_generator"):
            until(reason, partial(is_described_with, space, pod, reason), interval=0.5)
    assert space.pods("role=stuck") == []
    assert list(space.holders().values()) == [holder]


def test_without_api_access_the_sidecar_waits_and_says_why(space: Space) -> None:
    space.deploy({})

    def start(name: str, account: str = "ids-sideflake", token: bool = True, env: Any = ()) -> None:
        values = IMAGE_VALUES | {"demo": {"enabled": True}, "sidecar": {"env": env}}
        template = render(values)["Deployment/ids-sideflake-demo"]["spec"]["template"]
        spec = template["spec"]
        spec["serviceAccountName"] = account
        mounts = spec["initContainers"][0]["volumeMounts"]
        mounts[:] = [mount for mount in mounts if token or mount["name"] != "sideflake-token"]
        # A local store would work here, if the sidecar were to fall back to one.
        mounts.append({"name": "state", "mountPath": "/var/lib/sideflake"})
        spec["volumes"].append({"name": "state", "emptyDir": {}})
        space.create(as_pod(name, template))

    start("no-token", token=False)
    start("no-route", env=[{"name": "KUBERNETES_SERVICE_PORT", "value": "444"}])
    start("no-role", account="default")
    reasons = {"no-token": "token", "no-route": "API server", "no-role": "clients"}
    for pod, reason in reasons.items():
        until(f"{pod} to say why", partial(says, space, pod, reason), interval=0.5)

    for pod in reasons:
        refusal = space.ask(pod, "snowflake", container="sideflake")
        assert (refusal.returncode, refusal.stdout) == (3, "")
        status = space.sidecar_status(pod)
        assert (status["started"], status["restartCount"]) == (False, 0)
    assert space.pods() == []

    space.deploy({"clients": [{"serviceAccount": "default"}]})
    assert space.await_pods(1) == ["no-role"]
    assert space.sidecar_status("no-role")["restartCount"] == 0


def says(space: Space, pod: str, words: str) -> bool:
    """Both in the sidecar's log and in the pod's events."""
    log = space.node.attempt("kubectl", "-n", space.name, "logs", pod, "-c", "sideflake")
    return words in log.stdout and is_described_with(space, pod, words)


def is_described_with(space: Space, pod: str, words: str) -> bool:
    return words in space.kubectl("describe", "pod", pod).partition("Startup probe failed")[2]


def test_two_pods_on_the_hosts_network_share_the_node(space: Space) -> None:
    space.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce-")
    space.deploy({"injection": {"enabled": True}, "pool": {"machine_ids": "0-1"}})
    await_injection(space)
    first, second = (as_pod(name, labelled(hostNetwork=True)) for name in ("first", "second"))
    second["metadata"]["annotations"] = {"sideflake/port": "9464"}
    space.create(first)
    space.create(second)
    pods = space.await_pods(2, POOL_LABEL)
    assert len({each for pod in pods for each in space.ids(pod, "snowflake")}) == 2000
    for port in (9463, 9464):
        space.node.exec("curl", "-fsS", f"{NODE_IP}:{port}/livez")
