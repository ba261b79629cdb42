"""A real one-node cluster that runs pods."""

import json
import secrets
import subprocess
from pathlib import Path
from typing import Any, Self

from harness import ROOT

CLUSTER = ROOT / "tests/cluster/cluster"
IMAGE = "localhost/sideflake:test"
# The node's address as pods see it.
NODE_IP = "10.88.0.1"


class Node:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __enter__(self) -> Self:
        subprocess.run([CLUSTER, "node", self.folder], check=True)
        return self

    def __exit__(self, *_: object) -> None:
        subprocess.run([CLUSTER, "down", self.folder], check=True)

    def load(self, archive: Path) -> None:
        subprocess.run([CLUSTER, "load", self.folder, archive], check=True)

    def stop(self, *parts: str) -> None:
        for part in parts:
            subprocess.run([CLUSTER, "stop", self.folder, part], check=True)

    def start(self, *parts: str) -> None:
        for part in parts:
            subprocess.run([CLUSTER, "start", self.folder, part], check=True)

    def command(self, *command: str | Path) -> list[str | Path]:
        """The command line that runs `command` on the node, where pod addresses are reachable."""
        return [CLUSTER, "exec", self.folder, *command]

    def attempt(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.command(*command), input=stdin, capture_output=True, text=True, timeout=600
        )

    def exec(self, *command: str | Path, stdin: str = "") -> str:
        """Runs a command that must succeed."""
        done = self.attempt(*command, stdin=stdin)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def apply(self, *objects: Any) -> None:
        document = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.exec("kubectl", "apply", "-f", "-", stdin=json.dumps(document))

    def new_namespace(self, name: str = "") -> str:
        """It enforces Pod Security `restricted`."""
        name = name or f"test-{secrets.token_hex(4)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
        )
        self.exec("kubectl", "wait", "-n", name, "--for=create", "serviceaccount/default")
        return name

    def kill_container(self, status: Any, signal: str = "KILL") -> None:
        """By default as from the kernel when memory runs out."""
        container = status["containerID"].removeprefix("containerd://")
        self.exec("ctr", "-n", "k8s.io", "tasks", "kill", "--signal", signal, container)
