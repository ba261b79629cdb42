"""Requests for `random` and `hash` that wait together share a call to Redis."""

import re
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Pool, RedisServer, Sidecar
from limits.clients import Clients, command
from redis_store.asking import hashed
from redis_store.pool_file import CLAIMS, SELDOM, key, pool_file

TINY = {"kind": "random", "alphabet": "QVWZ", "length": 4}


@pytest.fixture
def sidecar(pool: Pool) -> Sidecar:
    pool.apply(pool_file({**CLAIMS, "tiny": TINY}, lease_duration=SELDOM))
    return pool.start()


def scripts_run(redis: RedisServer) -> int:
    (calls,) = re.findall(r"cmdstat_evalsha:calls=(\d+)", redis.cli("info", "commandstats"))
    return int(calls)


def read_replies(client: socket.socket, count: int) -> list[str]:
    """Each is a code, or a line such as `+PONG` or `-EXHAUSTED ...`."""
    with client.makefile("r") as stream:
        lines = (stream.readline() for _ in range(count))
        return [(stream.readline() if line[0] == "$" else line).strip() for line in lines]


def pipeline(sidecar: Sidecar, commands: list[bytes]) -> list[str]:
    with Clients() as clients:
        client = clients.connect(sidecar)
        client.sendall(b"".join(commands))
        return read_replies(client, len(commands))


def test_pipelined_random_codes_share_calls(sidecar: Sidecar, redis_server: RedisServer) -> None:
    before = scripts_run(redis_server)
    codes = pipeline(sidecar, [command("NEXT", "link")] * 1000)
    assert scripts_run(redis_server) - before <= 20
    assert {*codes, "#record"} == set(redis_server.cli("hkeys", key("link")).split())
    assert len(set(codes)) == sidecar.metrics().value("ids_issued_total", generator="link") == 1000


def test_pipelined_contents_share_calls_and_keep_their_order(
    sidecar: Sidecar, redis_server: RedisServer
) -> None:
    contents = [f"content {number % 150}" for number in range(400)]
    commands = [command("HASH", "digest", content) for content in contents]
    others = {50: command("PING"), 51: command("NEXT", "digest"), 90: command("HASH", "digest", "")}
    before = scripts_run(redis_server)
    replies = pipeline(sidecar, [others.get(place, each) for place, each in enumerate(commands)])
    assert scripts_run(redis_server) - before <= 20
    expected = {content: hashed(sidecar, content).text.strip() for content in set(contents)}
    wanted = [expected[content] for content in contents]
    wanted[50], wanted[51], wanted[90] = "+PONG", "-BAD_REQUEST", "-BAD_REQUEST"
    assert [reply.split()[0] for reply in replies] == wanted


def test_a_pipeline_gets_the_last_codes_and_then_refusals(sidecar: Sidecar) -> None:
    replies = Counter(
        each.split()[0] for each in pipeline(sidecar, [command("NEXT", "tiny")] * 300)
    )
    assert replies.pop("-EXHAUSTED") == 300 - len(replies)
    assert set(replies.values()) == {1}
    assert len(replies) > 240


def test_waiting_connections_share_a_call(sidecar: Sidecar, redis_server: RedisServer) -> None:
    with Clients() as clients:
        crowd = clients.crowd(sidecar, 100)
        for client in crowd:
            client.sendall(command("PING"))
            read_replies(client, 1)
        before = scripts_run(redis_server)
        sidecar.pause()
        for client in crowd:
            client.sendall(command("NEXT", "link"))
        sidecar.resume()
        codes = {read_replies(client, 1)[0] for client in crowd}
    assert len(codes) == 100
    assert scripts_run(redis_server) - before <= 10


def test_under_overload_the_claimed_codes_reach_their_callers(
    sidecar: Sidecar, redis_server: RedisServer
) -> None:
    def loop(client: socket.socket) -> list[str]:
        outcomes = []
        with client.makefile("rb") as stream:
            for _ in range(4):
                client.sendall(command("NEXT", "link", "10000"))
                outcomes.append(stream.readline().split()[0].decode())
                if outcomes[-1] == "*10000":
                    stream.read(10_000 * len("$6\r\nabcdef\r\n"))
        return outcomes

    with Clients() as clients, ThreadPoolExecutor(40) as threads:
        loops = threads.map(loop, clients.crowd(sidecar, 40))
        outcomes = Counter(outcome for each in loops for outcome in each)
    assert outcomes.keys() <= {"*10000", "-OVERLOADED", "-STORE_UNAVAILABLE"}
    claimed = (int(redis_server.cli("hlen", key("link"))) - 1) / 10_000
    # A call that the machine holds up for most of a second still loses its batch.
    assert 0 < outcomes["*10000"] >= claimed - 1, outcomes
