"""Pod templates that pass Pod Security `restricted` and know nothing of the sidecar."""

import json
from typing import Any

from harness import until
from node.cluster import IMAGE
from node.space import Space

POOL_LABEL = "sideflake/pool=default,app.kubernetes.io/component!=pulse"


def container(name: str, *args: str) -> Any:
    limits = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    return {"name": name, "image": IMAGE, "args": args, "securityContext": limits}


def labelled(**spec: Any) -> Any:
    """By default, its app asks for an ID every second."""
    # The kind of UID that OpenShift assigns.
    user = {"runAsUser": 1000680000, "runAsGroup": 4321, "runAsNonRoot": True}
    defaults = {
        "automountServiceAccountToken": False,
        "securityContext": user | {"seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container("app", "next", "snowflake", "--every", "1s")],
    }
    return {"metadata": {"labels": {"sideflake/pool": "default"}}, "spec": defaults | spec}


def as_pod(name: str, template: Any) -> Any:
    metadata = template["metadata"] | {"name": name}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def await_injection(space: Space) -> None:
    """The API server takes a moment to load a new policy."""
    trial = ("create", "--dry-run=server", "-o", "jsonpath={.spec.initContainers}", "-f", "-")
    pod = json.dumps(as_pod("trial", labelled()))
    until("the injection policy", lambda: space.kubectl(*trial, stdin=pod), interval=0.5)
