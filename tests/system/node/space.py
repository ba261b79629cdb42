"""One namespace of the node, used as its owner would: with kubectl and helm."""

import json
import re
import secrets
import subprocess
from pathlib import Path
from typing import Any

from chart.helm import CHART
from harness import binary, until
from node.cluster import IMAGE, Node

DEMO = "app.kubernetes.io/component=demo"
PULSE = "app.kubernetes.io/component=pulse"
REPOSITORY, TAG = IMAGE.split(":")
IMAGE_VALUES = {"image": {"repository": REPOSITORY, "tag": TAG, "pullPolicy": "Never"}}


class Space:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.name = node.new_namespace()
        self.helm_program = "helm4"

    def kubectl(self, *args: str | Path, stdin: str = "") -> str:
        return self.node.exec("kubectl", "-n", self.name, *args, stdin=stdin)

    def helm(self, *args: str | Path, stdin: str = "") -> str:
        return self.node.exec(self.helm_program, "-n", self.name, *args, stdin=stdin)

    def sideflake(self, *args: str | Path, stdin: str = "") -> str:
        """A command from an operator's machine."""
        place = ("--store", "kubernetes", "--namespace", self.name)
        return self.node.exec(binary(), *args, *place, stdin=stdin)

    def status(self) -> Any:
        return json.loads(self.sideflake("status", "--json"))

    def silences(self) -> dict[str, int]:
        """The milliseconds that the pulse doubts, and that each counter skips for."""
        status = self.status()
        assert not any("frozen" in counter["state"] for counter in status["counters"])
        return {"pulse": status["pulse"]["silence_ms"]} | {
            counter["generator"]: counter["skip_made_for_ms"] + counter["skip_pending_for_ms"]
            for counter in status["counters"]
        }

    def try_deploy(
        self, values: Any, release: str = "ids", chart: Path = CHART
    ) -> subprocess.CompletedProcess[str]:
        """Installs or upgrades with the test image, and waits. By default it may create a pool."""
        command = (self.helm_program, "-n", self.name, "upgrade", "--install", release, chart)
        flags = ("--wait", "--timeout", "3m", "--values", "-")
        own = IMAGE_VALUES | {"apply": {"create": "always"}}
        defaults = {"sideflake": own} if "sideflake" in values else own
        return self.node.attempt(*command, *flags, stdin=json.dumps(merged(defaults, values)))

    def deploy(self, values: Any, release: str = "ids", chart: Path = CHART) -> str:
        """Returns the install notes."""
        done = self.try_deploy(values, release, chart)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def deploy_without_a_pool(self, values: Any) -> None:
        """The manual's way to get the admin pod."""
        own = json.dumps(merged(IMAGE_VALUES, values))
        self.helm("upgrade", "--install", "ids", CHART, "--no-hooks", "--values", "-", stdin=own)
        self.await_pods(1, "app.kubernetes.io/component=admin")

    def create(self, document: Any) -> None:
        self.kubectl("create", "-f", "-", stdin=json.dumps(document))

    def get(self, *what: str) -> Any:
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def pods(self, selector: str = DEMO) -> list[str]:
        """The ready pods that are not being deleted."""
        return [
            pod["metadata"]["name"]
            for pod in self.get("pods", "-l", selector)["items"]
            if "deletionTimestamp" not in pod["metadata"]
            and any(
                condition["type"] == "Ready" and condition["status"] == "True"
                for condition in pod["status"].get("conditions", [])
            )
        ]

    def await_pods(self, count: int, selector: str = DEMO) -> list[str]:
        def found() -> list[str]:
            pods = self.pods(selector)
            return pods if len(pods) == count else []

        return until(f"{count} ready pods with {selector}", found, 120, 0.5)

    def sync_pods(self) -> None:
        """The kubelet refreshes a changed pod's Secret volumes at once, not a minute later."""
        self.kubectl("annotate", "pods", "--all", "--overwrite", f"sync={secrets.token_hex(4)}")

    def sidecar_status(self, pod: str) -> Any:
        return self.get("pod", pod)["status"].get("initContainerStatuses", [{}])[0]

    def ask(
        self, pod: str, generator: str, count: int = 1, container: str = "app"
    ) -> subprocess.CompletedProcess[str]:
        inside = ("kubectl", "-n", self.name, "exec", pod, "-c", container, "--")
        return self.node.attempt(*inside, "/sideflake", "next", generator, "--count", str(count))

    def ids(self, pod: str, generator: str, count: int = 1000) -> list[str]:
        """Asks from the app container."""
        done = self.ask(pod, generator, count)
        assert done.returncode == 0, done.stderr
        ids = done.stdout.split()
        assert len(ids) == count
        return ids

    def holders(self) -> dict[str, str]:
        """The pod that holds each machine ID."""
        return {
            lease["metadata"]["name"]: re.split("[/_]", lease["spec"]["holderIdentity"])[-2]
            for lease in self.get("leases")["items"]
            if lease["spec"].get("holderIdentity")
            and not lease["metadata"]["name"].endswith("-pulse")
        }

    def await_holders(self, pods: list[str]) -> None:
        until(
            f"the holders to be {pods}",
            lambda: sorted(self.holders().values()) == sorted(pods),
            interval=0.5,
        )

    def describe(self) -> str:
        """What a failed test's reader needs."""
        views = [("get", "pods,jobs"), ("get", "events", "--field-selector", "type=Warning")]
        pods = self.kubectl("get", "pods", "-o", "name").split()
        views += [("logs", pod, "--all-containers", "--prefix", "--tail=8") for pod in pods]
        return "".join(self.node.attempt("kubectl", "-n", self.name, *v).stdout for v in views)

    def delete(self) -> None:
        policies = [
            f"{kind}admissionpolic{ending}"
            for kind in ("mutating", "validating")
            for ending in ("ies", "ybindings")
        ]
        kinds = ",".join([*policies, "clusterroles", "clusterrolebindings"])
        self.node.exec("kubectl", "delete", kinds, "-l", "app.kubernetes.io/name=sideflake")
        self.node.exec("kubectl", "delete", "namespace", self.name, "--wait=false")


def merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}
