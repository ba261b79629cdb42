"""`apply` against a real API server: repeated, killed, raced and refused."""

import base64
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from api.pools import (
    BRIEF,
    GENERATORS,
    RECORD,
    SECRET,
    ceiling,
    counter_name,
    lease_name,
    pool_file,
    stored_next,
    versions,
)
from api.proxy import Call, Fault, Proxy
from api.traffic import assert_unique, drain, served
from harness import ApiServer, Namespace, Pool, binary, environment, until

pytestmark = pytest.mark.api


def key_data(key: bytes) -> dict[str, str]:
    return {"key": base64.b64encode(key).decode()}


def test_the_default_pool_is_labelled_has_no_owner_and_a_second_apply_writes_nothing(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy
) -> None:
    kube_pool.apply()
    objects = {kind: namespace.items(kind) for kind in ("leases", "configmaps", "secrets")}
    assert [len(items) for items in objects.values()] == [256, 2, 1]
    for item in (item for items in objects.values() for item in items):
        assert item["metadata"]["labels"]["sideflake/pool"] == "default"
        assert "ownerReferences" not in item["metadata"]

    before = versions(namespace)
    kube_pool.apply(env=proxy.env)
    assert versions(namespace) == before


def test_dry_run_writes_nothing_and_still_refuses_an_unsafe_change(
    kube_pool: Pool, proxy: Proxy
) -> None:
    creation = kube_pool.apply(pool_file(), "--dry-run", env=proxy.env)
    assert "row" in creation.stdout + creation.stderr
    kube_pool.apply(pool_file())

    grown = pool_file(machine_ids="0-7", generators={"ticket": {"kind": "counter"}})
    growth = kube_pool.apply(grown, "--dry-run", env=proxy.env)
    assert "ticket" in growth.stdout + growth.stderr
    longer = pool_file(generators={"code": {"kind": "code", "length": 8}})
    assert "length" in kube_pool.apply(longer, "--dry-run", env=proxy.env, expect=4).stderr
    assert proxy.calls
    assert not any(call.writes for call, _ in proxy.calls)


def test_no_create_extends_a_pool_but_never_makes_one(
    kube_pool: Pool, namespace: Namespace
) -> None:
    assert "--no-create" in kube_pool.apply(pool_file(), "--no-create", expect=4).stderr
    assert versions(namespace) == {}

    kube_pool.apply(pool_file())
    kube_pool.apply(pool_file(machine_ids="0-5"), "--no-create")
    assert len(namespace.items("leases")) == 6


def day_in(**offset: float) -> str:
    return (datetime.now(UTC) + timedelta(**offset)).date().isoformat()


@pytest.mark.parametrize("flags", [(), ("--create", day_in(hours=-36))], ids=["none", "expired"])
def test_a_pool_is_not_created_unasked_and_the_refusal_gives_a_flag_that_works(
    kube_pool: Pool, namespace: Namespace, flags: tuple[str, ...]
) -> None:
    refusal = kube_pool.apply(pool_file(), *flags, create=False, expect=4).stderr
    assert "`sideflake recover`" in refusal
    assert versions(namespace) == {}

    [date] = re.findall(r"with:  --create (\S+)\n", refusal)
    assert f"--set apply.create={date}\n" in refusal
    kube_pool.apply(pool_file(), "--create", date)
    kube_pool.apply(pool_file(machine_ids="0-5"), *flags, create=False)
    assert len(namespace.items("leases")) == 6


def test_a_date_holds_in_the_last_time_zone_and_a_distant_one_is_always_refused(
    kube_pool: Pool,
) -> None:
    assert "31 days" in kube_pool.apply(pool_file(), "--create", day_in(days=33), expect=4).stderr
    kube_pool.apply(pool_file(), "--create", day_in(hours=-11.9))
    other = {"SIDEFLAKE_POOL": "other"}
    kube_pool.apply(pool_file(), "--create", day_in(days=31), env=other)
    kube_pool.apply(pool_file(), "--create", day_in(days=33), env=other, expect=4)
    assert "not a date" in kube_pool.apply(pool_file(), "--create", "soon", expect=2).stderr


