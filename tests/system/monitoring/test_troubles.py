"""Real sidecars trace each fault to one cause, however many generators it stops."""

from pathlib import Path

import pytest

from api.accounts import account
from api.proxy import Proxy
from harness import Namespace, Pool, RedisServer, Sidecar, until

GENERATORS = {
    "snowflake": {"kind": "snowflake"},
    "code": {"kind": "code", "length": 8},
    "row": {"kind": "counter"},
}
POOL = {"machine_ids": "0-7", "lease_duration": "10s", "generators": GENERATORS}
RECORD = "sideflake-default"


def troubles(sidecar: Sidecar) -> set[tuple[str, str, bool]]:
    found = (sample.labels for sample in sidecar.metrics().select("trouble"))
    return {(each["cause"], each["generator"], each["stopped"] == "true") for each in found}


def await_troubles(sidecar: Sidecar, cause: str, **is_stopped: bool) -> None:
    """`pod` stands for the sidecar as a whole."""
    wanted = {(cause, "" if name == "pod" else name, it) for name, it in is_stopped.items()}
    until(f"{wanted}", lambda: troubles(sidecar) == wanted)


@pytest.mark.api
def test_an_outage_is_known_before_ids_stop(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(POOL)
    with Proxy(namespace.server, scratch) as proxy:
        pulse, app = kube_pool.start_pulse_pod(env=proxy.env), kube_pool.start(env=proxy.env)
        assert troubles(app) == troubles(pulse) == set()
        gauges = ("pulse_pod", "pulse_needed", "lease_needed")
        assert [pulse.metrics().value(name) for name in gauges] == [1, 1, 0]
        assert [app.metrics().value(name) for name in gauges] == [0, 1, 1]

        proxy.fail()
        newcomer = kube_pool.spawn(env=proxy.env).wait_serving()
        await_troubles(newcomer, "store", pod=True)
        await_troubles(pulse, "store", pod=False)
        until("the outage", lambda: ("store", "", False) in troubles(app))
        app.ids("row", int(app.metrics().value("counter_buffered", generator="row")))
        until("the last number", lambda: ("store", "row", True) in troubles(app))
        until("the Lease's end", lambda: ("store", "snowflake", True) in troubles(app))
        assert {cause for cause, _, _ in troubles(app)} == {"store"}

        proxy.heal()
        until("the end", lambda: not any(map(troubles, (app, pulse, newcomer))))


@pytest.mark.api
def test_each_loss_has_one_cause(kube_pool: Pool, namespace: Namespace, scratch: Path) -> None:
    kube_pool.apply(POOL)
    kube_pool.start_pulse_pod()
    app = kube_pool.start()
    app.ids("row")
    record = namespace.get("configmaps", RECORD)

    stranger = kube_pool.spawn(env=account(namespace, scratch)).wait_serving()
    await_troubles(stranger, "forbidden", pod=True)

    namespace.delete("secrets", RECORD)
    await_troubles(kube_pool.spawn().wait_serving(), "key_lost", code=False)
    await_troubles(kube_pool.spawn("--generators=code").wait_serving(), "key_lost", code=True)

    namespace.delete("configmaps", f"{RECORD}.row")
    await_troubles(app, "counter_frozen", row=True)

    # The lost counter now counts under the greater loss.
    namespace.delete("configmaps", RECORD)
    await_troubles(app, "pool_missing", pod=False, row=True)
    namespace.create("configmaps", record | {"metadata": {"name": RECORD}})
    until("the copy", lambda: {cause for cause, _, _ in troubles(app)} == {"pool_copied"})


def test_a_full_pool_a_wrong_name_a_spent_space_and_redis_are_told_apart(
    local_pool: Pool, redis_server: RedisServer
) -> None:
    local_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    generators = {
        "snowflake": {"kind": "snowflake"},
        "link": {"kind": "random", "length": 6},
        "pin": {"kind": "counter", "start": 2**63 - 5},
    }
    local_pool.apply({"machine_ids": "0", "generators": generators})
    holder = local_pool.start("--generators=snowflake,link")
    assert troubles(holder) == set()

    await_troubles(local_pool.spawn().wait_serving(), "pool_full", pod=False, snowflake=True)
    misspelt = local_pool.spawn("--generators=lnik").wait_serving()
    await_troubles(misspelt, "unknown_generator", lnik=True)

    spender = local_pool.start("--generators=pin")
    until("the last value", lambda: spender.ask("pin").code == "exhausted", interval=0)
    await_troubles(spender, "exhausted", pin=True)

    redis_server.kill()
    assert holder.ask("link").code == "store_unavailable"
    await_troubles(holder, "redis", link=True)


@pytest.mark.api
def test_a_wrong_clock_is_not_taken_for_an_outage(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(POOL)
    kube_pool.start_pulse_pod()
    with Proxy(namespace.server, scratch) as proxy:
        proxy.date_offset = 3600
        skewed = kube_pool.spawn("--generators=snowflake", env=proxy.env).wait_serving()
        await_troubles(skewed, "clock", pod=False, snowflake=True)
