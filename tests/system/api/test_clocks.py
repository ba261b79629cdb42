"""Clocks that step, disagree with the store's, cross midnight or reach the end of a layout."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from api.pools import EPOCH_MS, ceiling, holders, pool_file, unix_ms
from api.proxy import Call, Fault, Proxy
from api.traffic import Traffic, assert_unique, served
from harness import Clock, Namespace, Pool, Sidecar, until

WARSAW = ZoneInfo("Europe/Warsaw")
DATED = {"order": {"kind": "dated", "prefix": "ORDER", "timezone": "Europe/Warsaw"}}


def test_a_clock_stepped_back_refuses_counts_keeps_serving_codes_and_recovers_by_itself(
    any_pool: Pool, clock: Clock
) -> None:
    any_pool.apply(pool_file())
    sidecar = any_pool.start(clock=clock)
    before = sidecar.ids("snowflake", 100)

    clock.step(-8)
    refusal = sidecar.ask("snowflake")
    assert (refusal.status, refusal.code) == (503, "clock_backward")
    assert refusal.headers["Retry-After"]
    assert len(sidecar.ids("code", 1000)) == 1000
    metrics = sidecar.metrics()
    assert metrics.value("clock_backward_jumps_total") == 1
    labels = {"generator": "snowflake", "reason": "clock_backward"}
    assert metrics.value("requests_refused_total", **labels) == 1

    assert int(served(sidecar, "snowflake")[0]) > int(before[-1])


def test_a_scrape_that_is_first_to_see_a_jump_counts_and_logs_it_once(
    any_pool: Pool, clock: Clock
) -> None:
    any_pool.apply(pool_file())
    sidecar = any_pool.start(clock=clock)
    sidecar.ids("snowflake")

    clock.step(-8)
    assert [sidecar.metrics().value("clock_backward_jumps_total") for _ in range(2)] == [1, 1]
    assert sidecar.log().count("the clock jumped back") == 1


def test_a_refusal_between_two_requests_in_one_tick_changes_no_state(
    any_pool: Pool, clock: Clock
) -> None:
    any_pool.apply(pool_file())
    sidecar = any_pool.start(clock=clock)
    moment = datetime.now(UTC) + timedelta(seconds=1)

    # A tick's sequence starts at a random point, so a few ticks are too full for six IDs.
    for _ in range(5):
        moment += timedelta(milliseconds=1)
        clock.freeze_at(moment)
        first = sidecar.ask("snowflake", 3)
        clock.freeze_at(moment - timedelta(seconds=5))
        refusal = sidecar.ask("snowflake")
        clock.freeze_at(moment)
        second = sidecar.ask("snowflake", 3)
        if first.status == second.status == 200:
            break

    ids = first.text.split() + second.text.split()
    assert refusal.code == "clock_backward"
    assert len(set(ids)) == 6
    assert len({unix_ms(id_) for id_ in ids}) == 1


@pytest.mark.api
def test_a_clock_that_jumps_ahead_refuses_until_it_returns(kube_pool: Pool, clock: Clock) -> None:
    kube_pool.apply(pool_file())
    sidecar = kube_pool.start(clock=clock)

    # Inside the reserved span: only the jump itself can be the reason to refuse.
    clock.step(300)
    assert sidecar.ask("snowflake").code == "clock_ahead"
    assert sidecar.ids("code")
    assert sidecar.metrics().value("clock_forward_jumps_total") == 1
    until("the skew to show", lambda: sidecar.metrics().value("clock_skew_seconds") > 290)

    clock.set_offset(0)
    assert unix_ms(served(sidecar, "snowflake")[0]) <= time.time() * 1000


@pytest.mark.api
def test_a_jump_that_the_store_agrees_with_is_accepted(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    """What a resumed virtual machine sees."""
    kube_pool.apply(pool_file())
    sidecar = kube_pool.start(clock=clock, env=proxy.env)
    [before] = sidecar.ids("snowflake")
    until("the end of the first round", lambda: sidecar.metrics().total("pool_probes_total"))

    proxy.date_offset = 3600
    clock.step(3600)
    assert unix_ms(served(sidecar, "snowflake")[0]) >= unix_ms(before) + 3_600_000


@pytest.mark.api
def test_a_jump_in_the_middle_of_a_round_begins_the_next_at_once(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    def jump_during_the_probe(call: Call) -> Fault:
        if call.path.endswith("-0") and not clock.offset and sidecar.events("claimed"):
            proxy.date_offset = 3600
            clock.step(3600)
        return Fault.NONE

    kube_pool.apply(pool_file(machine_ids="0", lease_duration="30m"))
    sidecar = kube_pool.spawn(clock=clock, env=proxy.env)
    proxy.rule = jump_during_the_probe
    until("a second claim", lambda: len(sidecar.events("claimed")) == 2, timeout=20)


@pytest.mark.api
@pytest.mark.parametrize("offset", [-120, 120])
def test_a_clock_that_disagrees_with_the_store_claims_nothing_until_it_is_set(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy, clock: Clock, offset: int
) -> None:
    kube_pool.apply(pool_file())
    clock.set_offset(offset)
    # Over TLS, a slow clock would find the server's fresh certificate not yet valid.
    sidecar = kube_pool.spawn(clock=clock, env=proxy.env).wait_serving()

    until("the reason", lambda: "max_clock_skew" in sidecar.ask("snowflake").json()["detail"])
    assert served(sidecar, "code")
    assert holders(namespace) == []

    clock.set_offset(0)
    assert served(sidecar, "snowflake")


@pytest.mark.api
def test_a_store_clock_a_year_ahead_does_not_lock_a_machine_id_for_a_year(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0", lease_duration="10s", max_clock_skew="2s"))
    sidecar = kube_pool.start(env=proxy.env)

    proxy.date_offset = 365 * 86400
    until("the reason", lambda: "max_clock_skew" in (sidecar.status()["trouble"] or ""))
    assert ceiling(namespace, 0) <= (time.time() + 12) * 1000

    proxy.date_offset = 0
    until("a renewal", lambda: sidecar.status()["trouble"] is None)
    assert served(sidecar, "snowflake")


@pytest.mark.api
def test_the_last_tick_of_a_layout_gives_a_positive_id_and_the_next_is_exhausted(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    last_ms = EPOCH_MS + 2**41 - 1
    # The middle of the tick, clear of rounding.
    last_tick = datetime.fromtimestamp(last_ms / 1000 + 0.0005, UTC)
    kube_pool.apply(pool_file(lease_duration="20m", max_clock_skew="5m"))
    clock.jump_to(last_tick - timedelta(minutes=2))
    proxy.date_offset = clock.offset
    sidecar = kube_pool.start(clock=clock, env=proxy.env)
    assert sidecar.metrics().value("space_used_ratio", generator="snowflake") > 0.99

    clock.freeze_at(last_tick)
    [last] = sidecar.ids("snowflake")
    assert unix_ms(last) == last_ms
    assert 0 < int(last) < 2**63

    clock.freeze_at(last_tick + timedelta(milliseconds=1))
    assert sidecar.ask("snowflake").code == "exhausted"


class Midnight:
    """A pool with a `dated` generator, shortly before the next midnight in Warsaw."""

    def __init__(self, pool: Pool, proxy: Proxy, clock: Clock, seconds_before: float) -> None:
        self.pool, self.proxy, self.clock = pool, proxy, clock
        eve = datetime.now(WARSAW) + timedelta(days=1)
        self.moment = (eve + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
        self.old_day, self.new_day = f"{eve:%y%m%d}", f"{self.moment:%y%m%d}"
        pool.apply(pool_file(generators=DATED))
        self.go_to(-seconds_before)

    def go_to(self, seconds: float) -> None:
        """Sets the sidecars' clock and the store's."""
        self.clock.jump_to(self.moment + timedelta(seconds=seconds))
        self.proxy.date_offset = self.clock.offset

    def start(self) -> Sidecar:
        return self.pool.start(clock=self.clock, env=self.proxy.env)


def counts(ids: list[str], day: str) -> list[int]:
    return [int(id_.split("_")[2]) for id_ in ids if id_.startswith(f"ORDER_{day}_")]


@pytest.mark.api
def test_each_day_has_its_own_counter_and_yesterdays_never_restarts(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    midnight = Midnight(kube_pool, proxy, clock, seconds_before=120)
    sidecar = midnight.start()
    evening = sidecar.ids("order", 50)
    midnight.go_to(5)
    morning = served(sidecar, "order", 50)
    assert len(counts(evening, midnight.old_day)) == 50
    assert counts(morning, midnight.new_day)[0] <= 1

    sidecar.kill()
    sidecar = midnight.start()
    restarted = sidecar.ids("order", 50)
    assert min(counts(restarted, midnight.new_day)) > max(counts(morning, midnight.new_day))

    midnight.go_to(-120)
    newcomer = midnight.start()
    stepped_back = served(newcomer, "order", 50)
    assert min(counts(stepped_back, midnight.old_day)) > max(counts(evening, midnight.old_day))
    assert_unique(evening, morning, restarted, stepped_back, served(sidecar, "order", 50))


@pytest.mark.api
def test_midnight_refuses_nothing_while_the_store_is_down(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    midnight = Midnight(kube_pool, proxy, clock, seconds_before=25)
    sidecar = midnight.start()
    with Traffic(sidecar, "order", count=1) as traffic:
        traffic.wait_for_more(150)
        proxy.fail()
        assert not counts(traffic.ids, midnight.new_day), "the test came too late for midnight"
        midnight.go_to(-1)
        until("the new day", lambda: len(counts(traffic.ids, midnight.new_day)) >= 50)

    assert traffic.refusals == {}
    assert_unique(traffic.ids)


@pytest.mark.api
def test_a_slow_clock_is_refused_a_day_that_was_pruned(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    midnight = Midnight(kube_pool, proxy, clock, seconds_before=3600)
    # Or a doubt would close the day, and not its age.
    kube_pool.start_pulse_pod(clock=clock, env=proxy.env)
    for days in (0, 400):
        midnight.go_to(days * 86400 - 3600)
        sidecar = midnight.start()
        sidecar.ids("order", 10)
        sidecar.stop()

    midnight.go_to(-3600)
    slow = kube_pool.spawn(clock=clock, env=proxy.env).wait_serving()
    until("the refusal", lambda: slow.ask("order").code not in (None, "store_unavailable"))
    assert slow.metrics().total("ids_issued_total") == 0
