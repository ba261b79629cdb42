"""Two API servers as two clusters, and the moves of docs/regions-and-moves.md between them."""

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
from harness import ApiServer, Clock, Namespace, Pool, RedisServer, Reply, released, until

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


def request(target: Pool, *flags: str, **own: str) -> str:
    config = ("--config", "-") if own else ()
    return target.run("import", "--request", *flags, *config, stdin=json.dumps(own)).stdout


def move(source: Pool, target: Pool, *flags: str, **own: str) -> str:
    """Gives the export."""
    export = source.run("export", "--for", "-", *flags, stdin=request(target, **own)).stdout
    target.run("import", "-", stdin=export)
    return export


def test_blue_and_green_issue_at_once(blue: Pool, green: Pool, operator: Operator) -> None:
    blue.apply(CONFIG)
    old = [blue.start(), blue.start()]
    with ExitStack() as stack:
        traffic = {
            name: [stack.enter_context(Traffic(sidecar, name, 50)) for sidecar in old]
            for name in WITH_DATED
        }
        traffic["row"][0].wait_for_more(1000)
        operator.follow("A second region")
        assert "does not own machine_ids 0-3" in green.apply(CONFIG, expect=4).stderr
        refusal = blue.apply({"machine_ids": "0-511"}, expect=4).stderr
        assert "gave machine_ids 256-511 with shard 1/2" in refusal
        assert green.env["SIDEFLAKE_NAMESPACE"] in refusal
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
    assert {file.name for file in operator.folder.glob("*.*")} == {"green.yaml"}

    operator.follow("More machine IDs")
    assert green.status()["owns"] == {"machine_ids": "256-767", "shards": "1/2"}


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
        Operator(blue, blue=blue, green=green).follow("A second region")
        # Without shared claims, about 25 of these would collide.
        ledger.draw(old, green.start(), count=2000)


@pytest.mark.usefixtures("noon")
def test_a_frozen_source_hands_over_its_counters_and_can_take_them_back(
    blue: Pool, green: Pool, operator: Operator
) -> None:
    blue.apply(CONFIG)
    ledger, old = Ledger(WITH_DATED), blue.start()
    ledger.draw(old)

    operator.follow("Moving a cluster")
    new = green.start()
    ledger.draw(new)
    until("the freeze", lambda: old.metrics().total("counter_frozen") == 3)
    assert "export --freeze" in refused(old, "row", "counter_frozen")
    assert machine_id(served(old, "snowflake")[0]) < 256 <= machine_id(new.ids("snowflake")[0])
    first, second = new.ids("row", 2)
    assert int(second) == int(first) + 1

    operator.follow("Moving back")
    ledger.draw(old)


def test_an_old_export_does_not_thaw_a_cluster_that_has_handed_back(
    blue: Pool, green: Pool
) -> None:
    blue.apply(CONFIG)
    export = move(blue, green, "--freeze", machine_ids="4-7")
    green.start().ids("row")
    move(green, blue, "--freeze")

    assert "imported before" in green.run("import", "-", stdin=export).stdout
    sidecar = green.spawn().wait_serving()
    assert until("an answer", lambda: settled(sidecar.ask("row"))).code == "counter_frozen"


def settled(reply: Reply) -> Reply | None:
    return None if reply.code == "store_unavailable" else reply


@pytest.mark.usefixtures("noon")
def test_a_third_cluster_gets_the_first_ones_shard_only_after_that_is_retired(
    blue: Pool, green: Pool, operator: Operator, api_server: ApiServer, scratch: Path
) -> None:
    blue.apply(CONFIG)
    operator.follow("A second region")
    # Blue gets much further than green.
    ledger, old = Ledger(WITH_DATED), blue.start()
    ledger.draw(old, count=10_000)
    ledger.draw(green.start())

    with Pool.kubernetes(scratch, api_server.new_namespace()) as third:
        own = {"machine_ids": "0-3", "shard": "0/2"}
        too_soon = green.run("export", "--for", "-", stdin=request(third, **own), expect=4)
        assert "does not own machine_ids 0-3 with shard 0/2" in too_soon.stderr

        old.stop()
        operator.follow("Retiring a cluster")
        move(green, third, **own)
        ledger.draw(third.start(), count=10_000)


@pytest.mark.usefixtures("noon")
def test_a_retired_source_hands_over_its_machine_ids_above_its_ceilings(
    blue: Pool, green: Pool, operator: Operator, clock: Clock
) -> None:
    blue.apply(pool_file(machine_ids="0-0", generators=WITH_DATED))
    clock.set_offset(8)
    ledger, old = Ledger(WITH_DATED), blue.start(clock=clock)
    ledger.draw(old)
    retiring = request(green, "--source-retired")
    assert "held" in blue.run("export", "--for", "-", "--freeze", stdin=retiring, expect=4).stderr
    [last] = old.ids("snowflake")
    old.stop()

    operator.follow("Retiring a cluster")
    new = green.start()
    [first] = new.ids("snowflake")
    assert machine_id(first) == machine_id(last)
    assert unix_ms(first) > unix_ms(last)
    ledger.draw(new)
    late = blue.spawn().wait_serving()
    until("its refusal", lambda: "this cluster was retired" in late.log())
    assert late.ask("snowflake").code is not None


