"""A pod waits for what it needs and for nothing else, and small troubles stay in the sidecar."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest

from api.pools import BRIEF, GENERATORS, ORDER, RECORD, counter_name, holders, pool_file
from api.proxy import Call, Fault, Proxy
from api.traffic import refused, served
from harness import Clock, Namespace, Pool, Sidecar, until

pytestmark = pytest.mark.api


def await_start(pool: Pool, sidecar: Sidecar) -> None:
    until("the start", lambda: pool.run("ready", "--socket", sidecar.socket, expect=None).code == 0)
    assert sidecar.probe("/readyz?startup").status == 200


def assert_held_back(pool: Pool, sidecar: Sidecar, generator: str, code: str) -> None:
    refused(sidecar.wait_serving(), generator, code)
    assert f"{generator}: {code}" in pool.run("ready", "--socket", sidecar.socket, expect=3).stderr
    assert sidecar.probe("/readyz?startup").status == 503


def test_a_generator_that_needs_an_operator_holds_back_only_a_pod_that_names_it(
    kube_pool: Pool, namespace: Namespace
) -> None:
    broken = {
        "lost": {"kind": "code"},
        "frozen": {"kind": "counter"},
        "spent": {"kind": "counter", "start": 2**63 - 10},
        "closed": ORDER,
    }
    codes = {
        "lost": "counter_frozen",
        "frozen": "counter_frozen",
        "spent": "exhausted",
        "closed": "clock_backward",
    }
    kube_pool.apply(pool_file(generators=GENERATORS | broken))
    assert len(served(kube_pool.start("--generators", "spent"), "spent", 10)) == 10
    namespace.delete("configmaps", counter_name("lost"))
    namespace.patch("configmaps", counter_name("frozen"), {"data": {"frozen": "exported"}})
    last_closed = f"{datetime.now(UTC) + timedelta(days=2):%F}"
    namespace.patch("configmaps", counter_name("closed"), {"data": {"closed": last_closed}})

    for names in ("", "snowflake,row"):
        sidecar = kube_pool.spawn(env={"SIDEFLAKE_GENERATORS": names})
        await_start(kube_pool, sidecar)
        sidecar.ids("snowflake")
        for generator, code in codes.items():
            refused(sidecar, generator, code)
        await_start(kube_pool, sidecar)

    for generator, code in codes.items():
        sidecar = kube_pool.spawn("--generators", f"row,{generator}")
        assert_held_back(kube_pool, sidecar, generator, code)


def test_a_full_pool_holds_back_only_a_pod_that_needs_a_machine_id(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids=0))
    holder = kube_pool.start()
    codes_only = kube_pool.spawn("--generators", "code")
    await_start(kube_pool, codes_only)
    codes_only.ids("code")

    waiting = kube_pool.spawn("--generators", "snowflake")
    assert_held_back(kube_pool, waiting, "snowflake", "no_lease")
    assert holder.stop() == 0
    await_start(kube_pool, waiting)
    assert holders(namespace) == [waiting.status()["holder"]]
    assert codes_only.metrics().value("lease_needed") == 0
    assert codes_only.status()["generators"]["snowflake"]["state"] == "on_demand"


def test_without_a_pool_the_reason_names_both_ways_on(kube_pool: Pool) -> None:
    sidecar = kube_pool.spawn().wait_serving()
    until("the reading", lambda: sidecar.events("no pool record"))
    reason = kube_pool.run("ready", "--socket", sidecar.socket, expect=3).stderr
    assert "sideflake apply" in reason
    assert "sideflake recover" in reason


def test_a_small_step_back_is_waited_out_and_a_large_one_refused(
    kube_pool: Pool, clock: Clock
) -> None:
    kube_pool.apply(pool_file())
    sidecar = kube_pool.start(clock=clock)
    ids = sidecar.ids("snowflake")
    for seconds in (0.03, 0.2, 0.4):
        clock.step(-seconds)
        ids += sidecar.ids("snowflake")
    assert list(map(int, ids)) == sorted(set(map(int, ids)))
    assert sidecar.metrics().value("clock_backward_jumps_total") == 3
    clock.step(-20)
    assert sidecar.ask("snowflake").code == "clock_backward"


def test_a_new_generator_is_found_when_asked_for_and_wrong_names_cost_few_reads(
    kube_pool: Pool, proxy: Proxy
) -> None:
    # No round comes within the test.
    kube_pool.apply(pool_file(lease_duration="1h"))
    sidecar = kube_pool.start(env=proxy.env)
    added = GENERATORS | {"late": {"kind": "counter", "start": 7}}
    kube_pool.apply(pool_file(lease_duration="1h", generators=added))
    assert served(sidecar, "late") == ["7"]

    proxy.calls.clear()
    began = time.monotonic()
    assert {sidecar.ask(f"wrong-{n}").code for n in range(100)} == {"unknown_generator"}
    reads = [call for call, _ in proxy.calls if call.path.endswith(f"/configmaps/{RECORD}")]
    assert len(reads) <= 1 + (time.monotonic() - began) / 2


def test_a_sidecar_sends_nothing_until_retry_after_or_its_cap_has_passed(
    kube_pool: Pool, proxy: Proxy, passing_time: Clock
) -> None:
    kube_pool.apply(pool_file(**BRIEF))
    sidecar = kube_pool.start(env=proxy.env, clock=passing_time)
    proxy.retry_after = "3600"
    proxy.fail(Fault.THROTTLE)
    until("the pause", lambda: "pause" in (sidecar.status()["trouble"] or ""))
    proxy.heal()
    sent = len(proxy.calls)

    def failed_calls() -> float:
        return sidecar.metrics().value("store_request_duration_seconds_count", store="kubernetes")

    before = failed_calls()
    until("more tries", lambda: failed_calls() >= before + 3)
    assert len(proxy.calls) == sent

    proxy.date_offset = 30
    passing_time.step(30)
    served(sidecar, "snowflake")


@pytest.mark.parametrize("status", [429, 503])
def test_a_command_waits_for_retry_after_and_goes_on(
    kube_pool: Pool, proxy: Proxy, status: int
) -> None:
    kube_pool.apply(pool_file())
    times: list[float] = []

    def refuse_the_first(_: Call) -> Fault:
        times.append(time.time())
        as_date = formatdate(time.time() + 4, usegmt=True)
        proxy.retry_after = "3" if status == 429 else as_date
        return Fault.THROTTLE if len(times) == 1 else Fault.NONE

    proxy.throttle_status = status
    proxy.rule = refuse_the_first
    kube_pool.run("status", env=proxy.env)
    assert times[1] - times[0] >= 3
