"""Take a backup, issue 50,000 IDs of each kind, go back, and issue 50,000 more."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from api.manual import Operator
from api.pools import BRIEF, IN_REDIS, PIN, WITH_DATED, pool_file, versions, wipe
from api.traffic import Ledger, refused
from harness import Namespace, Pool, Sidecar, until

pytestmark = [pytest.mark.api, pytest.mark.usefixtures("noon")]

CONFIG = pool_file(machine_ids="0", generators=WITH_DATED, **BRIEF)
BACK_UP = """
    kubectl get configmaps,secrets,leases -l sideflake/pool=default -o json |
      jq '.items[].metadata |= del(.namespace, .resourceVersion, .uid)' >objects.json
"""
# The proxy that shifts the time does not pass on the binary schema that kubectl validates by.
RESTORE = "kubectl create --validate=false -f objects.json"


def issue(ledger: Ledger, sidecar: Sidecar) -> None:
    for _ in range(5):
        ledger.draw(sidecar, count=10_000)


def assert_waits_for_recover(pool: Pool) -> Sidecar:
    sidecar = pool.spawn().wait_serving()
    until("the reason", lambda: "sideflake recover" in sidecar.ask("snowflake").text)
    assert all(sidecar.ask(generator).status == 503 for generator in WITH_DATED)
    assert "sideflake recover" in pool.apply(CONFIG, expect=4).stderr
    assert pool.status()["copy"]
    assert "\ncopy: " in pool.run("status").stdout
    assert json.loads(pool.run("export").stdout)["copy"]
    return sidecar


def advance_lines(output: str, ledger: Ledger, folder: Path) -> str:
    """The lines that `recover` gives for frozen counters, with their lists in `folder`."""
    assert "code resumes" in output
    frozen = output.split("stay frozen")[1]
    assert re.findall(r"sideflake advance (\S+)", frozen) == ["order", "row"]
    for name in ("order", "row"):
        (folder / f"{name}-ids.txt").write_text("\n".join(ledger.ids[name]))
    return "\n".join(re.findall(r"sideflake advance .*", frozen))


@pytest.fixture
def operator(kube_pool: Pool, second_pool: Pool) -> Operator:
    kube_pool.apply(CONFIG)
    operator = Operator(kube_pool, clone=second_pool)
    operator.write_pool_file(CONFIG)
    return operator


def test_objects_that_are_created_again_wait_for_recover(
    kube_pool: Pool, namespace: Namespace, operator: Operator
) -> None:
    ledger, sidecar = Ledger(WITH_DATED), kube_pool.start()
    operator.run(BACK_UP)
    issue(ledger, sidecar)
    sidecar.kill()
    wipe(namespace)
    operator.run(RESTORE)

    pulse_pod = kube_pool.spawn_pulse_pod()
    sidecar = assert_waits_for_recover(kube_pool)
    before = versions(namespace)
    assert "would be recovered" in kube_pool.run("recover", "--dry-run").stdout
    assert versions(namespace) == before

    output = operator.follow("Pods say that the pool is a copy")
    assert "advance row" in refused(sidecar, "row", "counter_frozen")
    operator.run(advance_lines(output, ledger, operator.folder))
    issue(ledger, sidecar)
    assert operator.follow("Pods say that the pool is a copy").count("\n") == 1
    assert pulse_pod.wait_ready().metrics().value("pulse_silence_seconds") == 0


def test_a_live_clone_issues_nothing_until_it_is_recovered(
    kube_pool: Pool, second_pool: Pool, operator: Operator
) -> None:
    operator.run(f"{BACK_UP}\nKUBECONFIG=clone {RESTORE}")
    ledger, source = Ledger(WITH_DATED), kube_pool.start()
    clone = assert_waits_for_recover(second_pool)
    issue(ledger, source)
    assert clone.metrics().total("ids_issued_total") == 0

    source.stop()
    output = operator.run("KUBECONFIG=clone sideflake recover")
    operator.run(f"export KUBECONFIG=clone\n{advance_lines(output, ledger, operator.folder)}")
    issue(ledger, clone)


@pytest.mark.parametrize("is_export_used", [True, False], ids=["export", "secret"])
def test_a_wiped_pool_is_not_applied_again_but_recovered(
    kube_pool: Pool, namespace: Namespace, operator: Operator, is_export_used: bool
) -> None:
    operator.follow("Keep a backup")
    operator.run(BACK_UP)
    ledger, sidecar = Ledger(WITH_DATED), kube_pool.start()
    issue(ledger, sidecar)
    sidecar.kill()
    wipe(namespace)
    refusal = kube_pool.apply(CONFIG, "--create", "2026-01-01", expect=4)
    assert "sideflake recover" in refusal.stderr
    kube_pool.run("import", operator.folder / "backup.json", expect=4)
    assert "export" in kube_pool.run("recover", expect=2).stderr
    assert versions(namespace) == {}

    if is_export_used:
        output = operator.follow("The pool is gone")
    else:
        operator.run(
            """jq '.items[] | select(.kind == "Secret")' objects.json | kubectl create -f -"""
        )
        output = operator.run("sideflake recover --config pool.yaml")
    kube_pool.apply(CONFIG, "--create", "2026-01-01")
    operator.run(advance_lines(output, ledger, operator.folder))
    issue(ledger, kube_pool.start())


def test_a_small_code_stays_frozen_after_recover_since_its_backup_shows_no_peak(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(generators={"pin": PIN}))
    backup = kube_pool.run("export").stdout
    ledger, sidecar = Ledger(["pin"]), kube_pool.start()
    for _ in range(4):
        issue(ledger, sidecar)
    sidecar.kill()
    wipe(namespace)

    output = kube_pool.run("recover", "-", stdin=backup).stdout
    sidecar = kube_pool.spawn().wait_serving()
    refused(sidecar, "pin", "counter_frozen")
    assert sidecar.metrics().total("ids_issued_total") == 0
    assert "sideflake advance pin --past-ids" in output
    kube_pool.run("advance", "pin", "--past-ids", "-", stdin="\n".join(ledger.ids["pin"]))
    issue(ledger, sidecar)


def test_a_local_store_may_be_moved_but_a_copy_waits_for_recover(local_pool: Pool) -> None:
    store, backup = Path(local_pool.env["SIDEFLAKE_STORE"]), local_pool.folder / "backup"
    local_pool.apply(CONFIG)
    subprocess.run(["cp", "-a", store, backup], check=True)
    moved = store.rename(local_pool.folder / "moved")
    ledger, sidecar = Ledger(WITH_DATED), local_pool.start(env={"SIDEFLAKE_STORE": str(moved)})
    issue(ledger, sidecar)
    sidecar.kill()
    shutil.rmtree(moved)
    subprocess.run(["cp", "-a", backup, store], check=True)

    sidecar = assert_waits_for_recover(local_pool)
    advance_lines(local_pool.run("recover").stdout, ledger, local_pool.folder)
    for name in ("order", "row"):
        local_pool.run("advance", name, "--past-ids", local_pool.folder / f"{name}-ids.txt")
    issue(ledger, sidecar)


def test_redis_generators_of_a_copy_wait_for_a_word_on_redis(
    kube_pool: Pool, namespace: Namespace, pool_used_in_redis: tuple[Operator, Ledger]
) -> None:
    operator, ledger = pool_used_in_redis
    operator.run(BACK_UP)
    wipe(namespace)
    operator.run(RESTORE)

    assert kube_pool.run("recover").stdout.count("--to 0 if Redis") == len(IN_REDIS)
    sidecar = kube_pool.spawn().wait_serving()
    for name in IN_REDIS:
        refused(sidecar, name, "counter_frozen")
        kube_pool.run("advance", name, "--to", "0")
    ledger.draw(sidecar)


def test_an_old_export_creates_no_pool_unasked(
    kube_pool: Pool, second_pool: Pool, operator: Operator
) -> None:
    request = second_pool.run("import", "--request", "--source-retired").stdout
    export = json.loads(kube_pool.run("export", "--freeze", "--for", "-", stdin=request).stdout)
    old = json.dumps({**export, "time_ms": export["time_ms"] - 25 * 3600_000})
    refusal = second_pool.run("import", "-", stdin=old, expect=4).stderr
    assert "over a day ago" in refusal
    second_pool.run("import", "-", "--create", stdin=old)
