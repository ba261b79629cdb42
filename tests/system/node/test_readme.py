"""The README's Helm route, as it stands."""

import re
from pathlib import Path

import pytest

from harness import ROOT, until
from harness.readme import blocks_under
from node.cluster import IMAGE
from node.space import Space

pytestmark = pytest.mark.node


@pytest.mark.parametrize("forgetful", ["", "helm3", "helm4"])
def test_the_helm_route_ends_in_ids(space: Space, tmp_path: Path, forgetful: str) -> None:
    """With `forgetful`, that Helm first runs without `apply.create`."""
    build, push, install, logs, ask = blocks_under("Install with Helm")[0]
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text((space.node.folder / "kubeconfig").read_text())

    setting = f"cd {ROOT}; export REGISTRY=localhost KUBECONFIG={kubeconfig}"

    def shell(command: str) -> list[str]:
        return space.node.exec("bash", "-ec", f"{setting}; {command}").split()

    shell(f"kubectl config set-context --current --namespace {space.name}")
    # With no Docker and no registry here, the image of the same Dockerfile gets the pushed name.
    pushed = push.removeprefix("docker push ")
    assert build == f"docker build --tag {pushed} ."
    shell(f"ctr -n k8s.io images tag --force {IMAGE} {pushed}")

    if forgetful:
        bare = forgetful + install.removeprefix("helm").partition(" --set apply.create=")[0]
        refusal = space.node.attempt("bash", "-ec", f"{setting}; {bare}")
        assert refusal.returncode != 0
        assert space.get("leases")["items"] == []
        [flag] = re.findall(r"--set apply\.create=[\d-]+", refusal.stderr)
        install = f"{bare} {flag}"
    shell(install)
    assert until("an ID in the log", lambda: shell(logs))[0].isdigit()
    assert [len(code) for code in set(shell(ask))] == [7, 7, 7]
