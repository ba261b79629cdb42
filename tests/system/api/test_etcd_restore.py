"""A real etcd snapshot is restored under a pool, with the manual's steps and without."""

import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from api.manual import Operator
from api.pools import BRIEF, WITH_DATED, ceiling, machine_id, pool_file, unix_ms
from api.proxy import Proxy
from api.traffic import Ledger
from harness import ApiServer, Namespace, Pool, Sidecar, until
from harness.api_server import CLUSTER

pytestmark = pytest.mark.api

BUSY = {"lease_duration": "20s", "max_clock_skew": "2s"}
LOWER, SPARES = range(12), range(12, 16)
# The guarantee assumes that a restore takes longer than a reading stays fresh.
SHORTEST_RESTORE_SECONDS = 11


def save(server: ApiServer, snapshot: Path) -> None:
    server.exec("etcdctl", "snapshot", "save", snapshot)


def restore(server: ApiServer, snapshot: Path) -> None:
    def cluster(verb: str, part: str) -> None:
        subprocess.run([CLUSTER, verb, server.folder, part], check=True)

    cluster("stop", "apiserver")
    cluster("stop", "etcd")
    stopped = time.monotonic()
    data = server.folder / "etcd"
    shutil.rmtree(data)
    # etcd 3.5 moved the command to etcdutl.
    tool = server.exec("sh", "-c", "command -v etcdutl || command -v etcdctl").strip()
    server.exec(tool, "snapshot", "restore", snapshot, "--data-dir", data)
    cluster("start", "etcd")
    time.sleep(max(0, stopped + SHORTEST_RESTORE_SECONDS - time.monotonic()))
    cluster("start", "apiserver")


@pytest.mark.usefixtures("noon")
def test_after_the_manuals_steps_nothing_repeats(
    second_server: ApiServer, second_pool: Pool, scratch: Path
) -> None:
    pool, namespace = second_pool, Namespace(second_server, second_pool.env["SIDEFLAKE_NAMESPACE"])
    older = {name: kind for name, kind in WITH_DATED.items() if name != "order"}
    pool.apply(pool_file(machine_ids="0-0", generators=older, **BRIEF))
    save(second_server, scratch / "snapshot")

    # The snapshot knows neither this duration, nor the second machine ID, nor `order`.
    config = pool_file(
        machine_ids="0-1", generators=WITH_DATED, **BRIEF | {"lease_duration": "25s"}
    )
    pool.apply(config)
    ledger, sidecars = Ledger(WITH_DATED), [pool.start(), pool.start()]
    ledger.draw(*sidecars, count=10_000)
    for sidecar in sidecars:
        sidecar.kill()
    lost_ceiling = max(ceiling(namespace, machine) for machine in (0, 1))

    restore(second_server, scratch / "snapshot")
    assert ceiling(namespace, 0) == 0
    operator = Operator(pool)
    operator.write_pool_file(config)
    operator.follow("An etcd restore")
    for generator in ("row", "code", "order"):
        operator.write_ids(generator, ledger.ids[generator])
    operator.follow("A lost or lowered counter")

    successors = [pool.start(), pool.start()]
    assert all(unix_ms(each.ids("snowflake")[0]) > lost_ceiling for each in successors)
    ledger.draw(*successors, count=10_000)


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
            work(ledger, pool.start())
        save(second_server, scratch / "snapshot")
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
            proxy.fail()
            restore(second_server, scratch / "snapshot")
            issued = max(map(int, ledgers[emptied].ids["row"]))
            assert int(row_of(emptied)["next"]) < issued, "the restore lost nothing"

            doomed, newcomer = emptied.start(), survived.start()
            assert machine_id(newcomer.ids("snowflake")[0]) in SPARES
            work(ledgers[emptied], doomed)
            proxy.heal()
            work(ledgers[survived], newcomer, connected, cut_off)
            assert doomed.metrics().total("skips_total", capped="false") == 3
            assert doomed.metrics().value("pulse_silence_seconds") > 10
            assert doomed.events("the pulse was silent")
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
