"""Namespaces with quotas and assigned UIDs, and nodes that are drained."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from harness import until
from node.pods import as_pod, labelled
from node.space import PULSE, Space

pytestmark = pytest.mark.node

UID = 1000680000
ASSIGN = f'[JSONPatch{{op: "add", path: "/spec/securityContext/runAsUser", value: {UID}}}]'
NO_OTHER = (
    "(object.spec.containers + object.spec.?initContainers.orValue([]))"
    f".all(c, c.?securityContext.?runAsUser.orValue({UID}) == {UID})"
)


def set_quota(space: Space, hard: str) -> None:
    space.kubectl("create", "quota", "quota", f"--hard={hard}")
    space.kubectl("wait", "--for=jsonpath={.status.used}", "quota/quota")


def assign_uids(space: Space) -> None:
    """As on OpenShift, a pod gets the namespace's UID, and may ask for no other."""

    def policy(kind: str, version: str, rules: Any, binding: Any) -> list[Any]:
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        match = {
            "resourceRules": [pods | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        }
        common = {
            "apiVersion": f"admissionregistration.k8s.io/{version}",
            "metadata": {"name": "uids", "labels": {"app.kubernetes.io/name": "sideflake"}},
        }
        return [
            common | {"kind": kind, "spec": {"matchConstraints": match} | rules},
            common | {"kind": f"{kind}Binding", "spec": {"policyName": "uids"} | binding},
        ]

    assign = [{"patchType": "JSONPatch", "jsonPatch": {"expression": ASSIGN}}]
    mutating = {"mutations": assign, "reinvocationPolicy": "Never"}
    validating = {"validations": [{"expression": NO_OTHER}]}
    space.node.apply(
        *policy("MutatingAdmissionPolicy", "v1beta1", mutating, {}),
        *policy("ValidatingAdmissionPolicy", "v1", validating, {"validationActions": ["Deny"]}),
    )
    trial = as_pod("trial", labelled())
    trial["spec"]["containers"][0]["securityContext"]["runAsUser"] = 10001
    create = ("kubectl", "create", "-n", space.name, "--dry-run=server", "-f", "-")
    until(
        "the policies",
        lambda: "uids" in space.node.attempt(*create, stdin=json.dumps(trial)).stderr,
    )


def test_the_defaults_run_where_uids_are_assigned_and_cpu_limits_demanded(space: Space) -> None:
    assign_uids(space)
    set_quota(space, "limits.cpu=3,limits.memory=1Gi,requests.cpu=1,requests.memory=1Gi")
    space.deploy({"admin": {"enabled": True}, "demo": {"enabled": True, "replicas": 1}})
    [pod], [pulse] = space.pods(), space.pods(PULSE)
    for each in (pod, pulse):
        assert space.get("pod", each)["spec"]["securityContext"]["runAsUser"] == UID
    assert len(set(space.ids(pod, "code"))) == 1000
    assert "Succeeded" in space.helm("test", "ids")


def test_the_hook_reports_an_exceeded_quota_and_goes_on_once_it_is_raised(space: Space) -> None:
    set_quota(space, "count/leases.coordination.k8s.io=2")
    logs = ("kubectl", "logs", "-n", space.name, "-l", "app.kubernetes.io/component=apply")
    with ThreadPoolExecutor() as background:
        install = background.submit(space.deploy, {"pool": {"machine_ids": "0-3"}})
        report = until("the hook's log", lambda: space.node.attempt(*logs).stdout, 120, 0.5)
        space.kubectl("delete", "quota", "quota")
        install.result()
    assert "raise the quota" in report
    assert len(space.status()["leases"]) == 4


def test_a_drain_needs_the_documented_flag_and_does_not_outlast_the_token(space: Space) -> None:
    space.deploy({"demo": {"enabled": True, "replicas": 1}, "pool": {"machine_ids": 0}})
    [pod] = space.pods()
    uid = space.get("pod", pod)["metadata"]["uid"]
    volume = f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~projected/sideflake-token"
    payload = space.node.exec("cat", f"{volume}/token").split(".")[1]
    claims = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
    assert claims["exp"] - claims["iat"] > 7 * 86400

    space.kubectl("label", "pod", pod, f"drained={space.name}")
    drain = ("drain", "node-1", f"--pod-selector=drained={space.name}", "--dry-run=server")
    assert "--delete-emptydir-data" in space.node.attempt("kubectl", *drain).stderr
    assert pod in space.kubectl(*drain, "--delete-emptydir-data")
    [pulse] = space.pods(PULSE)
    assert pulse in space.kubectl("drain", "node-1", f"--pod-selector={PULSE}", "--dry-run=server")
