"""The recovery steps of docs/recovery.md, each after the damage that it mends."""

import time

import pytest

from api.manual import Operator
from api.pools import (
    BRIEF,
    IN_REDIS,
    RECORD,
    SECRET,
    WITH_DATED,
    ceiling,
    counter_name,
    machine_id,
    machine_leases,
    pool_file,
    unix_ms,
    wipe,
)
from api.proxy import Proxy
from api.traffic import Ledger, Traffic, refused, served
from harness import Clock, Namespace, Pool, RedisServer, until

pytestmark = [pytest.mark.api, pytest.mark.usefixtures("noon")]

CONFIG = pool_file(generators=WITH_DATED, **BRIEF)
COUNTED = ("code", "row", "order")


@pytest.fixture
def operator(kube_pool: Pool) -> Operator:
    """Has installed the pool and taken a backup."""
    kube_pool.apply(CONFIG)
    kube_pool.start_pulse_pod()
    operator = Operator(kube_pool)
    operator.write_pool_file(CONFIG)
    operator.follow("Keep a backup")
    return operator


def mend_counters(operator: Operator, ledger: Ledger) -> None:
    for generator in COUNTED:
        operator.write_ids(generator, ledger.ids[generator])
    operator.follow("A counter is lost or went back")


def test_new_machine_ids_spare_a_new_pod_the_quarantine(
    kube_pool: Pool, namespace: Namespace, operator: Operator
) -> None:
    kube_pool.apply({"lease_duration": "10m"})
    namespace.delete("leases")
    sidecar = kube_pool.spawn().wait_serving()
    until("the Leases", lambda: len(machine_leases(namespace)) == 4)
    assert sidecar.ask("snowflake").code == "no_lease"

    operator.write_pool_file({**CONFIG, "machine_ids": "0-4"})
    operator.follow("New pods wait after Leases were deleted or overwritten")
    assert machine_id(served(sidecar, "snowflake")[0]) == 4


@pytest.mark.parametrize("damage", ["deleted", "lowered"])
def test_a_damaged_counter_is_refused_everywhere_until_it_is_mended(
    kube_pool: Pool, namespace: Namespace, operator: Operator, damage: str
) -> None:
    unused = {name: namespace.get("configmaps", counter_name(name)) for name in COUNTED}
    ledger, witness = Ledger(COUNTED), kube_pool.start()
    # This reserves codes far ahead of their pace, which would otherwise undo the damage.
    ledger.draw(witness, count=10_000)
    witness.pause()

    for name, old in unused.items():
        path = namespace.path("configmaps", counter_name(name))
        if damage == "deleted":
            namespace.server.call("DELETE", path)
        else:
            # The stamp stays as it is, as in an edit by hand, so only the witness can tell.
            stored = namespace.server.call("GET", path)
            stored["data"] = {**old["data"], "stamp": stored["data"]["stamp"]}
            namespace.server.call("PUT", path, stored)
    witness.resume()
    until("the damage to show", lambda: witness.metrics().total("counter_frozen") == len(COUNTED))
    kube_pool.apply(CONFIG)
    newcomer = kube_pool.spawn().wait_serving()
    for name in COUNTED:
        assert witness.ask(name).code == "counter_frozen"
        assert f"sideflake advance {name}" in refused(newcomer, name, "counter_frozen")
    assert newcomer.metrics().total("ids_issued_total") == 0
    assert served(newcomer, "snowflake")

    witness.stop()
    newcomer.stop()
    mend_counters(operator, ledger)
    ledger.draw(kube_pool.start(), count=10_000)


def test_counters_lost_from_redis_are_mended_the_same_way(
    kube_pool: Pool, redis_server: RedisServer
) -> None:
    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    generators = {name: {**WITH_DATED[name], "store": "redis"} for name in COUNTED}
    kube_pool.apply(pool_file(generators=generators, **BRIEF))
    kube_pool.start_pulse_pod()
    ledger, sidecar = Ledger(COUNTED), kube_pool.start()
    ledger.draw(sidecar)
    redis_server.cli("flushall")
    until("the loss to show", lambda: sidecar.metrics().total("counter_frozen") == len(COUNTED))

    sidecar.stop()
    mend_counters(Operator(kube_pool), ledger)
    ledger.draw(kube_pool.start())


def test_claims_lost_from_redis_are_refused_until_the_codes_are_listed(
    kube_pool: Pool, redis_server: RedisServer
) -> None:
    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    kube_pool.apply(pool_file(generators={"link": {"kind": "random", "length": 3}}))
    ledger, sidecar = Ledger(["link"]), kube_pool.start()
    ledger.draw(sidecar, count=2000)
    redis_server.cli("flushall")
    assert sidecar.ask("link").code == "counter_frozen"

    sidecar.stop()
    operator = Operator(kube_pool)
    operator.write_ids("link", ledger.ids["link"])
    operator.follow("Redis has lost its codes")
    # Had the claims not come back, about 17 of these would collide.
    ledger.draw(kube_pool.start(), count=2000)


