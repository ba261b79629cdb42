"""Two API servers as two clusters, and the moves of docs/recovery.md between them."""

import json
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest

from api.accounts import account, allow
from api.manual import Operator
from api.pools import (
    BRIEF,
    GENERATORS,
    RECORD,
    SECRET,
    WITH_DATED,
    counter_name,
    lease_name,
    machine_id,
    pool_file,
    unix_ms,
    versions,
)
from api.traffic import Ledger, Traffic, assert_unique, refused, served
from harness import ApiServer, Clock, Namespace, Pool, RedisServer, Reply, until

pytestmark = pytest.mark.api

CONFIG = pool_file(generators=WITH_DATED, **BRIEF)


@pytest.fixture
def blue(kube_pool: Pool) -> Pool:
    return kube_pool


@pytest.fixture
def green(second_pool: Pool) -> Pool:
    return second_pool


@pytest.fixture
def operator(blue: Pool, green: Pool) -> Operator:
    return Operator(blue, blue=blue, green=green)


def export(pool: Pool, *flags: str) -> Path:
    file = pool.folder / "export.json"
    file.unlink(missing_ok=True)
    pool.run("export", *flags, "--output", file)
    return file


def own_file(pool: Pool, **settings: str) -> Path:
    file = pool.folder / "own.json"
    file.write_text(json.dumps(settings))
    return file


def test_blue_and_green_issue_at_once(blue: Pool, green: Pool, operator: Operator) -> None:
    blue.apply(CONFIG)
    old = [blue.start(), blue.start()]
    with ExitStack() as stack:
        traffic = {
            name: [stack.enter_context(Traffic(sidecar, name, 50)) for sidecar in old]
            for name in WITH_DATED
        }
        traffic["row"][0].wait_for_more(1000)
        operator.follow("Blue/green: both clusters live")
        assert "machine_ids" in green.apply(CONFIG, expect=4).stderr
        green.apply({**CONFIG, "machine_ids": "256-511", "shard": "1/2"})
        new = green.start()
        for name, clients in traffic.items():
            clients.append(stack.enter_context(Traffic(new, name, 50)))
        # Blue goes on until it has used up what it reserved before the split.
        until("blue's new shard", lambda: all_even(traffic["row"][0].ids[-50:]))
        for clients in traffic.values():
            clients[-1].wait_for_more(2000)

    for clients in traffic.values():
        assert_unique(*(client.ids for client in clients))
        assert [client.refusals for client in clients] == [{}, {}, {}]
    assert {int(id_) % 2 for id_ in traffic["row"][-1].ids} == {1}
    assert machine_id(new.ids("snowflake")[0]) >= 256
    code = traffic["code"][0].ids[0]
    assert new.decode("code", code) == old[0].decode("code", code)


def all_even(ids: list[str]) -> bool:
    return all(int(id_) % 2 == 0 for id_ in ids)


def test_blue_and_green_share_the_claims_of_one_redis(
    blue: Pool,
    namespace: Namespace,
    second_server: ApiServer,
    redis_server: RedisServer,
    scratch: Path,
) -> None:
    second_server.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace.name}})
    with Pool.kubernetes(scratch, Namespace(second_server, namespace.name)) as green:
        for pool in (blue, green):
            pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
        blue.apply(pool_file(generators={"link": {"kind": "random", "length": 3}}))
        ledger, old = Ledger(["link"]), blue.start()
        ledger.draw(old, count=1000)
        Operator(blue, blue=blue, green=green).follow("Blue/green: both clusters live")
        # Without shared claims, about 25 of these would collide.
        ledger.draw(old, green.start(), count=2000)


@pytest.mark.usefixtures("noon")
def test_a_frozen_source_hands_over_its_counters_and_can_take_them_back(
    blue: Pool, green: Pool, operator: Operator
) -> None:
    blue.apply(CONFIG)
    ledger, old = Ledger(WITH_DATED), blue.start()
    ledger.draw(old)

    operator.follow("A move with a freeze")
    new = green.start()
    ledger.draw(new)
    until("the freeze", lambda: old.metrics().total("counter_frozen") == 3)
    assert "export --freeze" in refused(old, "row", "counter_frozen")
    assert machine_id(served(old, "snowflake")[0]) < 256 <= machine_id(new.ids("snowflake")[0])
    first, second = new.ids("row", 2)
    assert int(second) == int(first) + 1

    blue.run("import", export(green, "--freeze"))
    ledger.draw(old)


