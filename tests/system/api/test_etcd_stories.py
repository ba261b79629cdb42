"""What becomes of pools with the default settings when a real etcd snapshot is restored.

A restore is slow, so all stories share one. Each has its own pool and clock, and yields twice:
for the snapshot, and for the restore.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from api.etcd import restore, save
from api.manual import Operator, way_on
from api.pools import GENERATORS, PIN, WITH_DATED, ceiling, machine_id, pool_file, unix_ms
from api.proxy import Call, Fault
from api.timeline import BEAT, DAY, HOUR, MINUTE, QUARANTINE, ROUND, Timeline
from api.traffic import Ledger
from harness import ApiServer, Sidecar

pytestmark = pytest.mark.api

CONFIG = pool_file(machine_ids="0-7", generators=WITH_DATED)
SPARES = {6, 7}

Story = Iterator[None]
STORIES: list[Callable[[Timeline], Story]] = []
story = STORIES.append


def begin(timeline: Timeline) -> tuple[Ledger, Sidecar]:
    """The first IDs set the peak that a skip goes by."""
    timeline.pool.apply(CONFIG)
    ledger, sidecar = Ledger(WITH_DATED), timeline.start()
    timeline.draw(ledger, sidecar)
    return ledger, sidecar


def issue_and_die(timeline: Timeline, ledger: Ledger) -> None:
    timeline.draw(ledger, timeline.start(), times=5)
    timeline.kill_all()
    timeline.jump(10 * MINUTE)


def assert_heals(timeline: Timeline, ledger: Ledger, sidecar: Sidecar) -> None:
    timeline.draw(ledger, sidecar, times=5)
    assert machine_id(ledger.ids["snowflake"][-1]) in SPARES


def lose_all_and_heal(timeline: Timeline, ledger: Ledger) -> Story:
    yield
    issue_and_die(timeline, ledger)
    yield
    assert_heals(timeline, ledger, timeline.start())


@story
def the_snapshot_is_taken_with_no_app_running(timeline: Timeline) -> Story:
    ledger, sidecar = begin(timeline)
    timeline.start_pulse_pod()
    assert sidecar.stop() == 0
    yield
    issue_and_die(timeline, ledger)
    yield
    timeline.start_pulse_pod()
    assert_heals(timeline, ledger, timeline.start())


@story
def a_new_sidecar_is_denied_the_pulse_and_waits(timeline: Timeline) -> Story:
    ledger, _ = begin(timeline)
    yield
    issue_and_die(timeline, ledger)
    yield
    timeline.proxy.rule = lambda call: Fault.FORBIDDEN if call.is_for_pulse else Fault.NONE
    timeline.proxy.calls.clear()
    sidecar = timeline.pool.spawn().wait_serving()
    for name in WITH_DATED:
        timeline.refused(sidecar, name, "-pulse")
    timeline.run(ROUND)
    assert not any(call.writes for call, _ in timeline.proxy.calls)
    timeline.proxy.heal()
    assert_heals(timeline, ledger, sidecar)


@story
def dates_a_year_ahead_leave_nothing_behind(timeline: Timeline) -> Story:
    def misdate_one(method: str) -> Callable[[], bool]:
        def rule(call: Call) -> Fault:
            is_due = call.is_for_pulse and call.method == method
            return pending.pop() if is_due and pending else Fault.NONE

        pending, timeline.proxy.rule = [Fault.WRONG_DATE], rule
        return lambda: not pending

    timeline.pool.apply(CONFIG)
    ledger, holder = Ledger(WITH_DATED), timeline.start()
    holder.pause()
    was_misdated = misdate_one("GET")
    reader = timeline.pool.spawn().wait_ready()
    assert was_misdated()
    holder.resume()
    for method in ("GET", "PUT"):
        timeline.until("the wrong date", misdate_one(method))
    timeline.run(2 * BEAT)
    timeline.draw(ledger, reader)
    assert int(ledger.ids["row"][-1]) < 11_000
    assert machine_id(ledger.ids["snowflake"][0]) not in SPARES
    assert timeline.pulse()["last_doubt"] is None
    yield from lose_all_and_heal(timeline, ledger)


@story
def sidecars_wait_when_the_spares_run_out(timeline: Timeline) -> Story:
    begin(timeline)
    yield
    timeline.start()
    timeline.kill_all()
    timeline.jump(4 * MINUTE)
    forgotten = max(ceiling(timeline.namespace, machine) for machine in range(8))
    yield
    assert {timeline.start().status()["machine_id"] for _ in SPARES} == SPARES
    last = timeline.pool.spawn().wait_serving()
    timeline.refused(last, "snowflake", "no spare machine ID is free")
    assert timeline.served(last, "row")
    timeline.jump(QUARANTINE)
    assert unix_ms(timeline.served(last, "snowflake")[0]) > forgotten


@story
def a_generator_that_the_snapshot_lacks_counts_as_lost(timeline: Timeline) -> Story:
    def add(*names: str) -> str:
        added = {name: {"kind": "counter"} for name in names}
        return timeline.pool.apply(pool_file(generators=GENERATORS | added)).stderr

    add()
    timeline.start().kill()
    timeline.start_pulse_pod()
    yield
    add("early", "late")
    ledger = Ledger(["early", "late"])
    issue_and_die(timeline, ledger)
    yield
    # One comes back while the pulse is silent, and the other some days after the doubt.
    assert "the counter of early is lost" in add("early")
    timeline.start().stop()
    timeline.start_pulse_pod()
    timeline.jump(6 * DAY)
    warnings = add("early", "late", "new")
    sidecar = timeline.start()
    for name, ids in ledger.ids.items():
        timeline.refused(sidecar, name, "counter_frozen")
        timeline.pool.run("advance", name, "--past-ids", "-", stdin="\n".join(ids))
    timeline.draw(ledger, sidecar)

    assert "If it is new, run `sideflake advance new --to 0`" in warnings
    timeline.pool.run("advance", "new", "--to", "0")
    assert timeline.served(sidecar, "new") == ["1"]


@story
def a_frozen_skip_goes_on_by_the_line_for_a_restore(timeline: Timeline) -> Story:
    timeline.pool.apply(pool_file(generators={"pin": PIN}))
    timeline.start()
    yield
    ledger = Ledger(["pin"])
    issue_and_die(timeline, ledger)
    timeline.jump(DAY)
    yield
    sidecar = timeline.start()
    refusal = timeline.refused(sidecar, "pin", "counter_frozen")
    sidecar.stop()
    operator = Operator(timeline.pool)
    operator.write_ids("pin", ledger.ids["pin"])
    operator.run(way_on(refusal, was_restored=True).replace("FILE", "pins.txt"))
    timeline.draw(ledger, timeline.start(), times=5)


@story
def a_pulse_pod_that_survives_notices_a_snapshot_of_a_minute_ago(timeline: Timeline) -> Story:
    ledger, sidecar = begin(timeline)
    timeline.start_pulse_pod()
    sidecar.stop()
    yield
    sidecar = timeline.start()
    timeline.draw(ledger, sidecar, times=2)
    sidecar.kill()
    timeline.run(3 * BEAT)
    timeline.proxy.fail()
    yield
    timeline.proxy.heal()
    timeline.until("the doubt", lambda: timeline.pulse()["last_doubt"])
    assert timeline.pool.pulse_pods[0].events("the pulse was silent")
    assert_heals(timeline, ledger, timeline.start())


@story
def the_manuals_steps_need_no_assumption(timeline: Timeline) -> Story:
    pool, namespace = timeline.pool, timeline.namespace
    pool.apply(pool_file(machine_ids="0-0"))
    yield
    # The snapshot has no pulse, nor this duration, nor the second machine ID, nor `order`.
    config = pool_file(machine_ids="0-1", generators=WITH_DATED, lease_duration="1h")
    pool.apply(config)
    ledger = Ledger(WITH_DATED)
    for sidecar in [timeline.start(), timeline.start()]:
        timeline.draw(ledger, sidecar)
    timeline.kill_all()
    forgotten = max(ceiling(namespace, machine) for machine in (0, 1))
    yield
    assert ceiling(namespace, 0) == 0
    operator = Operator(pool)
    operator.write_pool_file(config)
    operator.follow("etcd must be restored")
    for generator in ("row", "code", "order"):
        operator.write_ids(generator, ledger.ids[generator])
    operator.follow("A counter is lost or went back")

    assert all(ceiling(namespace, machine) >= forgotten for machine in (0, 1))
    timeline.jump(HOUR + MINUTE)
    timeline.start_pulse_pod()
    for sidecar in [timeline.start(), timeline.start()]:
        assert unix_ms(timeline.served(sidecar, "snowflake")[0]) > forgotten
        timeline.draw(ledger, sidecar)


# Last, so that the other sidecar has no time to take the pulse.
@story
def the_snapshot_is_taken_just_after_the_holders_exit(timeline: Timeline) -> Story:
    ledger, holder = begin(timeline)
    timeline.start()
    assert holder.stop() == 0
    yield from lose_all_and_heal(timeline, ledger)


class Telling:
    """A failure before the restore is kept for the story's own test."""

    def __init__(self, tell: Callable[[Timeline], Story], timeline: Timeline) -> None:
        self.timeline, self.rest = timeline, tell(timeline)
        self.failure: Exception | None = None

    def go_on(self) -> None:
        try:
            next(self.rest)
        except Exception as failure:
            self.failure = self.failure or failure


@pytest.fixture(scope="module")
def restored(second_server: ApiServer) -> Iterator[dict[object, Telling]]:
    # Short enough for the sockets' paths.
    scratch = Path(tempfile.mkdtemp(prefix="sf-", dir="/tmp"))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch)
        tellings: dict[object, Telling] = {
            tell: Telling(
                tell, stack.enter_context(Timeline(scratch, second_server.new_namespace()))
            )
            for tell in STORIES
        }
        for event in (save, restore):
            for telling in tellings.values():
                telling.go_on()
            event(second_server, scratch / "snapshot")
        yield tellings


@pytest.mark.parametrize("tell", STORIES)
def test_after_a_restore(restored: dict[object, Telling], tell: object) -> None:
    telling = restored[tell]
    with telling.timeline.pool:
        if telling.failure:
            raise telling.failure
        assert next(telling.rest, "the end") == "the end"
