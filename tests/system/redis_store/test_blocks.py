"""Block kinds that count in Redis."""

import pytest

from harness import Pool, RedisServer
from redis_store.asking import take, wait_for_state
from redis_store.pool_file import BLOCKS, key, pool_file

pytestmark = pytest.mark.usefixtures("noon")


def test_sidecars_share_counters_that_live_in_redis(
    any_pool: Pool, redis_server: RedisServer
) -> None:
    any_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    any_pool.apply(pool_file(BLOCKS))
    sidecars = [any_pool.start() for _ in range(3)]
    for name in BLOCKS:
        batches = [take(each, name, count) for count in (1, 30, 10_000, 3) for each in sidecars]
        assert len({id_ for batch in batches for id_ in batch}) == 3 * 10_034
    scope = any_pool.env.get("SIDEFLAKE_NAMESPACE", "local")
    keys = redis_server.cli("keys", "*").split()
    assert set(keys) == {f"sideflake:{scope}:default:{name}" for name in BLOCKS}
    assert {redis_server.cli("ttl", each) for each in keys} == {"-1"}
    assert sidecars[0].metrics().value("store_request_duration_seconds_count", store="redis") > 0


def test_pools_do_not_share_a_counter(pool: Pool) -> None:
    for name in ("first", "second"):
        env = {"SIDEFLAKE_POOL": name}
        pool.apply(pool_file(BLOCKS), env=env)
        assert take(pool.start(env=env), "row", 2) == ["1", "2"]


@pytest.mark.parametrize("name", BLOCKS)
def test_a_missing_key_is_refused_until_it_is_mended(
    pool: Pool, redis_server: RedisServer, name: str
) -> None:
    pool.apply(pool_file(BLOCKS))
    running = pool.start()
    issued = take(running, name, 500)
    redis_server.cli("del", key(name))
    wait_for_state(running, name, "counter_frozen", f"sideflake advance {name}")
    assert "is lost" in pool.apply(pool_file(BLOCKS)).stderr
    fresh = pool.spawn().wait_serving()
    wait_for_state(fresh, name, "counter_frozen")
    for sidecar in (running, fresh):
        assert sidecar.ask(name).code == "counter_frozen"
        assert all(take(sidecar, other) for other in BLOCKS if other != name)
        sidecar.stop()

    pool.run("advance", name, "--past-ids", "-", stdin="\n".join(issued))
    assert set(take(pool.start(), name, 1000)).isdisjoint(issued)