def test_a_freed_machine_id_starts_above_the_sources_ceiling_whenever_it_is_added(
    blue: Pool, green: Pool, operator: Operator, clock: Clock
) -> None:
    blue.apply(pool_file(machine_ids="0-0", shard="0/2"))
    move(blue, green, machine_ids="1", shard="1/2")
    green.start()
    clock.set_offset(5)
    old = blue.start(clock=clock)
    [last] = old.ids("snowflake")
    old.stop()

    operator.follow("Retiring a cluster")
    green.apply({"machine_ids": "0-1"})
    # However long these steps took, the Lease must show the ceiling.
    assert green.status()["leases"][0]["ceiling_ms"] >= unix_ms(last)
    [first] = green.start().ids("snowflake")
    assert machine_id(first) == machine_id(last)
    assert unix_ms(first) > unix_ms(last)


def test_a_freeze_covers_counters_that_are_added_later(blue: Pool, green: Pool) -> None:
    blue.apply(CONFIG)
    move(blue, green, "--freeze", machine_ids="4-7")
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
def test_the_grant_of_a_lost_cluster_is_taken_back(
    blue: Pool, green: Pool, operator: Operator
) -> None:
    blue.apply(pool_file())
    operator.follow("Moving a cluster")
    new = green.start()
    issued = new.ids("row", 500)
    new.stop()
    assert "--force" in blue.run("import", "--take-back", expect=4).stderr
    assert "--take-back" in blue.run("advance", "row", "--to", "0", "--force", expect=4).stderr

    operator.follow("The other cluster is gone")
    assert {each["state"] for each in blue.status()["counters"]} == {"frozen (lowered)"}
    blue.run("advance", "row", "--past-ids", "-", stdin="\n".join(issued))
    assert_unique(issued, served(blue.spawn().wait_serving(), "row"))


def test_a_second_region_in_three_steps(blue: Pool, green: Pool, operator: Operator) -> None:
    blue.apply(pool_file(shard="0/2"))
    ledger = Ledger(GENERATORS)
    ledger.draw(blue.start())
    (operator.folder / "green.yaml").write_text("{machine_ids: 4-7, shard: 1/2}")
    request(green)
    waiting = green.spawn().wait_serving()
    until("its wait", lambda: "waits for the export" in waiting.log())
    assert "waits for the export" in green.apply(pool_file(), expect=4).stderr

    operator.follow("In three steps")
    ledger.draw(waiting.wait_ready())
    assert green.status()["created"] is None


def test_an_export_serves_neither_another_cluster_nor_a_copy_of_its_target(
    blue: Pool, green: Pool, api_server: ApiServer, second_server: ApiServer, scratch: Path
) -> None:
    blue.apply(pool_file())
    asked = request(green, machine_ids="4-7")
    export = blue.run("export", "--for", "-", "--freeze", stdin=asked).stdout
    path = f"/api/v1/namespaces/{green.env['SIDEFLAKE_NAMESPACE']}/configmaps/{RECORD}"
    copy = {"metadata": {"name": RECORD}, "data": second_server.call("GET", path)["data"]}
    green.run("import", "-", stdin=export)

    namespace = api_server.new_namespace()
    with Pool.kubernetes(scratch, namespace) as red:
        assert "another request" in red.run("import", "-", stdin=export, expect=4).stderr
        assert versions(namespace) == {}
        api_server.call("POST", f"/api/v1/namespaces/{namespace.name}/configmaps", copy)
        assert "another request" in red.run("import", "-", stdin=export, expect=4).stderr


def test_clusters_that_the_last_release_split_learn_of_each_other(blue: Pool, green: Pool) -> None:
    blue.program = green.program = released.binary()
    blue.apply(pool_file(shard="0/2"))
    own = green.folder / "own.yaml"
    own.write_text("{machine_ids: 4-7, shard: 1/2}")
    green.run("import", "-", "--config", own, stdin=blue.run("export").stdout)

    blue.program = green.program = None
    move(blue, green)
    assert "gave machine_ids 4-7" in blue.apply({"machine_ids": "0-7"}, expect=4).stderr
    assert "does not own" in green.apply({"machine_ids": "4-8"}, expect=4).stderr
    # Its sidecars still serve both, and its import takes no grant.
    export = move(blue, green)
    blue.program = green.program = released.binary()
    assert "upgrade" in green.run("import", "-", stdin=export, expect=2).stderr
    Ledger(GENERATORS).draw(blue.start(), green.start())


def test_an_export_is_private_and_the_key_is_shown_nowhere_else(blue: Pool, green: Pool) -> None:
    said = [blue.apply(CONFIG)]
    sidecar, file = blue.start(), blue.folder / "export.json"
    asked = request(green, machine_ids="4-7")
    said.append(blue.run("export", "--for", "-", "--freeze", "--output", file, stdin=asked))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    whole = file.read_text()
    key = json.loads(whole)["key"]["key"]

    said += [green.run("import", file), green.run("import", "--request")]
    file.write_text(whole[: whole.index(key) + len(key)])
    said += [green.run("import", file, expect=2), blue.run("export", "--for", file, expect=2)]
    said += [blue.run("status"), blue.run("status", "--json")]
    texts = [outcome.stdout + outcome.stderr for outcome in said]
    assert key not in "".join([*texts, sidecar.log(), json.dumps(sidecar.status())])
