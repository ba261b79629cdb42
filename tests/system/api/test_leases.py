"""Machine IDs: claiming, waiting, losing and releasing them."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pytest

from api.pools import (
    BRIEF,
    LEASE_SECONDS,
    SKEW_SECONDS,
    ceiling,
    holders,
    lease_name,
    machine_id,
    machine_leases,
    pool_file,
    unix_ms,
)
from api.proxy import Fault, Proxy
from api.traffic import Traffic, assert_unique, served
from harness import Clock, Namespace, Pool, StripTaker, until

pytestmark = pytest.mark.api


def test_fifty_sidecars_started_at_once_get_fifty_machine_ids(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-49"))
    sidecars = [kube_pool.spawn() for _ in range(50)]
    for sidecar in sidecars:
        sidecar.wait_ready(timeout=180)

    assert sorted(machine_id(sidecar.ids("snowflake")[0]) for sidecar in sidecars) == [*range(50)]
    assert len(set(holders(namespace))) == 50
    assert_unique(*(served(sidecar, "code", 50) for sidecar in sidecars))


def test_a_sidecar_waits_in_a_full_pool_says_why_and_starts_when_one_is_released(
    kube_pool: Pool,
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-1"))
    first, _second = kube_pool.start(), kube_pool.start()
    third = kube_pool.spawn().wait_serving()

    until("the reason in the log", lambda: "machine_ids" in third.log())
    refusal = third.ask("snowflake")
    assert (refusal.status, refusal.code) == (503, "no_lease")
    assert refusal.headers["Retry-After"]
    assert "machine_ids" in refusal.json()["detail"]
    assert third.probe("/readyz").status == 503
    assert third.probe("/livez").status == 200
    assert served(third, "code")

    [last] = first.ids("snowflake")
    assert first.stop() == 0
    [successor] = served(third, "snowflake")
    assert machine_id(successor) == machine_id(last)
    assert int(successor) > int(last)


def test_sigterm_clears_the_holder_and_lowers_the_ceiling_to_the_last_id(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0"))
    sidecar = kube_pool.start()
    last = sidecar.ids("snowflake", 5000)[-1]
    assert ceiling(namespace, 0) > unix_ms(last) + 500_000

    assert sidecar.stop() == 0
    assert holders(namespace) == []
    assert unix_ms(last) <= ceiling(namespace, 0) <= time.time() * 1000


def test_a_released_machine_id_is_free_only_after_its_last_strip(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0"))
    first = kube_pool.start()
    second = kube_pool.spawn().wait_serving()
    with StripTaker(first) as taker:
        strip = taker.take(from_ms=int(time.time() * 1000) + 6000)
    assert strip
    assert first.stop() == 0
    assert ceiling(namespace, 0) >= strip.end_ms - 1

    until("the claim", lambda: holders(namespace))
    assert time.time() * 1000 >= strip.end_ms - 1
    assert int(served(second, "snowflake")[0]) > int(strip.ids().max())


@pytest.mark.parametrize("how", ["cut off", "paused"])
def test_ids_of_a_silenced_holder_lie_below_those_of_its_successor(
    kube_pool: Pool, proxy: Proxy, how: str
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0", **BRIEF))
    kube_pool.start_pulse_pod()
    a = kube_pool.start(env=proxy.env)
    with Traffic(a, "snowflake") as from_a:
        from_a.wait_for_more()
        if how == "paused":
            a.pause()
        else:
            proxy.fail()
        with Traffic(kube_pool.spawn().wait_serving(), "snowflake") as from_b:
            from_b.wait_for_more()
            a.resume()
            until("A to refuse", lambda: from_a.refusals["no_lease"])
            from_b.wait_for_more()

    assert unix_ms(from_a.ids[-1]) < unix_ms(from_b.ids[0])
    assert_unique(from_a.ids, from_b.ids)


def test_a_successor_with_a_slow_clock_stays_above_the_ceiling_of_a_killed_holder(
    kube_pool: Pool, namespace: Namespace, clock: Clock
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0", lease_duration="6s", max_clock_skew="3s"))
    kube_pool.start_pulse_pod()
    killed = kube_pool.start()
    killed.ids("snowflake", 100)
    killed.kill()
    old_ceiling = ceiling(namespace, 0)

    clock.step(-1)
    successor = kube_pool.spawn(clock=clock).wait_serving()
    assert unix_ms(served(successor, "snowflake")[0]) > old_ceiling


def test_four_machine_ids_outlast_a_hundred_replacements(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-3", lease_duration="2s", max_clock_skew="2s"))
    kube_pool.start_pulse_pod()
    snowflakes: list[str] = []
    codes: list[str] = []
    for _ in range(25):
        wave = [kube_pool.spawn() for _ in range(4)]
        for index, sidecar in enumerate(wave):
            snowflakes += served(sidecar.wait_serving(), "snowflake", 100)
            codes += served(sidecar, "code", 100)
            if index % 2:
                sidecar.kill()
            else:
                assert sidecar.stop() == 0

    assert len(set(snowflakes)) == len(set(codes)) == 10_000
    assert len(machine_leases(namespace)) == 4


def test_several_ranges_of_machine_ids_and_growing_them_under_a_waiting_sidecar(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids="3-4,1023"))
    running = [kube_pool.start() for _ in range(3)]
    assert {machine_id(sidecar.ids("snowflake")[0]) for sidecar in running} == {3, 4, 1023}
    waiting = kube_pool.spawn().wait_serving()
    assert waiting.ask("snowflake").code == "no_lease"

    kube_pool.apply(pool_file(machine_ids=["3-4", "500-500", "1023-1023"]))
    assert machine_id(served(waiting, "snowflake")[0]) == 500
    assert len(machine_leases(namespace)) == 4


def test_running_sidecars_keep_their_machine_ids_when_all_leases_are_deleted(
    kube_pool: Pool, namespace: Namespace
) -> None:
    lease_seconds = 15
    kube_pool.apply(pool_file(machine_ids="0-2", lease_duration="15s", max_clock_skew="2s"))
    running = [kube_pool.start() for _ in range(2)]
    with ExitStack() as stack:
        traffic = [stack.enter_context(Traffic(sidecar, "snowflake")) for sidecar in running]
        deleted_ms = time.time() * 1000
        namespace.delete("leases")
        newcomer = served(kube_pool.spawn().wait_serving(), "snowflake")
        for each in traffic:
            each.wait_for_more()

    assert unix_ms(newcomer[0]) > deleted_ms + lease_seconds * 1000
    assert [each.refusals for each in traffic] == [{}, {}]
    machines = [{machine_id(id_) for id_ in ids} for ids in (newcomer, *(t.ids for t in traffic))]
    assert sorted(machines, key=min) == [{0}, {1}, {2}]
    assert len(holders(namespace)) == 3


def test_a_deleted_lease_is_not_handed_out_while_a_cut_off_holder_can_use_it(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0", **BRIEF))
    kube_pool.start_pulse_pod()
    with Traffic(kube_pool.start(env=proxy.env), "snowflake") as old:
        old.wait_for_more()
        proxy.fail()
        deleted_ms = time.time() * 1000
        namespace.delete("leases", lease_name(0))
        [first] = served(kube_pool.spawn().wait_serving(), "snowflake")
        until("the old holder to refuse", lambda: old.refusals["no_lease"])

    assert unix_ms(old.ids[-1]) < unix_ms(first)
    # Store time is cut to whole seconds.
    assert unix_ms(first) > deleted_ms + (LEASE_SECONDS + SKEW_SECONDS - 1) * 1000


def test_a_claim_whose_reply_is_lost_does_not_waste_the_machine_id(
    kube_pool: Pool, new_proxy: Callable[[], Proxy]
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0"))
    proxy = new_proxy()
    proxy.rule = lambda call: (
        Fault.TIMEOUT_AFTER_COMMIT
        if call.writes and call.path.endswith(lease_name(0))
        else Fault.NONE
    )
    assert served(kube_pool.spawn(env=proxy.env).wait_serving(), "snowflake")
    assert proxy.faults()[Fault.TIMEOUT_AFTER_COMMIT] >= 1


def test_a_restart_replaces_the_dead_socket_and_a_second_copy_leaves_the_live_one_alone(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(pool_file())
    socket, same_pod = scratch / "ids.sock", {"POD_NAME": "app-0"}
    killed = kube_pool.start(socket=socket, env=same_pod)
    [before] = killed.ids("snowflake")
    killed.kill()

    restarted = kube_pool.start(socket=socket, env=same_pod)
    assert kube_pool.spawn(socket=socket, env=same_pod).process.wait(30) != 0
    assert machine_id(restarted.ids("snowflake")[0]) != machine_id(before)
    assert len(holders(namespace)) == 2