def test_a_pool_without_counters_is_created_unasked(kube_pool: Pool) -> None:
    kube_pool.apply(pool_file(generators={"flake": {"kind": "snowflake"}}), create=False)
    assert kube_pool.start().ids("flake")


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("length", {"generators": {"code": {"kind": "code", "length": 8}}}),
        ("kind", {"generators": {"row": {"kind": "uuid7"}}}),
        ("shard", {"shard": "1/2"}),
    ],
)
def test_an_unsafe_change_is_refused_by_name_before_any_write(
    kube_pool: Pool, namespace: Namespace, field: str, change: dict[str, Any]
) -> None:
    kube_pool.apply(pool_file(shard="0/2"))
    before = versions(namespace)
    assert field in kube_pool.apply(pool_file(machine_ids="0-7", **change), expect=4).stderr
    assert versions(namespace) == before


def test_running_sidecars_serve_a_new_generator_and_a_revert_keeps_it(kube_pool: Pool) -> None:
    kube_pool.apply(pool_file(**BRIEF))
    sidecar = kube_pool.start()
    kube_pool.apply({"generators": {**GENERATORS, "ticket": {"kind": "counter", "start": 70}}})
    assert served(sidecar, "ticket") == ["70"]

    assert "ticket" in kube_pool.apply(pool_file()).stderr
    assert int(kube_pool.start().ids("ticket")[0]) > 70


def test_apply_killed_after_any_write_is_finished_by_the_next(
    api_server: ApiServer, proxy: Proxy, scratch: Path
) -> None:
    config = pool_file(machine_ids="0-1")
    for writes in count(1):
        with Pool.kubernetes(scratch, api_server.new_namespace()) as pool:
            if not kill_apply_after(writes, pool, proxy, config):
                break
            pool.apply(config)
            sidecars = [pool.start(), pool.start()]
            for generator in GENERATORS:
                assert_unique(*(sidecar.ids(generator, 10) for sidecar in sidecars))

    # The key and the record take one write each; two Leases and two counters take two each.
    assert writes >= 10


def kill_apply_after(writes: int, pool: Pool, proxy: Proxy, config: dict[str, Any]) -> bool:
    """Returns False if `apply` finished with no more writes than that."""
    seen, reached = count(1), threading.Event()

    def rule(call: Call) -> Fault:
        if call.writes and next(seen) > writes:
            reached.set()
            return Fault.SILENCE
        return Fault.NONE

    file = pool.folder / "pool.json"
    file.write_text(json.dumps(config))
    proxy.rule = rule
    env = environment(pool.env | proxy.env)
    with subprocess.Popen([binary(), "apply", "--create", "--config", file], env=env) as apply:
        try:
            until("apply", lambda: reached.is_set() or apply.poll() is not None)
        finally:
            apply.kill()
    assert reached.is_set() or apply.returncode == 0
    return reached.is_set()


def test_racing_applies_all_succeed_and_all_their_generators_exist(kube_pool: Pool) -> None:
    files = [
        pool_file(generators={f"code-{n}": {"kind": "code", "length": 7}}, machine_ids=f"0-{n + 3}")
        for n in range(6)
    ]
    with ThreadPoolExecutor(len(files)) as racers:
        list(racers.map(kube_pool.apply, files))

    first, second = kube_pool.start(), kube_pool.start()
    assert first.metrics().value("pool_size") == 9
    for n in range(6):
        assert_unique(first.ids(f"code-{n}", 100), second.ids(f"code-{n}", 100))


def test_a_stalled_first_apply_does_not_restart_a_counter_that_was_used_and_deleted(
    kube_pool: Pool, namespace: Namespace, proxy: Proxy
) -> None:
    stalled, go_on = threading.Event(), threading.Event()

    def hold_first_write(call: Call) -> Fault:
        if call.writes:
            stalled.set()
            go_on.wait(60)
        return Fault.NONE

    proxy.rule = hold_first_write
    with ThreadPoolExecutor(1) as background:
        slow = background.submit(kube_pool.apply, pool_file(), env=proxy.env, expect=None)
        assert stalled.wait(60)
        kube_pool.apply(pool_file())
        first = kube_pool.start()
        first.ids("row", 10)
        first.kill()
        namespace.delete("configmaps", counter_name("row"))
        go_on.set()
        slow.result()

    fresh = kube_pool.spawn().wait_serving()
    until("the refusal", lambda: fresh.ask("row").code == "counter_frozen")
    assert fresh.metrics().total("ids_issued_total", generator="row") == 0


