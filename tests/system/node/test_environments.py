"""The manual's steps for a preview with copied data, for a VM, and for leaving again."""

from pathlib import Path

import pytest

from node.manual import Shell, blocks
from node.space import Space

pytestmark = pytest.mark.node

PAGE = "environments.md"
VALUES = """\
pool: {machine_ids: 0-1, generators: {row: {kind: counter}, order: {kind: snowflake}}}
demo: {enabled: true, replicas: 0}
image: {tag: test}
clients: [{namespace: %s, serviceAccount: default, generators: [order]}]
"""
# The node has a /run of its own, so the manual's socket is free.
AS_A_VM = """\
cp kubeconfig vm
kubectl --kubeconfig vm config set-credentials admin --token "$(kubectl create token default -n %s)"
KUBECONFIG=vm %s >vm.log 2>&1 &
trap "kill $!; wait" EXIT
export SIDEFLAKE_SOCKET=/run/sideflake/sideflake.sock
timeout 60 sh -c 'until sideflake ready; do sleep 0.2; done' >&2
sideflake next order
"""


def test_a_preview_passes_copied_rows_serves_a_vm_and_leaves_nothing(
    space: Space, other_space: Space, tmp_path: Path
) -> None:
    shell = Shell(space.node, tmp_path, space.name)
    (tmp_path / "ids.yaml").write_text(VALUES % other_space.name)
    shell.run(*blocks(PAGE, "Preview environments"))
    (tmp_path / "row-ids.txt").write_text("17\n40123\n")
    shell.run(*blocks(PAGE, "With copied data"))
    space.kubectl("scale", "deployment/ids-sideflake-demo", "--replicas=1")
    [pod] = space.await_pods(1)
    assert space.ids(pod, "row", 1) == ["40124"]

    [serve] = blocks(PAGE, "VMs")
    serve = serve.strip().replace("--namespace ids", f"--namespace {space.name}")
    assert shell.run(AS_A_VM % (other_space.name, serve)).split()[-1].isdigit()

    shell.run(*blocks("helm.md", "Leave sideflake"))
    kinds = "deployments,jobs,leases,configmaps,secrets,serviceaccounts,roles,rolebindings"
    left = space.kubectl("get", kinds, "-o", "name").split()
    assert left == ["configmap/kube-root-ca.crt", "serviceaccount/default"]
