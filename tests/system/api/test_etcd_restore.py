"""A real etcd snapshot is restored twice under busy pools, in real time and with no operator."""

from pathlib import Path
from typing import Any

import pytest

from api.etcd import restore, save
from api.pools import WITH_DATED, machine_id, pool_file
from api.proxy import Proxy
from api.traffic import Ledger
from harness import ApiServer, Pool, Sidecar, await_beat, until

pytestmark = pytest.mark.api

BUSY = {"lease_duration": "20s", "max_clock_skew": "2s"}
LOWER, SPARES = range(12), range(12, 16)
# The guarantee assumes that a restore takes longer than a reading stays fresh.
SHORTEST_RESTORE_SECONDS = 11


def test_a_busy_pool_heals_by_itself_when_one_snapshot_is_restored_twice(
    second_server: ApiServer, scratch: Path
) -> None:
    """Two pools share the restores. The sidecars of one all die, and the other's survive."""
    with (
        Pool.kubernetes(scratch, second_server.new_namespace()) as emptied,
        Pool.kubernetes(scratch, second_server.new_namespace()) as survived,
        Proxy(second_server, scratch) as proxy,
    ):
        ledgers = {emptied: Ledger(WITH_DATED), survived: Ledger(WITH_DATED)}
        for pool, ledger in ledgers.items():
            pool.apply(pool_file(machine_ids="0-15", generators=WITH_DATED, **BUSY))
            pool.start_pulse_pod()
            work(ledger, pool.start())
        save(second_server, scratch / "snapshot")
        # The guarantee assumes that a holder that survives has beaten since the snapshot.
        await_beat(survived.status)
        for pool in ledgers:
            pool.sidecars[0].stop()
        doomed, connected, cut_off = (
            emptied.start(),
            survived.start(),
            survived.start(env=proxy.env),
        )
        work(ledgers[emptied], doomed)
        work(ledgers[survived], connected, cut_off)

        for _ in range(2):
            doomed.kill()
            emptied.pulse_pods[-1].kill()
            proxy.fail()
            restore(second_server, scratch / "snapshot", SHORTEST_RESTORE_SECONDS)
            issued = max(map(int, ledgers[emptied].ids["row"]))
            assert int(row_of(emptied)["next"]) < issued, "the restore lost nothing"

            emptied.spawn_pulse_pod()
            doomed, newcomer = emptied.start(), survived.start()
            assert machine_id(newcomer.ids("snowflake")[0]) in SPARES
            work(ledgers[emptied], doomed)
            proxy.heal()
            work(ledgers[survived], newcomer, connected, cut_off)
            assert doomed.metrics().total("skips_total") == 3
            assert doomed.metrics().value("pulse_silence_seconds") > 10
            assert any(it.events("the pulse was silent") for it in (doomed, emptied.pulse_pods[-1]))
            assert doomed.events("skipped ahead")
            newcomer.stop()
            for sidecar in (doomed, connected, cut_off):
                until("a move down", lambda it=sidecar: it.status()["machine_id"] in LOWER)


def work(ledger: Ledger, *sidecars: Sidecar) -> None:
    """Takes about 50,000 IDs of each kind."""
    for _ in range(5):
        ledger.draw(*sidecars, count=10_000 // len(sidecars))


def row_of(pool: Pool) -> Any:
    return next(each for each in pool.status()["counters"] if each["generator"] == "row")