@pytest.mark.parametrize("key", [bytes(range(32)), bytes(range(32)).hex().encode()])
def test_an_existing_secret_is_used_as_it_is(
    kube_pool: Pool, namespace: Namespace, key: bytes
) -> None:
    made = namespace.create("secrets", {"metadata": {"name": SECRET}, "data": key_data(key)})
    kube_pool.apply(pool_file())
    assert namespace.get("secrets", SECRET)["data"] == made["data"]

    # The same key in another pool, in its raw form, reads the same counter from a code.
    other = {"SIDEFLAKE_POOL": "other"}
    secret = {"metadata": {"name": "sideflake-other"}, "data": key_data(bytes(range(32)))}
    namespace.create("secrets", secret)
    kube_pool.apply(pool_file(), env=other)
    sidecar = kube_pool.start()
    [code] = sidecar.ids("code")
    assert kube_pool.start(env=other).decode("code", code) == sidecar.decode("code", code)


def test_another_key_is_refused_by_apply_and_by_sidecars(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file())
    namespace.patch("secrets", SECRET, {"data": key_data(bytes(range(32)))})
    assert "key" in kube_pool.apply(pool_file(), expect=4).stderr

    sidecar = kube_pool.spawn().wait_serving()
    assert served(sidecar, "snowflake")
    until("the reason", lambda: "key" in sidecar.ask("code").json()["detail"])


def test_labels_and_annotations_of_others_survive_every_write(
    kube_pool: Pool, namespace: Namespace
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0", **BRIEF))
    objects = [
        ("leases", lease_name(0)),
        ("configmaps", RECORD),
        ("configmaps", counter_name("row")),
    ]
    sidecar = kube_pool.start()
    foreign = {"labels": {"team": "billing"}, "annotations": {"example.com/backup": "daily"}}
    for resource, name in objects:
        namespace.patch(resource, name, {"metadata": foreign})
    before, reserved = versions(namespace), ceiling(namespace, 0)

    served(sidecar, "row", 10_000)
    until("a renewal", lambda: ceiling(namespace, 0) > reserved)
    sidecar.stop()
    kube_pool.run("advance", "row", "--to", str(stored_next(namespace, "row") + 1))
    kube_pool.apply(pool_file(machine_ids="0-1", shard="0/2"))

    for resource, name in objects:
        metadata = namespace.get(resource, name)["metadata"]
        assert metadata["resourceVersion"] != before[f"{resource}/{name}"]
        assert metadata["labels"]["team"] == "billing"
        assert metadata["annotations"]["example.com/backup"] == "daily"


@pytest.mark.parametrize(
    ("resource", "name", "generator"),
    [
        ("configmaps", RECORD, "snowflake"),
        ("configmaps", counter_name("row"), "row"),
        ("leases", lease_name(0), "snowflake"),
    ],
)
def test_an_object_of_a_newer_format_is_refused_and_left_alone(
    kube_pool: Pool, namespace: Namespace, resource: str, name: str, generator: str
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-0"))
    newer: dict[str, Any] = (
        {"metadata": {"annotations": {"sideflake/format": "2"}}}
        if resource == "leases"
        else {"data": {"format": "2"}}
    )
    patched = namespace.patch(resource, name, newer)

    sidecar = kube_pool.spawn().wait_serving()
    until("the reason", lambda: "format" in sidecar.log())
    issued, refusal = drain(sidecar, generator)
    assert (issued, refusal.status) == ([], 503)
    outcome = kube_pool.apply(pool_file(machine_ids="0-0"), expect=None)
    assert outcome.code != 0
    assert "upgrade sideflake" in outcome.stderr
    assert namespace.get(resource, name) == patched
