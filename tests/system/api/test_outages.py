"""An API server that is down or slow."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product

import pytest

from api.pools import BRIEF, ceiling, pool_file, unix_ms
from api.proxy import Fault, Proxy
from api.traffic import assert_unique, drain, served
from harness import Clock, Namespace, Pool, UnixConnection, until

pytestmark = pytest.mark.api


def test_an_outage_shorter_than_nine_tenths_of_the_lease_refuses_nothing(
    kube_pool: Pool, new_proxy: Callable[[], Proxy], passing_time: Clock
) -> None:
    lease = 40
    # One second less for store time's whole seconds, and one for a loaded machine.
    outage = lease * 0.9 - 2
    kube_pool.apply(pool_file(lease_duration=f"{lease}s", max_clock_skew="5s"))
    proxies = {fault: new_proxy() for fault in (Fault.DROP_REQUEST, Fault.SILENCE, Fault.THROTTLE)}
    sidecars = [kube_pool.start(env=proxy.env, clock=passing_time) for proxy in proxies.values()]
    ids: list[str] = []
    asked_at = passing_time.time()

    def ask_steadily_for(seconds: float) -> None:
        nonlocal asked_at
        end = passing_time.time() + seconds
        while passing_time.time() < end:
            # 500 a second, however long a round takes.
            now = passing_time.time()
            count, asked_at = 1 + int(500 * (now - asked_at)), now
            for sidecar, generator in product(sidecars, ("snowflake", "code")):
                ids.extend(sidecar.ids(generator, count))
            # No step may pass for a slow API server.
            until("idle proxies", lambda: all(map(Proxy.is_idle, proxies.values())), interval=0.002)
            passing_time.step(0.2)
            for proxy in proxies.values():
                proxy.date_offset = passing_time.offset

    # Blocks are sized by the recent rate, so there must be one.
    ask_steadily_for(lease / 2)
    for fault, proxy in proxies.items():
        proxy.fail(fault)
    ask_steadily_for(outage)
    for proxy in proxies.values():
        proxy.heal()
    # Past the old ceiling: the first renewal must also come in time.
    ask_steadily_for(lease - outage + 1)

    assert all(proxy.faults() for proxy in proxies.values())
    assert_unique(ids)


def test_a_long_outage_refuses_cleanly_and_heals_without_a_restart(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0", **BRIEF))
    sidecar = kube_pool.start(env=proxy.env)
    proxy.fail()

    snowflakes, no_span = drain(sidecar, "snowflake")
    codes, no_block = drain(sidecar, "code", count=100)
    assert (no_span.status, no_span.code) == (503, "no_lease")
    assert (no_block.status, no_block.code) == (503, "store_unavailable")
    assert no_span.headers["Retry-After"]
    assert no_block.headers["Retry-After"]
    assert unix_ms(snowflakes[-1]) <= ceiling(namespace, 0)
    assert sidecar.probe("/livez").status == 200
    assert sidecar.probe("/readyz").status == 503
    assert sidecar.metrics().value("lease_held") == 0

    proxy.heal()
    assert_unique(snowflakes, served(sidecar, "snowflake", 1000))
    assert_unique(codes, served(sidecar, "code", 1000))
    sidecar.wait_ready()


def test_store_calls_and_log_lines_do_not_grow_with_the_traffic_of_an_outage(
    kube_pool: Pool, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file(**BRIEF))
    sidecar = kube_pool.start(env=proxy.env)
    proxy.fail()
    for count in (1000, 30, 1):
        drain(sidecar, "code", count)
    drain(sidecar, "snowflake")

    calls, lines, began = len(proxy.calls), len(sidecar.events()), time.monotonic()
    with closing(UnixConnection(sidecar.socket)) as connection:
        refusals = Counter(
            connection.ask(f"/v1/ids/{generator}").code
            for generator in ("snowflake", "code") * 5000
        )
    allowance = 20 + 10 * (time.monotonic() - began)

    assert refusals == {"no_lease": 5000, "store_unavailable": 5000}
    assert len(proxy.calls) - calls < allowance
    assert len(sidecar.events()) - lines < allowance


def test_tiny_blocks_and_a_slow_store_serve_500_clients_and_blocks_grow(
    kube_pool: Pool, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file(generators={"row": {"kind": "counter", "block": 10}}))
    sidecar = kube_pool.start(env=proxy.env)
    proxy.delay = 0.05
    proxy.fail(Fault.DELAY)

    larger_than_a_block = sidecar.ids("row", 250)
    with ThreadPoolExecutor(500) as clients:
        batches = list(clients.map(lambda _: sidecar.ids("row", 5), range(2000)))

    assert_unique(larger_than_a_block, *batches)
    # Blocks of 10 would have taken a thousand.
    assert sidecar.metrics().value("counter_reservations_total", generator="row", result="ok") < 50


@pytest.mark.parametrize(
    "fault", [Fault.DROP_REQUEST, Fault.TIMEOUT_AFTER_COMMIT, Fault.COMMIT_AFTER_TIMEOUT]
)
def test_a_reservation_of_unknown_outcome_is_not_used_and_freezes_nothing(
    kube_pool: Pool, proxy: Proxy, fault: Fault
) -> None:
    kube_pool.apply(pool_file())
    unlucky, other = kube_pool.start(env=proxy.env), kube_pool.start()
    proxy.rule = lambda call: fault if call.writes and ".row" in call.path else Fault.NONE

    held, refusal = drain(unlucky, "row", count=50)
    assert refusal.code == "store_unavailable"
    until("a second attempt", lambda: proxy.faults()[fault] >= 2)
    meanwhile = served(other, "row", 5000)

    proxy.heal()
    assert_unique(held, meanwhile, served(unlucky, "row", 5000))
    assert unlucky.metrics().value("counter_frozen", generator="row") == 0
