"""The high-water mark, which shows a loss in Redis to sidecars that did not see it happen."""

import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import pytest

from api.accounts import account, allow
from api.proxy import Proxy
from harness import ROOT, ApiServer, Namespace, Pool, RedisServer, Sidecar, released, until
from redis_store.asking import settled, take, wait_for_state
from redis_store.losses import failed_over, restored
from redis_store.pool_file import BLOCKS, CLAIMS, SELDOM, key, pool_file

GENERATORS = {**BLOCKS, "link": {"kind": "random", "length": 5}}
FEW = {name: GENERATORS[name] for name in ("row", "link")}


def take_many(sidecar: Sidecar, name: str) -> list[str]:
    return [id_ for _ in range(25) for id_ in take(sidecar, name, 2000)]


def mark_file(pool: Pool, name: str) -> Path:
    return pool.folder / f"store/default/mark-{name}.json"


def mark(pool: Pool, name: str) -> dict[str, str]:
    return dict(json.loads(mark_file(pool, name).read_text())["fields"])


def is_frozen(sidecar: Sidecar, name: str) -> bool:
    return settled(lambda: sidecar.ask(name)).code == "counter_frozen"


def until_refused(sidecar: Sidecar, name: str, saying: str) -> None:
    until(f"a refusal of {name}", lambda: saying in sidecar.ask(name, 10_000).text)


@pytest.mark.usefixtures("noon")
@pytest.mark.parametrize("loss", [restored, failed_over])
def test_a_loss_that_no_sidecar_survives_repeats_nothing(
    pool: Pool,
    redis_server: RedisServer,
    loss: Callable[[RedisServer], AbstractContextManager[None]],
) -> None:
    pool.apply(pool_file(GENERATORS, lease_duration=SELDOM))
    with loss(redis_server):
        before = pool.start()
        issued = {name: take_many(before, name) for name in GENERATORS}
        assert before.stop() == 0
    newcomer = pool.spawn().wait_serving()
    assert [name for name in GENERATORS if not is_frozen(newcomer, name)] == []
    newcomer.stop()

    # The mark is above the listed IDs, since blocks were reserved ahead.
    for name, ids in issued.items():
        pool.run("advance", name, "--past-ids", "-", stdin="\n".join(ids))
    after = pool.start()
    for name, ids in issued.items():
        assert len({*ids, *take_many(after, name)}) == 100_000


def test_a_witness_freezes_what_the_mark_lacks(pool: Pool, redis_server: RedisServer) -> None:
    pool.apply(pool_file(FEW, lease_duration=SELDOM))
    with restored(redis_server):
        witness = pool.start()
        assert all(take(witness, name, 1000) for name in FEW)
    for name in FEW:
        until_refused(witness, name, f"sideflake advance {name}")
        assert witness.metrics().value("counter_frozen", generator=name) == 1
    until("the freeze", lambda: "lowered" in redis_server.cli("hget", key("row"), "#record"))
    witness.kill()
    newcomer = pool.spawn().wait_serving()
    assert all(is_frozen(newcomer, name) for name in FEW)


def test_stored_marks_are_understood(pool: Pool) -> None:
    pool.apply(pool_file({**BLOCKS, **CLAIMS}))
    fixtures = ROOT / "tests/fixtures/format-1/local/marks"
    shutil.copytree(fixtures, mark_file(pool, "row").parent, dirs_exist_ok=True)
    sidecar = pool.spawn().wait_serving()
    assert all(is_frozen(sidecar, name) for name in ("row", "order", "link"))
    sidecar.stop()
    pool.run("advance", "row", "--to", "1")
    pool.run("advance", "link", "--to", "0")
    sidecar = pool.spawn().wait_serving()
    assert take(sidecar, "row") == ["6000"]
    (code,) = take(sidecar, "link")
    sidecar.stop()
    assert int(mark(pool, "row")["reached"]) > 6000
    assert (mark(pool, "link")["total"], mark(pool, "link")["newest"]) == ("1", code)


