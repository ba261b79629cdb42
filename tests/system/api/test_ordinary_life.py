"""Outages, idle days and restarts, with the default settings and no restore, cost nothing."""

from collections.abc import Callable
from itertools import count

import pytest

from api.manual import Operator, commands, way_on
from api.pools import GENERATORS, PIN, PULSE, WITH_DATED, holder, machine_id, pool_file
from api.proxy import Call, Fault, Proxy
from api.timeline import BEAT, DAY, HOUR, MINUTE, ROUND, Timeline
from api.traffic import Ledger
from harness import Sidecar

pytestmark = pytest.mark.api

WITH_PIN = {**GENERATORS, "pin": PIN}
SPARE = 3


def assert_no_doubt(timeline: Timeline) -> None:
    assert timeline.pulse()["last_doubt"] is None


def pulse_holder(timeline: Timeline) -> str:
    """The name of its pod."""
    return (holder(timeline.namespace.get("leases", PULSE)) or "").partition("_")[0]


def pass_idle(timeline: Timeline, seconds: float) -> None:
    """The pulse pod lives through them, and beats at their end."""
    timeline.jump(seconds)
    timeline.until("a beat", lambda: not timeline.pulse()["silent_for_ms"])


def first_value(timeline: Timeline, sidecar: Sidecar, generator: str) -> int:
    return int(sidecar.decode(generator, timeline.served(sidecar, generator)[0])["counter"])


@pytest.mark.parametrize("fault", [Fault.SILENCE, Fault.DROP_REPLY])
def test_order_numbers_go_on_without_a_gap_after_an_outage_of_four_minutes(
    timeline: Timeline, fault: Fault
) -> None:
    timeline.pool.apply(pool_file(generators=WITH_DATED))
    timeline.start_pulse_pod()
    sidecar = timeline.start()
    orders = timeline.served(sidecar, "order", 1399)
    timeline.run(BEAT)

    timeline.proxy.fail(fault)
    for _ in range(24):
        timeline.jump(10)
    # One that starts in the outage knows nothing of the holder.
    newcomer = timeline.pool.spawn("--generators", "snowflake").wait_serving()
    timeline.proxy.heal()

    assert machine_id(timeline.served(newcomer, "snowflake")[0]) != SPARE
    timeline.run(4 * BEAT)
    orders += timeline.served(sidecar, "order", 10_000)
    assert [int(order.split("_")[2]) for order in orders] == [*range(1, 11_400)]
    assert_no_doubt(timeline)


def test_an_outage_costs_nothing_when_a_sidecar_reaches_the_store_before_the_holder(
    timeline: Timeline, new_proxy: Callable[[], Proxy]
) -> None:
    timeline.pool.apply(pool_file())
    timeline.start_pulse_pod()
    timeline.proxy.fail()
    timeline.jump(HOUR)

    early = new_proxy()
    early.date_offset = timeline.clock.offset
    sidecar = timeline.pool.spawn(env=early.env).wait_serving()
    assert "holder" in timeline.refused(sidecar, "row", "the pulse is silent")
    timeline.proxy.heal()
    assert timeline.served(sidecar, "row") == ["1"]
    assert_no_doubt(timeline)


def test_a_weekend_without_an_app_skips_nothing(timeline: Timeline) -> None:
    timeline.pool.apply(pool_file())
    timeline.start_pulse_pod()
    friday = timeline.start()
    timeline.served(friday, "row", 10)
    friday.kill()
    reserved = timeline.counter("row")["next"]

    timeline.jump(64 * HOUR)
    assert timeline.served(timeline.start(), "row") == [reserved]
    assert_no_doubt(timeline)


def test_a_pod_that_is_killed_every_five_minutes_loses_only_its_blocks(timeline: Timeline) -> None:
    timeline.pool.apply(pool_file(machine_ids="0-7", generators=WITH_PIN))
    timeline.start_pulse_pod()
    sidecar = timeline.start()
    timeline.draw(Ledger(["pin"]), sidecar, times=2)

    for _ in range(6):
        sidecar.kill()
        reserved = int(timeline.counter("pin")["next"])
        timeline.jump(5 * MINUTE)
        sidecar = timeline.start()
        assert first_value(timeline, sidecar, "pin") - reserved < 100
        assert int(timeline.counter("pin")["next"]) - reserved < 1000
    assert_no_doubt(timeline)


def test_the_peak_of_a_bulk_load_no_longer_counts_after_twenty_days(timeline: Timeline) -> None:
    timeline.pool.apply(pool_file())
    timeline.start_pulse_pod()
    loader = timeline.start()
    for _ in range(20):
        timeline.served(loader, "row", 10_000)
    loader.stop()
    pass_idle(timeline, 20 * DAY)
    timeline.start("--generators", "snowflake")
    timeline.kill_all()
    reserved = int(timeline.counter("row")["next"])

    timeline.jump(5 * MINUTE)
    # Ten blocks of 100 for each ten minutes.
    assert 500 <= int(timeline.served(timeline.start(), "row")[0]) - reserved < 1000


