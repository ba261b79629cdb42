"""The pulse pod: an outage costs nothing, and a restore of etcd repeats nothing."""

import shutil
import time
from functools import partial
from pathlib import Path

import pytest

from harness import await_beat, until
from node.space import PULSE, Space

pytestmark = pytest.mark.node

BRIEF = {"demo": {"enabled": True, "replicas": 1}, "pool": {"lease_duration": "20s"}}
# Twice the three rounds after which a silent pulse raises a doubt.
SILENCE_SECONDS = 12
# Time alone moves the default `code` on by 1,100 a second, which would hide the loss of fewer.
COUNTS = {"snowflake": 1000, "code": 150_000}
CLIENTS_OF_THE_API_SERVER = ("controller-manager", "scheduler", "kubelet")


def scale(space: Space, part: str, replicas: int) -> None:
    space.kubectl("scale", f"deployment/ids-sideflake-{part}", f"--replicas={replicas}")
    if replicas == 0:
        pods = ("pods", "-l", f"app.kubernetes.io/component={part}")
        until(f"no {part} pod", lambda: not space.get(*pods)["items"], interval=0.5)


def issue(space: Space) -> list[str]:
    [pod] = space.await_pods(1)

    def serves(generator: str) -> bool:
        return space.ask(pod, generator).returncode == 0

    for generator in COUNTS:
        until(generator, partial(serves, generator), interval=0.5)
    return [each for name, count in COUNTS.items() for each in space.ids(pod, name, count)]


def await_holder(space: Space) -> None:
    [pod] = space.await_pods(1, PULSE)
    until("the pulse pod to hold the pulse", lambda: pod in space.status()["pulse"]["holder"])


def test_an_outage_and_the_loss_of_every_app_pod_leave_no_skip(space: Space) -> None:
    space.deploy(BRIEF)
    await_holder(space)
    issued = issue(space)

    space.node.stop("apiserver")
    time.sleep(SILENCE_SECONDS)
    space.node.start("apiserver")
    await_beat(space.status)
    issued += issue(space)

    # Stopped first, so that it dies without a word.
    [pod] = space.pods()
    space.node.kill_container(space.sidecar_status(pod), "STOP")
    space.kubectl("scale", "deployment/ids-sideflake-demo", "--replicas=0")
    space.kubectl("delete", "pod", pod, "--grace-period=1", "--ignore-not-found")
    idle_until = time.monotonic() + SILENCE_SECONDS
    space.kubectl("rollout", "restart", "deployment/ids-sideflake-pulse")
    space.kubectl("rollout", "status", "deployment/ids-sideflake-pulse", "--timeout=3m")
    time.sleep(max(0, idle_until - time.monotonic()))
    scale(space, "demo", 1)
    issued += issue(space)
    assert space.silences() == {"pulse": 0, "code": 0}
    assert not set(space.pods(PULSE)) & set(space.holders().values())
    repeats = len(issued) - len(set(issued))
    assert repeats == 0


def test_a_restore_with_no_app_running_repeats_nothing(
    space: Space, other_space: Space, tmp_path: Path
) -> None:
    """Two pools share the restore. The pulse pod of one survives it, and the other's is killed."""
    node, issued = space.node, {space: list[str](), other_space: list[str]()}

    def run_the_apps() -> None:
        for each in issued:
            scale(each, "demo", 1)
        for each, ids in issued.items():
            ids += issue(each)
            each.kubectl("scale", "deployment/ids-sideflake-demo", "--replicas=0")
        for each in issued:
            scale(each, "demo", 0)

    def counter(of: Space) -> int:
        return int(of.status()["counters"][0]["next"])

    for each in issued:
        each.deploy(BRIEF)
    run_the_apps()
    node.exec("etcdctl", "snapshot", "save", tmp_path / "snapshot")
    old_enough = time.monotonic() + SILENCE_SECONDS
    await_beat(space.status)
    run_the_apps()
    reached = {each: counter(each) for each in issued}
    [doomed] = other_space.get("pods", "-l", PULSE)["items"]

    # Kubernetes asks for a restart of all that has cached the later state.
    node.stop(*CLIENTS_OF_THE_API_SERVER, "apiserver", "etcd")
    node.kill_container(doomed["status"]["containerStatuses"][0])
    shutil.rmtree(node.folder / "etcd")
    # etcd 3.5 moved the command to etcdutl.
    tool = node.exec("sh", "-c", "command -v etcdutl || command -v etcdctl").strip()
    node.exec(
        tool, "snapshot", "restore", tmp_path / "snapshot", "--data-dir", node.folder / "etcd"
    )
    time.sleep(max(0, old_enough - time.monotonic()))
    node.start("etcd", "apiserver", *CLIENTS_OF_THE_API_SERVER)
    assert all(counter(each) < reached[each] for each in issued), "the restore lost nothing"

    run_the_apps()
    for each, ids in issued.items():
        repeats = len(ids) - len(set(ids))
        assert repeats == 0
        assert all(each.silences().values())


def test_the_pulse_pod_and_the_pool_follow_restores(space: Space) -> None:
    ignoring = {"pool": {"machine_ids": 0, "restores": "ignore"}}
    space.deploy(ignoring)
    assert space.status()["settings"]["restores"] == "ignore"
    assert space.get("deployments")["items"] == []

    assert "WARNING" not in space.deploy({"poolFile": "machine_ids: 0"})
    assert space.status()["settings"].get("restores", "guard") == "guard"
    await_holder(space)

    notes = space.deploy(ignoring, release="other")
    assert "WARNING: release ids shares this pool, and says `restores: guard`" in notes
