"""Each way of installing, as a new user meets it."""

import io
import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from chart.helm import CHART, example_chart
from harness import ROOT, until
from node.manual import dated
from node.space import PULSE, REPOSITORY, TAG, Space

pytestmark = pytest.mark.node


def test_the_image_is_one_small_binary_run_by_a_numeric_user(image_archive: Path) -> None:
    assert image_archive.stat().st_size <= 12_000_000
    with tarfile.open(image_archive) as archive:

        def member(name: str) -> io.BytesIO:
            file = archive.extractfile(name)
            assert file
            return io.BytesIO(file.read())

        [manifest] = json.load(member("manifest.json"))
        config = json.load(member(manifest["Config"]))["config"]
        entries: dict[str, tarfile.TarInfo] = {}
        for name in manifest["Layers"]:
            with tarfile.open(fileobj=member(name)) as layer:
                entries |= {entry.name: entry for entry in layer}
    assert config["User"] == "65532:65532"
    assert [name for name, entry in entries.items() if not entry.isdir()] == ["sideflake"]
    assert entries["run/sideflake"].uid == entries["var/lib/sideflake"].uid == 65532


def test_three_demo_pods_issue_no_duplicate_and_release_on_a_restart(space: Space) -> None:
    # A real app's UID differs from the sidecar's.
    notes = space.deploy({"demo": {"enabled": True, "runAsUser": 10001}})
    assert f'unique across all sidecars of pool "default" in namespace "{space.name}"' in notes
    old = space.pods()
    assert len(old) == 3
    assert sorted(space.holders().values()) == sorted(old)
    until("an ID in the app's log", lambda: space.kubectl("logs", old[0], "-c", "app").strip())
    assert space.kubectl("logs", old[0], "-c", "app").split()[0].isdigit()
    issued = {
        generator: [each for pod in old for each in space.ids(pod, generator, 10_000)]
        for generator in ("snowflake", "code")
    }

    space.kubectl("rollout", "restart", "deployment/ids-sideflake-demo")
    space.kubectl("rollout", "status", "deployment/ids-sideflake-demo", "--timeout=3m")
    new = space.await_pods(3)
    assert not set(new) & set(old)
    space.await_holders(new)
    for generator, ids in issued.items():
        ids += [each for pod in new for each in space.ids(pod, generator, 10_000)]
        assert len(set(ids)) == 60_000


def test_the_sidecars_account_reaches_only_its_pool(space: Space) -> None:
    space.deploy({"pool": {"machine_ids": "0-3"}})
    space.deploy({"poolName": "other", "pool": {"machine_ids": "0-3"}}, release="other")
    # Their beats would come between a read and a write.
    space.kubectl("delete", "deployments", "--all", "--cascade=foreground")
    account = f"--as=system:serviceaccount:{space.name}:ids-sideflake"

    def may(*request: str, stdin: str = "") -> bool:
        done = space.node.attempt("kubectl", "-n", space.name, account, *request, stdin=stdin)
        assert done.returncode == 0 or "forbidden" in done.stderr, done.stderr
        return done.returncode == 0

    def may_write(name: str) -> bool:
        return may("replace", "-f", "-", stdin=json.dumps(space.get(name)))

    for name in ("lease/sideflake-{}-0", "lease/sideflake-{}-pulse", "configmap/sideflake-{}.code"):
        assert may_write(name.format("default"))
        assert not may_write(name.format("other"))
        assert not may("get", name.format("other"))
        assert not may("delete", name.format("default"))
    assert may("get", "configmap/sideflake-default")
    assert not may_write("configmap/sideflake-default")
    assert not may("get", "configmap/sideflake-other")
    for name in ("secret/sideflake-default", "secret/sideflake-other"):
        assert not may("get", name)
        assert not may_write(name)
    assert not may("get", "secrets")
    assert not may("get", "leases")
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "new"}}
    assert not may("create", "-f", "-", stdin=json.dumps(lease))
    # The hook's wider rights end with the hook.
    assert "-apply" not in space.kubectl("get", "serviceaccounts,roles,rolebindings", "-o", "name")


@pytest.mark.parametrize("program", ["helm3", "helm4"])
def test_the_packaged_chart_installs_and_passes_helm_test(
    space: Space, program: str, tmp_path: Path
) -> None:
    space.helm_program = program
    assert space.helm("version", "--short").startswith(f"v{program[-1]}.")
    space.helm("package", CHART, "--destination", tmp_path)
    [package] = tmp_path.glob("sideflake-*.tgz")
    space.deploy({}, chart=package)
    assert "Succeeded" in space.helm("test", "ids", "--logs")
    assert len(set(space.kubectl("logs", "ids-sideflake-test", "-c", "next").split())) == 3


@pytest.mark.parametrize("program", ["helm3", "helm4"])
def test_the_warnings_of_a_successful_hook_are_shown(space: Space, program: str) -> None:
    space.helm_program = program
    warning = "warning: machine_ids: 5 is one machine ID"
    for step in ("install", "upgrade"):
        done = space.try_deploy({"pool": {"machine_ids": 5}})
        assert done.returncode == 0, done.stderr
        assert warning in done.stderr, step
    assert warning in space.kubectl("logs", "job/ids-sideflake-apply")


def test_an_app_chart_adds_the_sidecar_in_an_upgrade(space: Space, tmp_path: Path) -> None:
    before = tmp_path / "before"
    before.mkdir()
    (before / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 0.0.1}")
    space.helm("install", "shop", before)

    space.deploy({"sideflake": {}}, release="shop", chart=example_chart(tmp_path))
    pods = space.await_pods(2, "app=shop,sideflake/pool=shop")
    orders = [each for pod in pods for each in space.ids(pod, "order")]
    assert len(set(orders)) == 2000
    assert all(order.startswith("ORDER_") for order in orders)
    assert min(int(each) for pod in pods for each in space.ids(pod, "ticket")) >= 10_000_000


def test_the_plain_manifests_apply_in_any_namespace(space: Space, tmp_path: Path) -> None:
    edited = shutil.copytree(ROOT / "manifests", tmp_path / "manifests") / "kustomization.yaml"
    text = re.sub(r"^# (?=patches:| )", "", edited.read_text(), flags=re.MULTILINE)
    edited.write_text(dated(text))
    overlay = {
        "namespace": space.name,
        "resources": ["manifests"],
        "images": [{"name": "sideflake", "newName": REPOSITORY, "newTag": TAG}],
    }
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    space.kubectl("apply", "--kustomize", tmp_path)
    space.kubectl("wait", "--for=condition=Complete", "job/sideflake-apply", "--timeout=3m")
    space.sync_pods()
    [pulse], pods = space.await_pods(1, PULSE), space.await_pods(3)
    assert pulse in space.status()["pulse"]["holder"]
    assert len({each for pod in pods for each in space.ids(pod, "code")}) == 3000
