"""A Redis that is dead, stopped, read-only or full."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

import pytest

from harness import Pool, RedisServer, Sidecar, UnixConnection, free_port, until
from redis_store.asking import hashed, take, traffic, wait_for_state
from redis_store.losses import replica_of
from redis_store.pool_file import BLOCKS, CLAIMS, SELDOM, key, pool_file

OTHERS = {"snowflake": {"kind": "snowflake"}, "plain": {"kind": "counter", "block": 10}}
POOL = pool_file({**BLOCKS, **CLAIMS, **OTHERS})
Outage = Callable[[RedisServer], AbstractContextManager[None]]


@contextmanager
def killed(redis: RedisServer) -> Iterator[None]:
    redis.kill()
    yield
    redis.start()


@contextmanager
def stopped(redis: RedisServer) -> Iterator[None]:
    redis.process.send_signal(signal.SIGSTOP)
    yield
    redis.process.send_signal(signal.SIGCONT)


@contextmanager
def demoted(redis: RedisServer) -> Iterator[None]:
    """The old primary after a failover: it answers reads and refuses writes."""
    with RedisServer(redis.folder / "primary") as silent, stopped(silent):
        redis.cli("replicaof", "127.0.0.1", str(silent.port))
        yield
        redis.cli("replicaof", "no", "one")


@contextmanager
def full(redis: RedisServer) -> Iterator[None]:
    redis.cli("config", "set", "maxmemory", "1")
    yield
    redis.cli("config", "set", "maxmemory", "0")


def redis_calls(sidecar: Sidecar) -> float:
    return sidecar.metrics().total("store_request_duration_seconds_count", store="redis")


@pytest.mark.parametrize("outage", [killed, stopped, demoted, full])
def test_an_outage_harms_only_its_generators_and_costs_nothing_per_request(
    pool: Pool, redis_server: RedisServer, outage: Outage
) -> None:
    pool.apply(POOL)
    sidecar = pool.start()
    issued = {name: take(sidecar, name, 3) for name in ("row", "link")}
    code = hashed(sidecar, "content").text
    with outage(redis_server):
        # What is in memory is still served.
        issued["row"] += sidecar.ids("row")
        for name in issued:
            assert sidecar.ask(name, 10_000).code == "store_unavailable"
        wait_for_state(sidecar, "link", "store_unavailable", "Redis")
        until("a failed reservation", lambda: "has not" not in sidecar.ask("row", 10_000).text)

        started, calls = time.monotonic(), redis_calls(sidecar)
        with closing(UnixConnection(sidecar.socket)) as connection:
            for _ in range(5000):
                for name in issued:
                    reply = connection.ask(f"/v1/ids/{name}?count=10000")
                    assert (reply.code, reply.headers["Retry-After"]) == ("store_unavailable", "1")
        # Each of the five generators retries at most ten times a second, with two calls.
        assert redis_calls(sidecar) - calls <= 100 * (time.monotonic() - started + 1)
        warnings = [event["generator"] for event in sidecar.events("Redis") if "generator" in event]
        assert len(warnings) == len(set(warnings))

        for name in OTHERS:
            assert len({id_ for _ in range(5) for id_ in take(sidecar, name, 1000)}) == 5000
        assert sidecar.metrics().value("lease_held") == 1
        assert [sidecar.probe(path).status for path in ("/livez", "/readyz")] == [200, 503]

    for name, ids in issued.items():
        assert set(take(sidecar, name, 1000)).isdisjoint(ids)
    assert hashed(sidecar, "content").text == code
    sidecar.wait_ready()


@pytest.mark.parametrize("outage", [killed, stopped])
def test_a_pod_starts_during_an_outage(
    pool: Pool, redis_server: RedisServer, outage: Outage
) -> None:
    # With many generators waiting for one connection, each must still come to a verdict.
    links = {f"link-{number}": CLAIMS["link"] for number in range(12)}
    pool.apply(pool_file({**BLOCKS, **links, **OTHERS}))
    with outage(redis_server):
        sidecar = pool.spawn().wait_serving()
        until("the startup probe", lambda: sidecar.probe("/readyz?startup").status == 200)
        assert all(take(sidecar, name) for name in OTHERS)
        assert sidecar.ask("link-0").code == "store_unavailable"
    assert take(sidecar.wait_ready(), "row") == ["1"]


def test_a_sidecar_without_the_url_serves_the_other_generators(pool: Pool) -> None:
    pool.apply(POOL)
    sidecar = pool.spawn(env={"SIDEFLAKE_REDIS_URL": ""}).wait_serving()
    for name in ("row", "link"):
        wait_for_state(sidecar, name, "store_unavailable", "SIDEFLAKE_REDIS_URL")
    assert all(take(sidecar, name) for name in OTHERS)


@pytest.mark.parametrize("name", ["row", "link"])
@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("set KEY text", "another program"),
        ("hset KEY #record nonsense", "damaged"),
        ('hset KEY #record {"format":"2","shard":"0/1"}', "upgrade"),
    ],
)
def test_an_unusable_key_harms_only_its_generator(
    pool: Pool, redis_server: RedisServer, name: str, command: str, advice: str
) -> None:
    pool.apply(POOL)
    redis_server.cli(*command.replace("KEY", key(name)).split())
    sidecar = pool.spawn().wait_serving()
    wait_for_state(sidecar, name, "store_unavailable", advice)
    assert take(sidecar, "voucher", 1000)
    assert hashed(sidecar, "content").status == 200


def test_a_restart_between_two_requests_goes_unnoticed(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(pool_file(CLAIMS, lease_duration=SELDOM))
    sidecar = pool.start()
    with killed(redis_server):
        pass
    assert sidecar.ids("link")


def test_a_failover_is_followed_while_the_old_primary_stays_connected(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(pool_file(CLAIMS, lease_duration=SELDOM))
    sidecar = pool.start()
    with replica_of(redis_server) as replica:
        address, elsewhere = redis_server.port, free_port()
        replica.cli("replicaof", "no", "one")
        assert redis_server.cli("config", "set", "port", str(elsewhere)) == "OK"
        assert replica.cli("config", "set", "port", str(address)) == "OK"
        redis_server.port, replica.port = elsewhere, address
        assert redis_server.cli("replicaof", "127.0.0.1", str(address)) == "OK"
        assert replica.cli("hexists", key("link"), take(sidecar, "link")[0]) == "1"


def test_kills_in_the_middle_of_traffic_repeat_nothing(
    pool: Pool, redis_server: RedisServer
) -> None:
    # The space is small enough that one forgotten claim would be likely to come up again.
    generators = {**BLOCKS, "link": {"kind": "random", "alphabet": "digits", "length": 5}}
    pool.apply(pool_file(generators, lease_duration="2s"))
    sidecars = [pool.start(), pool.start()]
    with traffic(sidecars, list(generators)) as issued:

        def wait_for_progress() -> None:
            goals = {pair: len(ids) + 200 for pair, ids in issued.items()}
            until("more IDs", lambda: all(len(issued[pair]) > goals[pair] for pair in goals))

        for _ in range(6):
            wait_for_progress()
            with killed(redis_server):
                pass
        wait_for_progress()
    for name in generators:
        ids = [id_ for sidecar in sidecars for id_ in issued[sidecar, name]]
        assert len(set(ids)) == len(ids)
