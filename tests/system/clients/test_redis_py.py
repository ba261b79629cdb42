"""redis-py, with nothing set but the socket's path and, where named, the protocol."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
import redis
import redis.asyncio

from clients.kinds import SMALL_POOL
from clients.manual import python_under
from harness import Pool, Sidecar, until


@pytest.fixture(params=[{}, {"protocol": 2}, {"protocol": 3}], ids=["default", "resp2", "resp3"])
def client(request: pytest.FixtureRequest, sidecar: Sidecar) -> Iterator[Any]:
    with redis.Redis(unix_socket_path=str(sidecar.socket), **request.param) as client:
        yield client


def test_commands_give_ids(client: Any, sidecar: Sidecar) -> None:
    assert client.ping()
    first = client.execute_command("NEXT", "snowflake").decode()
    assert sidecar.decode("snowflake", first)["machine_id"] == sidecar.status()["machine_id"]
    assert len(set(client.execute_command("NEXT", "code", 10_000))) == 10_000
    assert [client.incr("row"), client.incr("row")] == [1, 2]
    content = b"binary \x00\xff\r\n content"
    over_http = sidecar.request("/v1/ids/hash", "POST", content).body.strip()
    assert client.execute_command("HASH", "hash", content) == over_http


@pytest.mark.parametrize("transaction", [True, False])
def test_a_pipeline_answers_in_order_around_a_refusal(client: Any, transaction: bool) -> None:
    pipeline = client.pipeline(transaction=transaction)
    for _ in range(5000):
        pipeline.incr("row")
    pipeline.execute_command("NEXT", "absent").execute_command("NEXT", "row", 2)
    *numbers, refusal, last = pipeline.execute(raise_on_error=False)
    assert numbers == list(range(1, 5001))
    assert "UNKNOWN_GENERATOR" in str(refusal)
    assert last == [b"5001", b"5002"]


def test_errors_leave_the_connection_usable(client: Any) -> None:
    for command, message in [
        ("NEXT absent", "^UNKNOWN_GENERATOR "),
        ("NEXT row 0", "^BAD_REQUEST "),
        ("INCR snowflake", "use NEXT snowflake"),
        ("GET row", "unknown command"),
    ]:
        with pytest.raises(redis.ResponseError, match=message):
            client.execute_command(*command.split())
    assert client.incr("row") == 1


def test_threads_share_its_pool(client: Any) -> None:
    with ThreadPoolExecutor(8) as threads:
        ids = set(threads.map(lambda _: client.execute_command("NEXT", "snowflake"), range(2000)))
    assert len(ids) == 2000


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_reconnects_after_a_restart(
    client: Any, local_pool: Pool, sidecar: Sidecar, end: str
) -> None:
    before = client.incr("row")
    getattr(sidecar, end)()
    local_pool.start(socket=sidecar.socket)
    assert client.incr("row") > before


def test_a_url_and_the_asyncio_client_work(sidecar: Sidecar) -> None:
    async def ask() -> list[int]:
        client: Any = redis.asyncio.Redis.from_url(f"unix://{sidecar.socket}")
        async with client:
            return list(await asyncio.gather(*(client.incr("row") for _ in range(20))))

    assert sorted(asyncio.run(ask())) == list(range(1, 21))


def test_the_manuals_lines_ride_out_a_graceful_restart(local_pool: Pool, socket: Path) -> None:
    [lines] = python_under("clients.md", "Redis clients")
    manual: dict[str, Any] = {"redis": redis, "time": time}
    exec(lines.replace("/run/sideflake/sideflake.sock", str(socket)), manual)
    local_pool.apply(SMALL_POOL)
    sidecar = local_pool.start(socket=socket)
    with pytest.raises(redis.ResponseError, match="UNKNOWN_GENERATOR"):
        manual["next_id"]("absent")
    before = int(manual["next_id"]("snowflake"))

    # The call meets a missing socket, and then a sidecar that has no machine ID yet.
    sidecar.stop()
    rival = local_pool.spawn().wait_serving()
    until("the rival to take the one machine ID", lambda: rival.status()["machine_id"] == 0)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(manual["next_id"], "snowflake")
        sidecar = local_pool.spawn(socket=socket).wait_serving()
        until("a refusal", lambda: sidecar.metrics().total("requests_refused_total") or call.done())
        rival.stop()
        assert int(call.result()) > before