def test_a_lost_key_comes_back_from_the_backup_without_a_restart(
    kube_pool: Pool, namespace: Namespace, operator: Operator
) -> None:
    ledger, running = Ledger(WITH_DATED), kube_pool.start()
    namespace.delete("secrets", SECRET)
    newcomer = kube_pool.spawn().wait_serving()
    until("the reason", lambda: "key is missing" in newcomer.ask("code").text)
    assert newcomer.probe("/readyz").status == 503
    assert "key" in kube_pool.apply(CONFIG, expect=4).stderr
    assert namespace.items("secrets") == []
    ledger.draw(running)

    operator.follow("The key is missing")
    ledger.draw(running, newcomer)
    code = ledger.ids["code"][0]
    assert newcomer.decode("code", code) == running.decode("code", code)


def test_without_the_key_the_pool_goes_on_with_codes_of_a_new_length(
    kube_pool: Pool, namespace: Namespace, operator: Operator
) -> None:
    kept = {name: kind for name, kind in WITH_DATED.items() if name != "code"}
    ledger, sidecar = Ledger(kept), kube_pool.start()
    ledger.draw(sidecar)
    namespace.delete("secrets", SECRET)

    sidecar.stop()
    assert "--new-key" in kube_pool.run("recover", expect=4).stderr
    operator.follow("The key is missing, and there is no backup")
    assert "whose key is lost" in kube_pool.apply(CONFIG, expect=4).stderr
    kube_pool.apply({"generators": {"code-8": {"kind": "code", "length": 8}}})

    sidecar = kube_pool.start()
    ledger.draw(sidecar)
    assert len(sidecar.ids("code-8")[0]) == 8
    assert sidecar.ask("code").code == "unknown_generator"


def test_a_lost_record_is_rebuilt_under_running_sidecars(
    kube_pool: Pool, namespace: Namespace, operator: Operator
) -> None:
    ledger, running = Ledger(WITH_DATED), kube_pool.start()
    record = namespace.get("configmaps", RECORD)
    with Traffic(running, "snowflake") as traffic:
        ledger.draw(running)
        namespace.delete("configmaps", RECORD)
        assert "record" in kube_pool.apply(CONFIG, expect=4).stderr
        machine = running.status()["machine_id"]
        reserved = ceiling(namespace, machine)
        until("renewals to go on", lambda: ceiling(namespace, machine) > reserved + 2000)
        assert running.metrics().value("pool_record_missing") == 1
        newcomer = kube_pool.spawn().wait_serving()

        operator.follow("The pool is gone")
        ledger.draw(running, newcomer)
        until("the record", lambda: running.metrics().value("pool_record_missing") == 0)

    assert traffic.refusals == {}
    rebuilt = namespace.get("configmaps", RECORD)
    renewed = {"incarnation": rebuilt["metadata"]["uid"], "stamp": rebuilt["data"]["stamp"]}
    assert rebuilt["data"] == record["data"] | renewed
    assert rebuilt["metadata"]["labels"] == record["metadata"]["labels"]
    kube_pool.apply(CONFIG, "--no-create")


def test_counters_that_outlive_a_wipe_in_redis_stop_apply_and_go_on_after_the_steps(
    kube_pool: Pool, namespace: Namespace, pool_used_in_redis: tuple[Operator, Ledger]
) -> None:
    operator, ledger = pool_used_in_redis
    wipe(namespace)
    assert "record" in kube_pool.apply(pool_file(generators=IN_REDIS), expect=4).stderr
    operator.follow("The pool is gone")
    ledger.draw(kube_pool.start())


def test_a_restart_skips_the_wait_after_a_fast_clock_is_corrected(
    kube_pool: Pool, clock: Clock
) -> None:
    kube_pool.apply(pool_file(max_clock_skew="5m"))
    clock.set_offset(240)
    sidecar = kube_pool.start(clock=clock)
    [early] = sidecar.ids("snowflake")
    clock.set_offset(0)
    assert sidecar.ask("snowflake").code == "clock_backward"

    sidecar.stop()
    [resumed] = kube_pool.start(clock=clock).ids("snowflake")
    assert machine_id(resumed) != machine_id(early)


def test_ceilings_in_the_future_stay_and_new_machine_ids_serve(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy, clock: Clock
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0"))
    proxy.date_offset = 365 * 86400
    clock.set_offset(proxy.date_offset)
    fast = kube_pool.start(clock=clock, env=proxy.env)
    [future] = fast.ids("snowflake")
    fast.stop()

    sidecar = kube_pool.spawn().wait_serving()
    until("the reason", lambda: "machine_ids" in sidecar.ask("snowflake").text)
    kube_pool.apply(pool_file(machine_ids="0-1"))
    assert machine_id(served(sidecar, "snowflake")[0]) == 1
    assert ceiling(namespace, 0) >= unix_ms(future) > (time.time() + 86400) * 1000
