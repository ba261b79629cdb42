"""Sidecars of the last release and of this version, side by side in one pool."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import pytest

from api.pools import WITH_DATED, pool_file
from api.traffic import Ledger, Traffic, assert_unique
from harness import Clock, Pool, RedisServer, binary, released, until

pytestmark = pytest.mark.api

REPLICAS = 2
GENERATORS = {
    "snowflake": {"kind": "snowflake"},
    "code": {"kind": "code"},
    "row": {"kind": "counter"},
    "order": {"kind": "dated"},
    "redis-row": {"kind": "counter", "store": "redis"},
    "link": {"kind": "random", "length": 6},
}
COUNTED = ("code", "row", "order", "redis-row")
# Renewals every two seconds, and room for a loaded machine to miss several.
TIMES = {"lease_duration": "20s", "max_clock_skew": "10s"}


class Pod:
    """A ready sidecar whose app asks each generator steadily."""

    def __init__(self, pool: Pool) -> None:
        self.sidecar = pool.start()
        self.version: str = self.sidecar.status()["version"]
        self.app = ExitStack()
        self.traffic = {
            name: self.app.enter_context(Traffic(self.sidecar, name)) for name in GENERATORS
        }

    def renewals(self) -> float:
        return self.sidecar.metrics().total(
            "lease_operations_total", operation="renew", result="ok"
        )

    def reserve(self, name: str) -> None:
        """Raises the demand until the sidecar reserves another block."""

        def reservations() -> float:
            metrics = self.sidecar.metrics()
            return metrics.total("counter_reservations_total", generator=name, result="ok")

        def has_reserved() -> bool:
            self.traffic[name].ids.extend(self.sidecar.ids(name, 1000))
            return reservations() > before

        before = reservations()
        until(f"a reservation for {name}", has_reserved)

    def stop(self) -> None:
        self.app.close()
        assert self.sidecar.stop() == 0


class Deployment:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.running: list[Pod] = []
        self.all: list[Pod] = []

    def roll_out(self, program: Path, machine_ids: str) -> None:
        """As a release does: its `apply` first, then one new pod for each old one."""
        self.pool.program = program
        self.pool.apply(pool_file(machine_ids=machine_ids, generators=GENERATORS, **TIMES))
        if program == binary():
            self.pool.start_pulse_pod()
        else:
            for pod in self.pool.pulse_pods:
                pod.stop()
        for _ in range(REPLICAS):
            self.all.append(Pod(self.pool))
            self.running.append(self.all[-1])
            self.await_writes()
            if len(self.running) > REPLICAS:
                self.running.pop(0).stop()

    def await_writes(self) -> None:
        """Until every pod has written each of its records over what the others wrote."""
        before = {pod: pod.renewals() for pod in self.running}
        for name, pod in product(COUNTED, self.running):
            pod.reserve(name)
        until("renewals", lambda: all(pod.renewals() > count for pod, count in before.items()))


@pytest.fixture
def deployment(kube_pool: Pool, redis_server: RedisServer) -> Iterator[Deployment]:
    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    made = Deployment(kube_pool)
    yield made
    with ExitStack() as apps:
        for pod in made.all:
            apps.push(pod.app)


def test_an_upgrade_and_a_rollback_repeat_refuse_and_skip_nothing(deployment: Deployment) -> None:
    old, new = released.binary(), binary()
    # Each `apply` adds a machine ID, so it rewrites the record that the other version wrote.
    # There are still fewer of them than pods, so they pass from one version to the other.
    deployment.roll_out(old, "0-2")
    deployment.roll_out(new, "0-3")
    deployment.roll_out(old, "0-4")
    for pod in deployment.running:
        pod.stop()

    assert_nothing_skipped_or_frozen(deployment.pool)
    pods = deployment.all
    assert [pod.version == released.VERSION for pod in pods] == [True] * 2 + [False] * 2 + [
        True
    ] * 2
    for name in GENERATORS:
        traffic = [pod.traffic[name] for pod in pods]
        assert [each.refusals for each in traffic] == [{}] * len(pods), name
        assert all(each.ids for each in traffic), name
        assert_unique(*(each.ids for each in traffic))


def test_an_idle_pool_is_upgraded_and_rolled_back_without_a_skip(
    noon: Clock, any_pool: Pool
) -> None:
    """No sidecar of one version meets one of the other."""
    pool, ledger = any_pool, Ledger(WITH_DATED)
    for last, program in enumerate([released.binary(), binary()] * 2, start=1):
        pool.program = program
        pool.apply(pool_file(machine_ids=f"0-{last}", generators=WITH_DATED))
        sidecar = pool.start()
        ledger.draw(sidecar)
        assert sidecar.stop() == 0
        # The first sidecar gave the pulse up at its exit, so any time may pass before the upgrade.
        noon.step(3600 if last == 1 else 2)
    assert_nothing_skipped_or_frozen(pool)


def assert_nothing_skipped_or_frozen(pool: Pool) -> None:
    status = pool.status()
    assert not (status["pulse"] or {}).get("last_doubt")
    assert {counter["state"] for counter in status["counters"]} == {"ok"}
    for words in ("skipped", "frozen", "quarantined"):
        assert not any(sidecar.events(words) for sidecar in pool.sidecars)
