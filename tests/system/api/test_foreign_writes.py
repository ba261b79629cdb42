"""Somebody else puts an older copy of a record in its place, or touches it and changes nothing."""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from api.pools import RECORD, WITH_DATED, ceiling, counter_name, lease_name, pool_file, unix_ms
from api.timeline import QUARANTINE, ROUND, Timeline
from api.traffic import Ledger, refused
from harness import Clock, Namespace, Pool, until

CONFIG = pool_file(machine_ids="0", generators=WITH_DATED)
COUNTED = ("code", "row", "order")
COUNTERS = [("configmaps", counter_name(name)) for name in COUNTED]
LEASE, POOL = ("leases", lease_name(0)), ("configmaps", RECORD)

Write = Callable[[Namespace, list[Any]], None]


def by_kubectl(*command: str, keeps_managers: bool = False) -> Write:
    def write(namespace: Namespace, objects: list[Any]) -> None:
        dropped = {"resourceVersion"} if keeps_managers else {"resourceVersion", "managedFields"}
        items = [
            {
                **it,
                "metadata": {key: it["metadata"][key] for key in it["metadata"].keys() - dropped},
            }
            for it in objects
        ]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        namespace.server.exec("kubectl", *command, "-f", "-", stdin=listed)

    return write


def by_merge_patch(namespace: Namespace, objects: list[Any]) -> None:
    """As Velero updates an object that exists."""
    for it in objects:
        contents = {key: it[key] for key in it.keys() & {"data", "spec"}}
        contents["metadata"] = {"annotations": it["metadata"].get("annotations", {})}
        namespace.patch(f"{it['kind'].lower()}s", it["metadata"]["name"], contents)


WRITES = {
    "replace": by_kubectl("replace"),
    "replace with managedFields": by_kubectl("replace", keeps_managers=True),
    "apply": by_kubectl("apply"),
    "server-side apply": by_kubectl("apply", "--server-side", "--force-conflicts"),
    "merge patch": by_merge_patch,
}
each_write = pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)


def copies(timeline: Timeline, *objects: tuple[str, str]) -> list[Any]:
    return [timeline.namespace.get(*each) for each in objects]


def advance_all(pool: Pool, ledger: Ledger) -> None:
    for name in COUNTED:
        pool.run("advance", name, "--past-ids", "-", stdin="\n".join(ledger.ids[name]))


def roll_counters_back(timeline: Timeline, write: Write, ledger: Ledger) -> None:
    """No sidecar that saw the later state is left. Ends with a new one that refuses them all."""

    def work() -> None:
        sidecar = timeline.start()
        timeline.draw(ledger, sidecar)
        sidecar.stop()

    work()
    older = copies(timeline, *COUNTERS)
    work()
    write(timeline.namespace, older)

    sidecar = timeline.start()
    for name in COUNTED:
        assert f"sideflake advance {name}" in timeline.refused(sidecar, name, "counter_frozen")


@pytest.mark.api
@each_write
def test_an_older_counter_is_frozen_until_advance(timeline: Timeline, write: Write) -> None:
    pool, ledger = timeline.pool, Ledger(COUNTED)
    pool.apply(CONFIG)
    roll_counters_back(timeline, write, ledger)

    # A command that writes the counters for another reason does not make them sound.
    assert "the counter of row is lost" in pool.apply({"shard": "0/2"}).stderr
    assert "advance" in pool.run("export", expect=4).stderr
    pool.sidecars[-1].stop()
    sidecar = timeline.start()
    for name in COUNTED:
        timeline.refused(sidecar, name, "counter_frozen")

    advance_all(pool, ledger)
    timeline.draw(ledger, sidecar)


@pytest.mark.api
@each_write
def test_an_older_lease_is_quarantined_and_comes_back_by_itself(
    timeline: Timeline, write: Write
) -> None:
    timeline.pool.apply(CONFIG)
    timeline.start_pulse_pod()
    unheld = copies(timeline, LEASE)
    timeline.start().kill()
    forgotten = ceiling(timeline.namespace, 0)
    write(timeline.namespace, unheld)

    successor = timeline.pool.spawn().wait_serving()
    timeline.until("the quarantine", lambda: successor.events("quarantined a Lease"))
    timeline.refused(successor, "snowflake", "no_lease")
    assert ceiling(timeline.namespace, 0) >= forgotten
    timeline.jump(QUARANTINE)
    assert unix_ms(timeline.served(successor, "snowflake")[0]) > forgotten


