"""The high-water mark, which shows a loss in Redis to sidecars that did not see it happen."""

import fcntl
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pytest

from api.accounts import account, allow
from api.proxy import Proxy
from harness import ROOT, ApiServer, Namespace, Pool, RedisServer, Sidecar, until
from redis_store.asking import settled, take, wait_for_state
from redis_store.losses import failed_over, restored
from redis_store.pool_file import BLOCKS, CLAIMS, SELDOM, pool_file

GENERATORS = {**BLOCKS, "link": {"kind": "random", "length": 5}}
FEW = {name: GENERATORS[name] for name in ("row", "link")}
LEFT_OUT = "without its high-water mark"


def take_many(sidecar: Sidecar, name: str) -> list[str]:
    return [id_ for _ in range(25) for id_ in take(sidecar, name, 2000)]


def mark_file(pool: Pool, name: str) -> Path:
    return pool.folder / f"store/default/mark-{name}.json"


def mark(pool: Pool, name: str) -> dict[str, str]:
    return dict(json.loads(mark_file(pool, name).read_text())["fields"])


@contextmanager
def locked(pool: Pool) -> Iterator[None]:
    """No sidecar holds the local store's lock meanwhile."""
    with (pool.folder / "store/default/lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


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


def test_each_round_is_noted_and_a_bystander_reads_it_when_redis_changes(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(pool_file(FEW))
    bystander = pool.start()
    with restored(redis_server):
        # Or it would see the lost claims itself.
        with locked(pool):
            bystander.pause()
        busy = pool.start()
        last = int(take(busy, "row", 5000)[-1])
        take(busy, "link", 100)
        until("the counter's mark", lambda: int(mark(pool, "row").get("reached", 0)) > last)
        until("the mark of the codes", lambda: mark(pool, "link").get("total") == "100")
        busy.kill()
    bystander.resume()
    for name in FEW:
        wait_for_state(bystander, name, "counter_frozen")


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


def test_a_missing_mark_is_said_once_and_comes_with_the_next_apply(pool: Pool) -> None:
    pool.apply(pool_file(FEW))
    for name in FEW:
        mark_file(pool, name).unlink()
    sidecar = pool.start()
    for name in FEW:
        take(sidecar, name, 1000)
    pool.apply()
    for name in FEW:
        take(sidecar, name, 10_000)
    sidecar.stop()
    assert sorted(event["generator"] for event in sidecar.events(LEFT_OUT)) == sorted(FEW)
    assert int(mark(pool, "row")["reached"]) > 11_000
    assert mark(pool, "link")["total"] == "11000"


@pytest.mark.api
def test_a_role_without_the_marks_still_serves(
    kube_pool: Pool, namespace: Namespace, redis_server: RedisServer, scratch: Path
) -> None:
    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    kube_pool.apply(pool_file(FEW))
    env = account(namespace, scratch)
    allow(namespace, "configmaps", ["sideflake-default"], "get")
    sidecar = kube_pool.start(env=env)
    assert all(take(sidecar, name, 1000) for name in FEW)
    assert sidecar.stop() == 0
    assert sorted(event["generator"] for event in sidecar.events(LEFT_OUT)) == sorted(FEW)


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

        until("the first note", lambda: "reached" in stored("row"))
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
