"""The manual's code blocks, and a shell on the node that runs them as they stand."""

import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import ROOT, binary
from node.cluster import IMAGE, Node


def blocks(page: str, heading: str, language: str = "sh") -> list[str]:
    """Those between a heading and the next."""
    sections = re.split(r"^##+ ", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE)
    [section] = [text for text in sections if text.startswith(f"{heading}\n")]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def dated(command: str, *, days_ago: int = 0) -> str:
    """The command as a user saves it, with the date written down."""
    assert "YYYY-MM-DD" in command
    return command.replace("YYYY-MM-DD", f"{datetime.now(UTC) - timedelta(days_ago):%F}")


class Shell:
    """A user in `folder`, with the charts and examples, and `sideflake` on the PATH."""

    def __init__(
        self, node: Node, folder: Path, namespace: str = "default", helm: str = "helm4"
    ) -> None:
        self.node, self.folder = node, folder
        for name in ("charts", "examples"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "bin").mkdir()
        (folder / "bin/sideflake").symlink_to(binary())
        (folder / "kubeconfig").write_text((node.folder / "kubeconfig").read_text())
        self.run(f"ln -s $(command -v {helm}) bin/helm")
        self.run(f"kubectl config set-context --current --namespace {namespace}")

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        setting = (
            "export HOME=$PWD KUBECONFIG=$PWD/kubeconfig PATH=$PWD/bin:$PATH REGISTRY=localhost"
        )
        whole = f"cd {self.folder}\n{setting}\n{script}"
        return self.node.attempt("bash", "-eo", "pipefail", "-c", whole)

    def run(self, script: str) -> str:
        done = self.attempt(script)
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def stand_in_for_docker(self, build: str, push: str) -> None:
        """With no Docker and no registry here, the image under test gets the pushed name."""
        pushed = push.removeprefix("docker push ")
        assert build == f"docker build --tag {pushed} ."
        self.run(f"ctr -n k8s.io images tag --force {IMAGE} {pushed}")
