"""A release's life: upgrades, rollbacks and reinstalls."""

import json
from pathlib import Path
from typing import Any

import pytest

from chart.helm import CHART
from harness import released, until
from node.space import IMAGE_VALUES, Space, merged

pytestmark = pytest.mark.node

ONE_ID = {"demo": {"enabled": True, "replicas": 1}, "pool": {"machine_ids": 0}}
ROW = {"pool": {"generators": {"row": {"kind": "counter", "start": str(2**53 + 1)}}}}
ROLL = {"sidecar": {"startupTimeoutSeconds": 600}}


def identities(space: Space) -> list[Any]:
    pods = [space.get("pod", name) for name in space.pods()]
    return [(pod["metadata"]["uid"], pod["status"]["initContainerStatuses"]) for pod in pods]


@pytest.mark.parametrize("program", ["helm3", "helm4"])
def test_upgrade_rollback_and_reinstall_repeat_no_id(space: Space, program: str) -> None:
    space.helm_program = program
    # Two machine IDs for four pods, one after another: some must be used again.
    values = merged(merged(ONE_ID, ROW), {"pool": {"machine_ids": "0-1"}})
    issued: dict[str, list[str]] = {"snowflake": [], "code": [], "row": []}
    pods = set()

    def collect() -> None:
        [pod] = space.await_pods(1)
        pods.add(pod)
        for generator, ids in issued.items():
            ids += space.ids(pod, generator)

    space.deploy(values)
    key = space.get("secret", "sideflake-default")["metadata"]["resourceVersion"]
    collect()
    space.deploy(merged(values, ROLL))
    collect()
    space.helm("rollback", "ids", "1", "--wait")
    space.kubectl("rollout", "status", "deployment/ids-sideflake-demo", "--timeout=3m")
    collect()
    space.helm("uninstall", "ids", "--wait", "--cascade=foreground")
    space.deploy(values)
    collect()

    assert len(pods) == 4
    assert issued["row"][0] == str(2**53 + 1)
    assert [len(set(ids)) for ids in issued.values()] == [4000] * 3
    assert space.get("secret", "sideflake-default")["metadata"]["resourceVersion"] == key


def test_an_unsafe_upgrade_fails_before_a_pod_rolls(space: Space) -> None:
    space.deploy(ONE_ID)
    before = identities(space)
    shorter = {"pool": {"generators": {"code": {"length": 6}}}}
    done = space.try_deploy(merged(merged(ONE_ID, ROLL), shorter))
    assert done.returncode != 0
    assert "length" in done.stderr
    assert space.get("job", "ids-sideflake-apply")["status"]["failed"] == 1
    assert space.get("deployment", "ids-sideflake-demo")["metadata"]["generation"] == 1
    assert identities(space) == before
    assert len(space.ids(space.pods()[0], "code", 1)[0]) == 7


def test_an_upgrade_does_not_start_a_lost_pool_over(space: Space) -> None:
    values = {"pool": {"machine_ids": 0}}
    space.deploy(values)
    space.kubectl("delete", "leases,configmaps,secrets", "-l", "sideflake/pool=default")
    for create in ("", "never"):
        done = space.try_deploy(values | {"apply": {"create": create}})
        assert done.returncode != 0
        assert "sideflake recover" in done.stderr
        assert space.get("leases")["items"] == []
    space.deploy(values | {"apply": {"create": "always"}})
    assert space.get("lease", "sideflake-default-0")


@pytest.mark.parametrize("program", ["helm3", "helm4"])
def test_the_values_of_the_released_chart_can_be_reused(
    space: Space, program: str, tmp_path: Path
) -> None:
    space.helm_program = program
    space.sideflake("apply", "--create", "--config", "-", stdin="machine_ids: 0")
    values = {"pool": {"machine_ids": 0}, "apply": {"create": "auto"}}
    space.deploy(values, chart=released.source(tmp_path) / "charts/sideflake")
    space.helm("upgrade", "ids", CHART, "--reuse-values", "--wait")
    assert "Succeeded" in space.helm("test", "ids")


def test_the_pool_grows_live_and_stays_usable_after_a_revert(space: Space) -> None:
    # Sidecars reread the record at each renewal, here every two seconds.
    small = merged(ONE_ID, {"pool": {"lease_duration": "20s", "max_clock_skew": "5s"}})
    space.deploy(small)
    [first] = space.pods()
    before = identities(space)

    grown = merged(ROW, {"pool": {"machine_ids": "0-1"}, "demo": {"replicas": 2}})
    space.deploy(merged(small, grown))
    space.await_holders(space.await_pods(2))
    until("the new generator", lambda: space.ask(first, "row").returncode == 0, interval=0.5)
    assert before[0] in identities(space)

    def two_new_pods_serve_the_added_generator() -> None:
        space.kubectl("delete", "pods", "--all")
        space.kubectl("scale", "deployment/ids-sideflake-demo", "--replicas=2")
        pods = space.await_pods(2)
        assert len({each for pod in pods for each in space.ids(pod, "row")}) == 2000

    space.helm("rollback", "ids", "1", "--wait")
    two_new_pods_serve_the_added_generator()
    space.deploy(merged(small, {"demo": {"replicas": 2}}))
    two_new_pods_serve_the_added_generator()


def test_a_revert_under_argo_cd_does_not_block_new_pods(space: Space) -> None:
    """Argo CD applies `helm template`, which cannot see what the pool has gained."""
    space.deploy(merged(ROW, {"pool": {"machine_ids": "0-7"}}))
    flags = ("--skip-tests", "--no-hooks", "--values", "-")
    values = json.dumps(merged(IMAGE_VALUES, ONE_ID))
    reverted = space.helm("template", "ids", CHART, *flags, stdin=values)
    space.kubectl("delete", "role", "ids-sideflake-latest")
    space.kubectl("apply", "-f", "-", stdin=reverted)
    [pod] = space.await_pods(1)
    assert space.holders() == {"sideflake-default-0": pod}
    assert len(set(space.ids(pod, "code"))) == 1000