def test_a_generator_without_its_mark_refuses_until_the_next_apply(pool: Pool) -> None:
    pool.apply(pool_file({**FEW, "other": BLOCKS["row"]}))
    running = pool.start()
    for name in FEW:
        mark_file(pool, name).unlink()
    newcomer = pool.spawn().wait_serving()
    for name in FEW:
        wait_for_state(newcomer, name, "store_unavailable", "run `sideflake apply`")
        assert newcomer.ask(name).code == "store_unavailable"
        until_refused(running, name, "run `sideflake apply`")
    assert take(newcomer, "other")

    assert "high-water mark was missing" in pool.apply().stderr
    assert int(mark(pool, "row")["reached"]) > 1, "the new mark says what Redis has"
    assert all(take(each, name, 10_000) for each in (running, newcomer) for name in FEW)


def test_an_older_copy_of_a_mark_is_not_trusted(pool: Pool, redis_server: RedisServer) -> None:
    pool.apply(pool_file(FEW))
    for name in FEW:
        shutil.copy(mark_file(pool, name), pool.folder / name)
    with restored(redis_server):
        before = pool.start()
        assert all(take(before, name, 100) for name in FEW)
        before.stop()
    for name in FEW:
        (pool.folder / name).replace(mark_file(pool, name))
    after = pool.spawn().wait_serving()
    for name in FEW:
        wait_for_state(after, name, "store_unavailable", "somebody else wrote it")


@pytest.mark.api
def test_a_role_without_the_marks_serves_only_on_the_operators_word(
    kube_pool: Pool, namespace: Namespace, redis_server: RedisServer, scratch: Path
) -> None:
    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    kube_pool.apply(pool_file(FEW))
    env = account(namespace, scratch)
    allow(namespace, "configmaps", ["sideflake-default"], "get")
    sidecar = kube_pool.spawn(env=env).wait_serving()
    for name in FEW:
        wait_for_state(sidecar, name, "store_unavailable", f"sideflake-default.{name}")
        assert "add that right to its Role" in sidecar.ask(name).text
    kube_pool.apply(None, "--redis-durable")
    assert all(take(sidecar, name, 1000) for name in FEW)


def test_the_last_release_serves_beside_this_one(pool: Pool, redis_server: RedisServer) -> None:
    generators = {**FEW, "link": {"kind": "random", "alphabet": "QVWZ", "length": 4}}
    pool.program = released.binary()
    pool.apply(pool_file(generators))
    old = pool.start()
    issued = {name: take(old, name, 20) for name in FEW}
    pool.program = None
    pool.apply(None, "--redis-durable")
    new = pool.start()
    with restored(redis_server):
        for sidecar in (new, old) * 4:
            for name in FEW:
                issued[name] += take(sidecar, name, 20)
        assert [len(set(ids)) for ids in issued.values()] == [180, 180]
        new.stop()
        old.stop()
    for pool.program in (None, released.binary()):
        newcomer = pool.spawn().wait_serving()
        assert all(is_frozen(newcomer, name) for name in FEW)


@pytest.mark.api
def test_the_api_server_is_needed_only_when_redis_has_changed(
    kube_pool: Pool,
    api_server: ApiServer,
    namespace: Namespace,
    redis_server: RedisServer,
    scratch: Path,
) -> None:
    def stored(name: str) -> dict[str, str]:
        path = namespace.path("configmaps", f"sideflake-default.{name}")
        return dict(api_server.call("GET", path)["data"])

    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    kube_pool.apply(pool_file(FEW))
    with Proxy(api_server, scratch) as proxy:
        sidecar = kube_pool.start(env=proxy.env)

        def calls(suffix: str) -> int:
            return sum(call.path.endswith(suffix) for call, _ in list(proxy.calls))

        def pass_rounds() -> None:
            goal = calls("configmaps/sideflake-default") + 3
            until("three rounds", lambda: calls("configmaps/sideflake-default") >= goal)

        until("the first note", lambda: int(stored("row")["reached"]) > 1)
        pass_rounds()
        idle = calls(".row") + calls(".link")
        pass_rounds()
        assert calls(".row") + calls(".link") == idle

        proxy.fail()
        until("a failed call", lambda: sidecar.status()["trouble"])
        issued = {name: take(sidecar, name, 10_000) for name in FEW}
        redis_server.kill()
        redis_server.start()
        for name in FEW:
            until_refused(sidecar, name, "high-water mark")
        proxy.heal()
        for name, ids in issued.items():
            assert set(take(sidecar, name, 10_000)).isdisjoint(ids)
        until("the note", lambda: stored("link").get("total") == "20000")