def test_an_old_export_does_not_thaw_a_cluster_that_has_handed_back(
    blue: Pool, green: Pool
) -> None:
    blue.apply(CONFIG)
    move = ("import", export(blue, "--freeze"), "--config", own_file(green, machine_ids="4-7"))
    green.run(*move)
    green.start().ids("row")
    blue.run("import", export(green, "--freeze"))

    green.run(*move, expect=None)
    sidecar = green.spawn().wait_serving()
    assert until("an answer", lambda: settled(sidecar.ask("row"))).code == "counter_frozen"


def settled(reply: Reply) -> Reply | None:
    return None if reply.code == "store_unavailable" else reply


@pytest.mark.usefixtures("noon")
def test_a_third_cluster_gets_the_first_ones_shard_only_after_that_is_retired(
    blue: Pool, green: Pool, operator: Operator, api_server: ApiServer, scratch: Path
) -> None:
    blue.apply(CONFIG)
    operator.follow("Blue/green: both clusters live")
    # Blue gets much further than green.
    ledger, old = Ledger(WITH_DATED), blue.start()
    ledger.draw(old, count=10_000)
    ledger.draw(green.start())

    with Pool.kubernetes(scratch, api_server.new_namespace()) as third:
        own = own_file(third, machine_ids="0-3", shard="0/2")
        too_soon = third.run("import", export(green), "--config", own, expect=4)
        assert "shard:" in too_soon.stderr
        assert "machine_ids:" in too_soon.stderr

        old.stop()
        operator.follow("Retiring the source")
        third.run("import", export(green), "--config", own)
        ledger.draw(third.start(), count=10_000)


@pytest.mark.usefixtures("noon")
def test_a_retired_source_hands_over_its_machine_ids_above_its_ceilings(
    blue: Pool, green: Pool, operator: Operator, clock: Clock
) -> None:
    blue.apply(pool_file(machine_ids="0-0", generators=WITH_DATED))
    clock.set_offset(8)
    ledger, old = Ledger(WITH_DATED), blue.start(clock=clock)
    ledger.draw(old)
    held = green.run("import", export(blue, "--freeze"), "--source-retired", expect=4)
    assert "held" in held.stderr
    [last] = old.ids("snowflake")
    old.stop()

    operator.follow("Retiring the source")
    new = green.start()
    [first] = new.ids("snowflake")
    assert machine_id(first) == machine_id(last)
    assert unix_ms(first) > unix_ms(last)
    ledger.draw(new)


def test_a_freed_machine_id_starts_above_the_sources_ceiling_whenever_it_is_added(
    blue: Pool, green: Pool, operator: Operator, clock: Clock
) -> None:
    blue.apply(pool_file(machine_ids="0-0", shard="0/2"))
    green.run("import", export(blue), "--config", own_file(green, machine_ids="1", shard="1/2"))
    green.start()
    clock.set_offset(5)
    old = blue.start(clock=clock)
    [last] = old.ids("snowflake")
    old.stop()

    operator.follow("Retiring the source")
    green.apply({"machine_ids": "0-1"})
    # However long these steps took, the Lease must show the ceiling.
    assert green.status()["leases"][0]["ceiling_ms"] >= unix_ms(last)
    [first] = green.start().ids("snowflake")
    assert machine_id(first) == machine_id(last)
    assert unix_ms(first) > unix_ms(last)


