"""A write counts only once the replicas that are online have it, and as many as `apply` saw."""

import signal

import pytest

from harness import Pool, RedisServer, until
from redis_store.asking import hashed, take, wait_for_state
from redis_store.losses import online_replicas, replica_of
from redis_store.pool_file import BLOCKS, CLAIMS, SELDOM, key, pool_file

POOL = pool_file({"row": BLOCKS["row"], **CLAIMS}, lease_duration=SELDOM)


def test_a_deposed_primary_confirms_nothing_until_apply_counts_anew(
    pool: Pool, redis_server: RedisServer
) -> None:
    with replica_of(redis_server) as replica:
        pool.apply(POOL)
        sidecar = pool.start()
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
        first, second = pool.start(), pool.start()
        assert hashed(first, "earlier").status == 200
        replica.process.send_signal(signal.SIGSTOP)
        for sidecar in (first, second):
            assert sidecar.request("/v1/ids/digest", "POST", b"content").code == "store_unavailable"
            # The record, the earlier code and this one.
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


def test_a_replica_that_attaches_for_a_moment_stops_nothing(
    pool: Pool, redis_server: RedisServer
) -> None:
    with replica_of(redis_server):
        pool.apply(POOL)
        sidecar = pool.start()
        with replica_of(redis_server) as visitor:
            (code,) = take(sidecar, "link")
            assert visitor.cli("hexists", key("link"), code) == "1"
            take(sidecar, "row", 1000)
        until("its leaving", lambda: online_replicas(redis_server) == 1)
        # A block that was fetched just as it left has failed, and is tried again within a second.
        until("the next block", lambda: sidecar.ask("row", 10_000).status == 200, timeout=5)
        assert sidecar.ids("link", 10_000)


@pytest.mark.parametrize("hidden_from", ["apply", "the sidecar"])
def test_scripts_that_cannot_see_replicas_need_the_operators_word(
    pool: Pool, redis_server: RedisServer, hidden_from: str
) -> None:
    with replica_of(redis_server):
        if hidden_from == "the sidecar":
            pool.apply(POOL)
        redis_server.cli("acl", "setuser", "default", "-info")
        sidecar = pool.spawn().wait_serving()
        if hidden_from == "the sidecar":
            for name in ("link", "row"):
                wait_for_state(sidecar, name, "store_unavailable", "--redis-durable")
        # CONFIG still shows settings that are right.
        refusal = pool.apply(POOL, expect=4).stderr
        assert "INFO" in refusal
        assert "--redis-durable" in refusal
        assert "each write waits" not in pool.apply(POOL, "--redis-durable").stderr
        sidecar.wait_ready()
        assert all(take(sidecar, name, 1000) for name in ("link", "row"))