@pytest.mark.parametrize("hours", [3, 12])
def test_a_cluster_that_sleeps_every_night_spends_few_codes_and_then_asks(
    timeline: Timeline, hours: int
) -> None:
    timeline.pool.apply(pool_file(generators=WITH_PIN))
    ledger = Ledger(["pin"])
    for night in count():
        timeline.start_pulse_pod()
        sidecar = timeline.start()
        if (reply := sidecar.ask("pin")).code:
            break
        assert night < 3, "it goes on skipping"
        ledger.ids["pin"] += reply.text.split()
        timeline.kill_all()
        timeline.jump(hours * HOUR)

    assert night == (1 if hours == 12 else 3)
    frozen_at = int(timeline.counter("pin")["next"])
    assert frozen_at - int(sidecar.decode("pin", ledger.ids["pin"][0])["counter"]) < 50_000
    assert timeline.served(sidecar, "row")
    refusal = timeline.refused(sidecar, "pin", "counter_frozen")
    command = way_on(refusal, was_restored=False)
    assert command in timeline.pool.run("status").stdout

    assert (
        commands("A counter froze after the pulse was silent").replace("code", "pin")
        == f"{command}\n"
    )
    Operator(timeline.pool).run(command)
    assert first_value(timeline, sidecar, "pin") - frozen_at < 100
    timeline.draw(ledger, sidecar)


def test_a_skip_never_makes_padded_numbers_longer(timeline: Timeline) -> None:
    ticket = {"kind": "counter", "digits": 4}
    timeline.pool.apply(pool_file(generators={"ticket": ticket}))
    assert timeline.served(timeline.start(), "ticket") == ["0001"]
    timeline.kill_all()
    timeline.jump(8 * HOUR)

    sidecar = timeline.start()
    refusal = timeline.refused(sidecar, "ticket", "counter_frozen")
    assert sidecar.events("4 digits")
    Operator(timeline.pool).run(way_on(refusal, was_restored=False))
    assert 1 < int(timeline.served(sidecar, "ticket")[0]) < 1000


def test_a_counter_that_is_added_months_after_a_silence_starts_at_its_start(
    timeline: Timeline,
) -> None:
    timeline.pool.apply(pool_file())
    timeline.start().kill()
    timeline.jump(2 * DAY)
    timeline.start_pulse_pod()
    timeline.start().stop()
    assert timeline.pulse()["silence_ms"] >= 2 * DAY * 1000

    pass_idle(timeline, 90 * DAY)
    added = {"ticket": {"kind": "counter", "start": 70}, "order": {"kind": "dated"}}
    assert "lost" not in timeline.pool.apply({"generators": GENERATORS | added}).stderr
    sidecar = timeline.start()
    assert timeline.served(sidecar, "ticket") == ["70"]
    assert first_value(timeline, sidecar, "order") == 1


def test_the_pulse_changes_hands_without_a_doubt(timeline: Timeline) -> None:
    timeline.pool.apply(pool_file())
    sidecar = timeline.start()
    assert pulse_holder(timeline) == "pod-0"

    old, new = timeline.start_pulse_pod(), timeline.start_pulse_pod()
    timeline.run(3 * BEAT)
    assert pulse_holder(timeline) == "pulse-1"
    assert old.stop() == new.stop() == 0
    timeline.until("the app's sidecar", lambda: pulse_holder(timeline) == "pod-0")

    assert timeline.served(sidecar, "row", 1000)[-1] == "1000"
    assert_no_doubt(timeline)


def test_only_the_holder_writes_the_pulse_and_others_read_it_once_a_round(
    timeline: Timeline,
) -> None:
    def calls() -> list[Call]:
        timeline.proxy.calls.clear()
        timeline.run(3 * ROUND)
        return [call for call, _ in timeline.proxy.calls if call.is_for_pulse]

    timeline.pool.apply(pool_file())
    pod, sidecar = timeline.start_pulse_pod(), timeline.start()
    assert pod.status()["machine_id"] is None
    made = calls()
    beats = sum(call.writes for call in made)
    assert 0 < beats <= 3 * ROUND / BEAT + 1
    # A beat is a read and a write. A round is a little shorter than a minute.
    assert len(made) - 2 * beats <= 5
    assert pulse_holder(timeline) == "pulse-0"
    assert sidecar.metrics().total("requests_refused_total") == 0


def test_a_pool_that_ignores_restores_sleeps_for_free_and_can_be_guarded_again(
    timeline: Timeline,
) -> None:
    def sleep_and_wake() -> Sidecar:
        timeline.kill_all()
        timeline.jump(12 * HOUR)
        return timeline.start()

    timeline.pool.apply(pool_file(generators=WITH_PIN))
    timeline.start_pulse_pod()
    timeline.kill_all()
    timeline.pool.apply({"restores": "ignore"})
    timeline.proxy.calls.clear()
    pins = []
    for _ in range(3):
        sidecar = sleep_and_wake()
        pins.append(first_value(timeline, sidecar, "pin"))
        assert int(timeline.served(sidecar, "row")[0]) < 1000
    assert pins[-1] - pins[0] < 1000
    assert not any(call.is_for_pulse for call, _ in timeline.proxy.calls)
    assert "restores: ignore" in timeline.pool.run("status").stdout

    timeline.pool.apply({"restores": "guard"})
    timeline.until("the running sidecar", lambda: pulse_holder(timeline) == "pod-2")
    timeline.served(sidecar, "pin", 1000)
    assert_no_doubt(timeline)

    timeline.refused(sleep_and_wake(), "pin", "counter_frozen")
