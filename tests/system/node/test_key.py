"""The pool's key reaches the sidecar and not the app."""

from typing import Any

import pytest

from chart.helm import render
from harness import until
from node.pods import POOL_LABEL, as_pod, await_injection, container, labelled
from node.space import IMAGE_VALUES, Space

pytestmark = pytest.mark.node

SECRET = "sideflake-default"
ONE_POD = {"demo": {"enabled": True, "replicas": 1}, "pool": {"machine_ids": "0-7"}}
INJECTION = {"injection": {"enabled": True}}
SHELL = container("shell", "sh", "-c", "trap exit TERM; sleep 3600 & wait") | {
    "image": "localhost/busybox:test"
}


def pod_with_a_token(space: Space, by_label: bool) -> Any:
    if by_label:
        await_injection(space)
        template = labelled()
    else:
        template = render(IMAGE_VALUES | ONE_POD)["Deployment/ids-sideflake-demo"]["spec"][
            "template"
        ]
        template["spec"]["securityContext"] = labelled()["spec"]["securityContext"]
    template["spec"]["automountServiceAccountToken"] = True
    template["spec"]["containers"].append(SHELL)
    return as_pod("web", template)


@pytest.mark.parametrize("by_label", [False, True], ids=["template", "label"])
def test_an_app_with_the_default_token_cannot_read_the_key(space: Space, by_label: bool) -> None:
    space.deploy({"pool": {"machine_ids": 0}} | (INJECTION if by_label else {}))
    space.create(pod_with_a_token(space, by_label))
    space.await_pods(1, POOL_LABEL)
    assert len(set(space.ids("web", "code"))) == 1000

    def in_app(*command: str) -> str:
        return space.kubectl("exec", "web", "-c", "shell", "--", *command)

    assert "/etc/sideflake" not in in_app("cat", "/proc/mounts")
    token = in_app("cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")

    def get(resource: str) -> Any:
        command = ("kubectl", "-n", space.name, f"--token={token}", "get", resource, SECRET)
        return space.node.attempt(*command)

    assert get("configmap").returncode == 0
    assert "forbidden" in get("secret").stderr


def test_a_restored_secret_reaches_a_waiting_sidecar(space: Space) -> None:
    space.deploy(ONE_POD)
    [first] = space.pods()
    before = space.ids(first, "code")
    secret = space.get("secret", SECRET) | {"metadata": {"name": SECRET}}
    space.kubectl("delete", "secret", SECRET)
    space.kubectl("delete", "pod", first)

    def log() -> str:
        command = ("logs", "deployment/ids-sideflake-demo", "-c", "sideflake")
        return space.node.attempt("kubectl", "-n", space.name, *command).stdout

    until("the sidecar to say what it lacks", lambda: "the key is missing" in log(), interval=0.5)
    # It names no generators, so the lost key does not hold its start back.
    [second] = space.await_pods(1)
    assert "the key is missing" in space.ask(second, "code").stderr
    space.create(secret)
    space.sync_pods()
    until("codes", lambda: space.ask(second, "code").returncode == 0, interval=0.5)
    assert space.sidecar_status(second)["restartCount"] == 0
    assert len({*before, *space.ids(second, "code")}) == 2000