def test_a_freeze_covers_counters_that_are_added_later(blue: Pool, green: Pool) -> None:
    blue.apply(CONFIG)
    green.run("import", export(blue, "--freeze"), "--config", own_file(green, machine_ids="4-7"))
    later = {"generators": {"later": {"kind": "counter"}}}
    warnings = blue.apply(later).stderr
    green.apply(later)

    assert green.start().ids("later", 3) == ["1", "2", "3"]
    sidecar = blue.spawn().wait_serving()
    assert until("an answer", lambda: settled(sidecar.ask("later"))).code == "counter_frozen"
    assert "starts frozen" in warnings


def test_an_apps_account_cannot_freeze_the_pool(blue: Pool, namespace: Namespace) -> None:
    blue.apply(pool_file(machine_ids="0-0"))
    app = account(namespace, blue.folder)
    allow(namespace, "configmaps", [RECORD], "get")
    allow(namespace, "secrets", [SECRET], "get")
    allow(namespace, "configmaps", list(map(counter_name, GENERATORS)), "get", "update")
    allow(namespace, "leases", [lease_name(0), f"{RECORD}-pulse"], "get", "update", "create")
    until("the Roles", lambda: blue.run("export", env=app, expect=None).code == 0)

    before = versions(namespace)
    outcome = blue.run("export", "--freeze", env=app, expect=None)
    assert versions(namespace) == before
    assert (outcome.code != 0, outcome.stdout) == (True, "")
    assert "no permission" in outcome.stderr


@pytest.mark.usefixtures("noon")
def test_a_freeze_that_nobody_imported_can_be_undone(blue: Pool, operator: Operator) -> None:
    blue.apply(CONFIG)
    ledger, sidecar = Ledger(WITH_DATED), blue.start()
    ledger.draw(sidecar)
    own = blue.run("import", export(blue, "--freeze"), "--source-retired", expect=4)
    assert "this very pool" in own.stderr

    operator.follow("Undoing a freeze")
    blue.apply({"generators": {"later": {"kind": "counter"}}})
    assert {each["state"] for each in blue.status()["counters"]} == {"ok"}
    ledger.draw(sidecar, blue.start())


@pytest.mark.parametrize(
    ("field", "own"),
    [
        ("machine_ids", {"machine_ids": "3-7", "shard": "1/2"}),
        ("shard", {"machine_ids": "4-7", "shard": "2/4"}),
    ],
)
def test_import_refuses_what_the_source_still_uses_and_writes_nothing(
    blue: Pool, green: Pool, second_server: ApiServer, field: str, own: dict[str, str]
) -> None:
    blue.apply(pool_file(shard="0/2"))
    outcome = green.run("import", export(blue), "--config", own_file(green, **own), expect=4)
    assert f"{field}:" in outcome.stderr
    assert versions(Namespace(second_server, green.env["SIDEFLAKE_NAMESPACE"])) == {}


def test_import_refuses_a_target_with_a_key_of_its_own(blue: Pool, green: Pool) -> None:
    blue.apply(pool_file())
    green.apply(pool_file(machine_ids="4-7"))
    assert "key" in green.run("import", export(blue, "--freeze"), expect=4).stderr


@pytest.mark.usefixtures("noon")
def test_importing_an_old_export_again_lowers_nothing(blue: Pool, green: Pool) -> None:
    blue.apply(CONFIG)
    command = ("import", export(blue, "--freeze"), "--config", own_file(green, machine_ids="4-7"))
    ledger = Ledger(WITH_DATED)
    for _ in range(2):
        green.run(*command)
        ledger.draw(green.start())


def test_an_export_is_private_and_the_key_is_shown_nowhere_else(blue: Pool, green: Pool) -> None:
    said = [blue.apply(CONFIG)]
    sidecar, file = blue.start(), export(blue, "--freeze")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    whole = file.read_text()
    key = json.loads(whole)["key"]["key"]

    said.append(green.run("import", file, "--config", own_file(green, machine_ids="4-7")))
    file.write_text(whole[: whole.index(key) + len(key)])
    said += [green.run("import", file, expect=2), blue.run("status"), blue.run("status", "--json")]
    texts = [outcome.stdout + outcome.stderr for outcome in said]
    assert key not in "".join([*texts, sidecar.log(), json.dumps(sidecar.status())])
