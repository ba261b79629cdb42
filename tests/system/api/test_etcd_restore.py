"""A real etcd snapshot is restored under a pool, with the manual's steps and without."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from api.manual import Operator
from api.pools import BRIEF, WITH_DATED, ceiling, machine_id, pool_file, unix_ms
from api.proxy import Proxy
from api.traffic import Ledger, served
from harness import ApiServer, Namespace, Pool, until
from harness.api_server import CLUSTER

pytestmark = [pytest.mark.api, pytest.mark.usefixtures("noon")]


def save(server: ApiServer, snapshot: Path) -> None:
    server.exec("etcdctl", "snapshot", "save", snapshot)


def restore(server: ApiServer, snapshot: Path) -> None:
    def cluster(verb: str, part: str) -> None:
        subprocess.run([CLUSTER, verb, server.folder, part], check=True)

    cluster("stop", "apiserver")
    cluster("stop", "etcd")
    data = server.folder / "etcd"
    shutil.rmtree(data)
    # etcd 3.5 moved the command to etcdutl.
    tool = server.exec("sh", "-c", "command -v etcdutl || command -v etcdctl").strip()
    server.exec(tool, "snapshot", "restore", snapshot, "--data-dir", data)
    cluster("start", "etcd")
    cluster("start", "apiserver")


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


def test_without_the_steps_each_kind_fares_as_the_manual_says(
    second_server: ApiServer, second_pool: Pool, scratch: Path
) -> None:
    pool = second_pool
    pool.apply(pool_file(machine_ids="0-0", generators=WITH_DATED, lease_duration="10m"))
    watched = {"SIDEFLAKE_POOL": "watched"}
    pool.apply(pool_file(**BRIEF), env=watched)
    save(second_server, scratch / "snapshot")

    with Proxy(second_server, scratch) as proxy:
        cut_off, witness = pool.start(env=proxy.env), pool.start(env=watched)
        before = {generator: cut_off.ids(generator, 100) for generator in WITH_DATED}
        proxy.fail()
        lead = cut_off.metrics().value("counter_lead_seconds", generator="code")
        # Store time is cut to whole seconds.
        paced_at = time.monotonic() + lead + 2
        restore(second_server, scratch / "snapshot")
        until("the pace to catch up", lambda: time.monotonic() > paced_at)

        fresh = pool.start()
        after = {generator: served(fresh, generator, 100) for generator in WITH_DATED}
        old, new = (
            [int(fresh.decode("code", code)["counter"]) for code in ids["code"]]
            for ids in (before, after)
        )
        assert max(old) < min(new)
        assert after["row"] == before["row"]
        assert after["order"] == before["order"]
        assert machine_id(cut_off.ids("snowflake")[0]) == machine_id(after["snowflake"][0])
        until("a freeze", lambda: witness.metrics().value("counter_frozen", generator="row"))
