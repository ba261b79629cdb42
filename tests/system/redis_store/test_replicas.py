"""A write counts only once every replica that the generator has seen has it."""

import signal

from harness import Pool, RedisServer, Sidecar, until
from redis_store.asking import hashed, take, wait_for_state
from redis_store.losses import replica_of
from redis_store.pool_file import BLOCKS, CLAIMS, SELDOM, key, pool_file

POOL = pool_file({"row": BLOCKS["row"], **CLAIMS}, lease_duration=SELDOM)


def start_with_a_replica(pool: Pool, primary: RedisServer) -> Sidecar:
    until("an online replica", lambda: "state=online" in primary.cli("info", "replication"))
    return pool.start()


def test_a_deposed_primary_confirms_nothing_until_apply_counts_anew(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(POOL)
    with replica_of(redis_server) as replica:
        sidecar = start_with_a_replica(pool, redis_server)
        issued = {name: take(sidecar, name, 100) for name in ("row", "link")}
        assert replica.cli("hexists", key("link"), issued["link"][-1]) == "1"
        replica.cli("replicaof", "no", "one")
        for name in issued:
            assert sidecar.ask(name, 10_000).code == "store_unavailable"
        assert sidecar.request("/v1/ids/digest", "POST", b"content").code == "store_unavailable"
        newcomer = pool.spawn().wait_serving()
        for name in ("row", "link", "digest"):
            wait_for_state(newcomer, name, "store_unavailable", "only 0 of 1 replicas")
        pool.apply(None, "--dry-run")
        assert redis_server.cli("hget", key("link"), "#replicas") == "1"
        sidecar.stop()
        newcomer.stop()

        # The new primary has all that was issued, so the marks do not freeze it.
        pool.env["SIDEFLAKE_REDIS_URL"] = replica.url
        pool.apply()
        after = pool.start()
        for name, ids in issued.items():
            assert set(take(after, name, 1000)).isdisjoint(ids)


def test_what_a_lagging_replica_lacks_is_not_issued_even_when_found_again(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(POOL)
    with replica_of(redis_server) as replica:
        first, second = start_with_a_replica(pool, redis_server), pool.start()
        replica.process.send_signal(signal.SIGSTOP)
        for sidecar in (first, second):
            assert sidecar.request("/v1/ids/digest", "POST", b"content").code == "store_unavailable"
            # The record, the number of replicas, and the one code.
            until("the claim", lambda: redis_server.cli("hlen", key("digest")) == "3")
        for name in ("link", "row"):
            assert first.ask(name, 1000).code == "store_unavailable"
        replica.process.send_signal(signal.SIGCONT)
        assert hashed(first, "content").text == hashed(second, "content").text
        assert all(take(first, name, 1000) for name in ("link", "row"))


def test_without_replicas_nothing_waits(pool: Pool, redis_server: RedisServer) -> None:
    pool.apply(POOL)
    sidecar = pool.start()
    assert all(take(sidecar, name, 1000) for name in ("link", "row"))
    assert "cmdstat_wait" not in redis_server.cli("info", "commandstats")


def test_a_user_without_info_is_served(pool: Pool, redis_server: RedisServer) -> None:
    pool.apply(POOL)
    redis_server.cli("acl", "setuser", "default", "-info")
    sidecar = pool.start()
    assert all(take(sidecar, name, 1000) for name in ("link", "row"))