@pytest.mark.api
def test_a_holder_takes_back_its_lease_that_somebody_else_wrote(timeline: Timeline) -> None:
    timeline.pool.apply(CONFIG)
    unheld = copies(timeline, LEASE)
    sidecar = timeline.start()
    for older in (unheld, copies(timeline, LEASE)):
        WRITES["replace"](timeline.namespace, older)
        timeline.run(ROUND + 5)
        [lease] = timeline.pool.status()["leases"]
        assert (lease["state"], lease["holder"]) == ("held", sidecar.status()["holder"])
        assert sidecar.ids("snowflake")


@pytest.mark.api
@each_write
def test_an_older_pool_record_waits_for_recover(timeline: Timeline, write: Write) -> None:
    pool, ledger = timeline.pool, Ledger(WITH_DATED)
    pool.apply(CONFIG)
    timeline.start_pulse_pod()
    older, split = copies(timeline, POOL), {**CONFIG, "shard": "0/2"}
    pool.apply(split)
    timeline.draw(ledger, timeline.start())
    pool.sidecars[0].stop()
    write(timeline.namespace, older)

    sidecar = pool.spawn().wait_serving()
    for name in WITH_DATED:
        timeline.refused(sidecar, name, "sideflake recover")
    for command in ("apply", "advance row --to 1"):
        assert "sideflake recover" in pool.run(*command.split(), expect=4).stderr

    assert "frozen" not in pool.run("recover", "--config", "-", stdin=json.dumps(split)).stdout
    timeline.jump(QUARANTINE)
    timeline.draw(ledger, sidecar)
    assert all(int(row) % 2 == 0 for row in ledger.ids["row"])


@pytest.mark.api
def test_writes_that_change_nothing_stop_nothing_and_hide_no_later_rollback(
    timeline: Timeline,
) -> None:
    namespace, records, ledger = timeline.namespace, [POOL, LEASE, *COUNTERS], Ledger(WITH_DATED)

    def kubectl(*args: str) -> None:
        every = ("configmaps,leases", "--all", "--namespace", namespace.name)
        namespace.server.exec("kubectl", *args[:1], *every, *args[1:])

    def end_tracking() -> None:
        for record in records:
            assert "managedFields" not in namespace.patch(*record, untracked)["metadata"]

    untracked: Any = {"metadata": {"managedFields": [{}]}}
    touches: list[Callable[[], None]] = [
        lambda: kubectl("label", "team=billing"),
        lambda: kubectl("annotate", "example.com/backup=daily"),
        *(lambda it=it: it(namespace, copies(timeline, *records)) for it in WRITES.values()),
        end_tracking,
    ]
    timeline.pool.apply(CONFIG)
    for touch in touches:
        touch()
        sidecar = timeline.start()
        for name, ids in ledger.ids.items():
            ids += timeline.served(sidecar, name)
        assert sidecar.stop() == 0
        assert not sidecar.events("quarantined")

    roll_counters_back(timeline, WRITES["replace"], ledger)


# Each is run in the folder that holds `backup` and `store`.
COPIERS = {
    "cp": "cp backup/default/{files} store/default/",
    "cp -a": "cp -a --remove-destination backup/default/{files} store/default/",
    "rsync": "rsync -a --checksum backup/default/{files} store/default/",
    "rsync --inplace": "rsync -a --checksum --inplace backup/default/{files} store/default/",
    "tar": "(cd backup && tar -c default/{files}) | tar -x -C store",
    "mv": "mv backup/default/{files} store/default/",
}


@pytest.mark.parametrize("files", ["*", "counter-*"], ids=["all", "counters"])
@pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
def test_older_files_in_a_local_store_repeat_nothing(
    noon: Clock, local_pool: Pool, copier: str, files: str
) -> None:
    pool, ledger = local_pool, Ledger(COUNTED)
    pool.apply(CONFIG)
    sidecar = pool.start()
    ledger.draw(sidecar)
    sidecar.stop()
    shutil.copytree(Path(pool.env["SIDEFLAKE_STORE"]), pool.folder / "backup")
    noon.step(2)
    sidecar = pool.start()
    ledger.draw(sidecar, count=10_000)
    sidecar.kill()
    forgotten = pool.status()["leases"][0]["ceiling_ms"]
    subprocess.run(copier.format(files=files), shell=True, cwd=pool.folder, check=True)

    # A tool that makes new files takes the pool record with it, even if that has not changed.
    if pool.status()["copy"]:
        assert "sideflake recover" in pool.apply(CONFIG, expect=4).stderr
        noon.step(QUARANTINE)
        assert "sideflake advance row" in pool.run("recover").stdout
    sidecar = pool.spawn().wait_serving()
    for name in ("row", "order"):
        refused(sidecar, name, "counter_frozen")
    assert sidecar.metrics().total("ids_issued_total") == 0
    until("the Lease", lambda: (pool.status()["leases"][0]["ceiling_ms"] or 0) >= forgotten)

    advance_all(pool, ledger)
    ledger.draw(sidecar, count=10_000)
