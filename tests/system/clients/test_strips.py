"""Every client on the strips of the real sidecar."""

import time
from collections import Counter
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import pytest
import redis

from api.pools import machine_id
from api.traffic import Traffic
from clients.callers import GAP, Callers
from clients.driver import CLIENTS, Driver
from harness import Pool, Sidecar, until


@pytest.fixture
def sidecar(local_pool: Pool, socket: Path) -> Sidecar:
    return local_pool.start(socket=socket)


def requests(sidecar: Sidecar) -> float:
    return sidecar.metrics().total("request_duration_seconds_count")


def test_a_steady_caller_seldom_asks_and_its_ids_spread_evenly(
    callers: Callers, sidecar: Sidecar
) -> None:
    callers.open().steadily(3)
    before = requests(sidecar)
    callers.steadily(300)
    # Fewer than the calls of any one of them.
    assert requests(sidecar) - before < 300
    callers.assert_unique()
    for caller in callers:
        for n in (2, 3, 4, 5):
            shares = Counter(id_ % n for id_ in caller.ids)
            assert min(shares[rest] for rest in range(n)) > 100 / n, (caller.client.name, shares)
        # Strips that stood still would reach half of these at most.
        assert len({id_ % 64 for id_ in caller.ids}) > 48, caller.client.name


def test_bursts_batches_and_threads_mix_with_single_calls(
    callers: Callers, sidecar: Sidecar
) -> None:
    callers.open()
    # A strip has 32 IDs in a tick.
    batches = [f"batch {count}" for count in (2, 10, 31, 32, 33, 1000, 5000)]
    for line in [*batches, "race 1 40", "race 1 3000", "race 8 3", "race 8 500"] * 3:
        callers.steadily(3)
        callers.together(line)
        callers.together("next")
    callers.assert_unique()


def test_eighty_processes_share_a_pod_with_http_and_next(
    start_client: Callable[..., Driver], sidecar: Sidecar
) -> None:
    """That is more than there are strips."""
    callers = Callers([start_client(name) for name in islice(cycle(CLIENTS), 80)]).open()
    over_next: list[str] = []
    with (
        Traffic(sidecar, "snowflake", 10_000) as http,
        redis.Redis(unix_socket_path=str(sidecar.socket), decode_responses=True) as plain,
    ):
        before = requests(sidecar)
        for turn in range(100):
            for caller in callers:
                caller.send("batch 40" if turn % 20 == 19 else "next")
            over_next += plain.execute_command("NEXT", "snowflake", 2000)
            for caller in callers:
                caller.receive()
            time.sleep(GAP)
    own_requests = requests(sidecar) - before - 100 - len(http.ids) / 10_000
    assert own_requests < 0.9 * 80 * 100, "they made no use of strips"
    assert http.ids
    assert not http.refusals
    callers.assert_unique(http.ids, over_next)


def test_the_metric_counts_every_id_once_they_have_closed(
    callers: Callers, local_pool: Pool, socket: Path
) -> None:
    names = [caller.client.name for caller in callers]
    local_pool.apply({"generators": {name: {"kind": "snowflake"} for name in names}})
    sidecar = local_pool.start(socket=socket)
    for caller in callers:
        caller.client.open(caller.client.name)
    callers.steadily(100)

    for caller in callers:
        assert caller.client.call("close") is None
    for name in names:

        def issued(name: str = name) -> float:
            return sidecar.metrics().total("ids_issued_total", generator=name)

        until(f"the last report of {name}", lambda: issued() >= 100, timeout=10)
        # A batch may have an ID to spare.
        assert issued() <= 110, name


def test_a_steady_caller_outlasts_a_killed_sidecar_and_its_restart(
    callers: Callers, local_pool: Pool, sidecar: Sidecar, socket: Path
) -> None:
    callers.open(timeout=20).steadily(3)
    # By then each has renewed on a connection that is 10 s old, and so for 5 s.
    callers.steadily_until(time.monotonic() + 15.5)
    sidecar.kill()
    # The rest of the 5 s is for a call that is slow to reach its client.
    callers.steadily_until(time.monotonic() + 4.7)

    killed = machine_id(callers[0].ids[-1])
    sidecar = local_pool.spawn(socket=socket)

    def have_moved() -> bool:
        callers.steadily()
        return all(machine_id(caller.ids[-1]) != killed for caller in callers)

    until("IDs of the new sidecar", have_moved, interval=0)

    def are_on_strips_again() -> bool:
        before = requests(sidecar)
        callers.steadily(20)
        return requests(sidecar) - before < 20

    until("strips of the new sidecar", are_on_strips_again, interval=0)
    assert sidecar.stop() == 0
    local_pool.spawn(socket=socket)
    callers.steadily_until(time.monotonic() + 3)
    callers.assert_unique()


def test_ids_rise_across_a_restart_onto_a_lower_machine_id(
    callers: Callers, local_pool: Pool, socket: Path
) -> None:
    """Both run from the start, so that the new one answers within a tick of the old one's strip."""
    sidecars = {
        machine_id(each.ids("snowflake")[0]): each
        for each in (local_pool.start(), local_pool.start())
    }
    lower, higher = sorted(sidecars)
    socket.symlink_to(sidecars[higher].socket)
    callers.open().steadily(60)

    sidecars[higher].kill()
    socket.unlink()
    socket.symlink_to(sidecars[lower].socket)
    callers.steadily(30, "race 1 300")
    for caller in callers:
        assert {machine_id(id_) for id_ in caller.ids} == {lower, higher}
    callers.assert_unique()
