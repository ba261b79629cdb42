"""Pipelined single requests for `random` and `hash`, with a Redis that syncs every write."""

import os
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from rig import ON_SERVER_CORE, Rig, print_table, require_no_refusal

from harness import RedisServer, Sidecar
from limits.clients import Clients, command

ROUNDS = 3
SECONDS = 0.5
DEPTHS = (64, 1000)
GENERATORS = {"link": {"kind": "random", "length": 8}, "page": {"kind": "hash", "length": 8}}
PAGES = count()
# Every content is new, which is the costlier case.
REQUESTS: dict[str, Callable[[], bytes]] = {
    "`NEXT` of `random`": lambda: command("NEXT", "link"),
    "`HASH`": lambda: command("HASH", "page", f"/{next(PAGES)}"),
}


def checked(rig: Rig) -> None:
    baseline = os.environ.get("SIDEFLAKE_BASELINE_BIN")
    programs = [None, Path(baseline)] if baseline else [None]
    with ExitStack() as running:
        redis = running.enter_context(RedisServer(rig.folder / "checked"))
        sidecars = []
        for program in programs:
            pool = running.enter_context(rig.pool())
            pool.program, pool.env["SIDEFLAKE_REDIS_URL"] = program, redis.url
            pool.apply({"machine_ids": "0-1", "generators": GENERATORS})
            sidecars.append(pool.start(wrapper=ON_SERVER_CORE))
        rows = [row(sidecars, name, depth) for name in REQUESTS for depth in DEPTHS]
        for sidecar in sidecars:
            require_no_refusal(sidecar)
    compared = ["baseline", "÷ baseline"] if baseline else []
    print_table(["request", "pipelined", "codes/s", *compared], rows)


def row(sidecars: list[Sidecar], name: str, depth: int) -> list[str]:
    rounds = [[rate(each, REQUESTS[name], depth) for each in sidecars] for _ in range(ROUNDS)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    ratios = [f"{rates[0] / baseline:.1f}" for baseline in rates[1:]]
    return [name, f"{depth:,}", *(f"{each:,.0f}" for each in rates), *ratios]


def rate(sidecar: Sidecar, request: Callable[[], bytes], depth: int) -> float:
    """Leaves out the time that it takes to make the requests."""
    spent, answered = 0.0, 0
    with Clients() as clients:
        client = clients.connect(sidecar)
        while spent < SECONDS:
            pipeline, lines = b"".join(request() for _ in range(depth)), 0
            began = time.perf_counter()
            client.sendall(pipeline)
            while lines < 2 * depth:
                chunk = client.recv(1 << 16)
                assert chunk, "the sidecar closed the connection"
                assert b"-" not in chunk, chunk
                lines += chunk.count(b"\n")
            spent, answered = spent + time.perf_counter() - began, answered + depth
    return answered / spent
