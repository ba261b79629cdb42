"""How many connections the socket takes, and which ones it ends."""

import socket
import threading
from contextlib import suppress

import pytest

from harness import Clock, Pool, Sidecar, until
from limits import stated, usage
from limits.clients import (
    Clients,
    command,
    get,
    is_dropped,
    offer,
    read_line,
    read_reply,
    read_to_end,
)

LARGE_BATCHES = [get("/v1/ids/uuid?count=10000") * 2, command("NEXT", "uuid", "10000") * 2]


def fill(sidecar: Sidecar, clients: Clients) -> list[socket.socket]:
    crowd = clients.crowd(sidecar, stated.CONNECTIONS)
    until("a full socket", lambda: usage.connections(sidecar) == stated.CONNECTIONS)
    return crowd


def pass_time(sidecar: Sidecar, clock: Clock, seconds: float) -> None:
    clock.step(seconds)
    # This wakes the sidecar, so that its timers fire.
    assert sidecar.probe("/livez").status == 200


def test_one_connection_too_many_is_told_why(sidecar: Sidecar, clients: Clients) -> None:
    crowd = fill(sidecar, clients)

    reply = sidecar.ask("snowflake")
    assert (reply.status, reply.code, reply.headers["Retry-After"]) == (503, "overloaded", "1")
    assert f"{stated.CONNECTIONS} connections" in reply.json()["detail"]
    late = clients.connect(sidecar)
    late.sendall(command("PING"))
    assert read_to_end(late).startswith(b"-OVERLOADED the socket takes 1024 connections")
    refused = sidecar.metrics().value("requests_refused_total", generator="", reason="overloaded")
    assert refused == 2

    crowd[-1].sendall(get("/v1/ids/snowflake"))
    assert read_reply(crowd[-1]).status == 200
    crowd[0].close()
    until("the free place to be used", lambda: sidecar.ask("snowflake").status == 200)


def test_silent_connections_past_the_limit_are_closed(sidecar: Sidecar, clients: Clients) -> None:
    crowd = fill(sidecar, clients)
    extra = clients.crowd(sidecar, 500)
    until("the extra ones to be closed", lambda: all(map(is_dropped, extra)))
    assert not any(map(is_dropped, crowd))
    assert sidecar.probe("/readyz").status == 200


def test_stalled_readers_go_and_idle_or_slow_ones_stay(
    pool: Pool, clients: Clients, passing_time: Clock
) -> None:
    sidecar = pool.start(clock=passing_time)
    silent, idle_http, idle_redis = clients.crowd(sidecar, 3)
    idle_http.sendall(get("/v1/ids/uuid"))
    assert read_reply(idle_http).status == 200
    idle_redis.sendall(command("PING"))
    assert read_line(idle_redis) == b"+PONG\r\n"
    stalled, slow = clients.crowd(sidecar, 2), clients.crowd(sidecar, 2)
    started = passing_time.time()
    for stalled_one, slow_one, request in zip(stalled, slow, LARGE_BATCHES, strict=True):
        stalled_one.sendall(request)
        slow_one.sendall(request * 20)

    def read_slowly() -> float:
        pass_time(sidecar, passing_time, 0.25)
        assert all(client.recv(1 << 16) for client in slow)
        return passing_time.time() - started

    until("a stalled one to go", lambda: read_slowly() and any(map(is_dropped, stalled)))
    assert stated.STALL_SECONDS <= read_slowly() < 6 * stated.STALL_SECONDS
    until("both to go", lambda: read_slowly() and all(map(is_dropped, stalled)))
    assert not any(map(is_dropped, slow))
    for client in slow:
        client.close()
    until("their memory to be freed", lambda: usage.unsent_bytes(sidecar) == 0)

    # Far past hyper's default time-out for a request head, which would end idle connections.
    pass_time(sidecar, passing_time, 3600)
    for client in (silent, idle_http):
        client.sendall(get("/v1/ids/uuid"))
        assert read_reply(client).status == 200
    idle_redis.sendall(command("PING"))
    assert read_line(idle_redis) == b"+PONG\r\n"


def test_sending_does_not_keep_a_stalled_reader_alive(
    pool: Pool, clients: Clients, passing_time: Clock
) -> None:
    sidecar = pool.start(clock=passing_time)
    client = clients.connect(sidecar)
    client.sendall(command("NEXT", "uuid", "10000") * 2)
    for _ in range(3 * stated.STALL_SECONDS):
        offer(client, command("PING"))
        pass_time(sidecar, passing_time, 1)
    assert is_dropped(client)


def test_an_abandoned_transaction_gives_its_memory_back(
    pool: Pool, clients: Clients, passing_time: Clock
) -> None:
    sidecar = pool.start(clock=passing_time)
    client = clients.connect(sidecar)
    client.sendall(command("MULTI") + command("ECHO", "x" * 1000) * 100)
    until("the transaction to be held", lambda: sidecar.metrics().value("unsent_bytes") > 0)
    for _ in range(3 * stated.STALL_SECONDS):
        pass_time(sidecar, passing_time, 1)
    assert is_dropped(client)
    assert sidecar.metrics().value("unsent_bytes") == 0


@pytest.mark.parametrize("opening", [command("PING"), LARGE_BATCHES[1]], ids=["idle", "unread"])
def test_an_endless_sender_starves_nobody(
    opening: bytes, sidecar: Sidecar, clients: Clients
) -> None:
    """Blank lines have no replies, so nothing ever pushes back on their sender."""
    client = clients.connect(sidecar)
    client.sendall(opening)
    client.settimeout(None)
    done = threading.Event()

    def flood() -> None:
        with suppress(ConnectionError):
            while not done.is_set():
                client.sendall(b"\n" * (16 * stated.MIB))

    sender = threading.Thread(target=flood)
    sender.start()
    try:
        renewed = usage.renewals(sidecar)
        until("two more renewals", lambda: usage.renewals(sidecar) >= renewed + 2)
        assert len(sidecar.ids("snowflake")) == 1
        assert sender.is_alive()
    finally:
        done.set()
        client.shutdown(socket.SHUT_RDWR)
        sender.join()
