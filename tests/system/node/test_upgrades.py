"""A release's life: upgrades, rollbacks and reinstalls."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from chart.helm import CHART
from harness import released, until
from node.pods import POOL_LABEL, as_pod, await_injection, labelled
from node.space import IMAGE_VALUES, PULSE, TAG, Space, merged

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
        left = space.kubectl("get", "leases,configmaps,secrets", "-l", "sideflake/pool", "-oname")
        assert [name for name in left.split() if not name.endswith("-pulse")] == []
    space.deploy(values | {"apply": {"create": "always"}})
    assert space.get("lease", "sideflake-default-0")


@pytest.mark.parametrize("program", ["helm3", "helm4"])
def test_an_upgrade_from_the_last_release_freezes_and_skips_nothing(
    space: Space, program: str, last_release: Path
) -> None:
    """Its values are reused. One pod keeps the old sidecar throughout, also in a rollback."""
    space.helm_program = program
    today = f"{datetime.now(UTC):%F}"
    old = {"image": {"tag": released.VERSION}, "injection": {"enabled": True}}
    pool = {"pool": {"machine_ids": "0-7", "lease_duration": "1m"}, "apply": {"create": today}}
    issued: dict[str, list[str]] = {"snowflake": [], "code": [], "row": []}

    def collect() -> set[str]:
        """Gives the sidecars' tags."""
        space.kubectl("rollout", "status", "deployment/ids-sideflake-demo", "--timeout=3m")
        pods = space.await_pods(2, POOL_LABEL)
        for generator, ids in issued.items():
            ids += [each for pod in pods for each in space.ids(pod, generator)]
        sidecars = (space.get("pod", pod)["spec"]["initContainers"][0] for pod in pods)
        return {sidecar["image"].partition(":")[2] for sidecar in sidecars}

    space.deploy(merged(ONE_ID | old | pool, ROW), chart=last_release)
    await_injection(space)
    space.create(as_pod("old", labelled()))
    assert collect() == {released.VERSION}

    space.helm("upgrade", "ids", CHART, "--reuse-values", f"--set=image.tag={TAG}", "--wait")
    assert collect() == {released.VERSION, TAG}
    assert space.pods(PULSE)[0] in space.status()["pulse"]["holder"]
    assert "Succeeded" in space.helm("test", "ids")
    assert space.silences() == {"pulse": 0, "code": 0, "row": 0}

    space.helm("rollback", "ids", "1", "--wait")
    assert collect() == {released.VERSION}
    assert [len(set(ids)) for ids in issued.values()] == [6000] * 3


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
        space.kubectl("delete", "pods", "-l", POOL_LABEL)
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
