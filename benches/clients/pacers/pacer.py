"""The pacer for Python; see ../main.py."""

import sys
from collections.abc import Callable
from itertools import cycle, islice, repeat
from time import perf_counter_ns

import fastnanoid
import sideflake
import snowflake
import sqids

PEER = snowflake.SnowflakeGenerator(1)
SQIDS = sqids.Sqids(min_length=7)
# How many IDs each call of a mixed load takes.
MIXED_SIZES = [1000 if call % 100 == 0 else 10 if call % 10 == 0 else 1 for call in range(100)]


def ours(name: str) -> Callable[[int], None]:
    generator = sideflake.Generator(name)

    def burst(count: int) -> None:
        for _ in repeat(None, count):
            generator.next()

    return burst


def peer(count: int) -> None:
    for _ in repeat(None, count):
        next(PEER)


def mixed() -> Callable[[int], None]:
    generator, sizes = sideflake.Generator("snowflake"), cycle(MIXED_SIZES)

    def burst(count: int) -> None:
        for size in islice(sizes, count):
            if size == 1:
                generator.next()
            else:
                generator.batch(size)

    return burst


def mixed_peer() -> Callable[[int], None]:
    sizes = cycle(MIXED_SIZES)

    def burst(count: int) -> None:
        for size in islice(sizes, count):
            if size == 1:
                next(PEER)
            else:
                _ = [next(PEER) for _ in repeat(None, size)]

    return burst


def nanoids(count: int) -> None:
    for _ in repeat(None, count):
        fastnanoid.generate(size=7)


def sqids_of_rows(count: int) -> None:
    for row in range(1_000_000, 1_000_000 + count):
        SQIDS.encode([row])


CONTENDERS = {name: ours(name) for name in ("snowflake", "js53", "code")}
CONTENDERS |= {"peer": peer, "nanoid": nanoids, "sqids": sqids_of_rows}
CONTENDERS |= {"mixed": mixed(), "mixed-peer": mixed_peer()}

for line in sys.stdin:
    name, *numbers = line.split()
    burst, gap, millis = map(int, numbers)
    contender, count, spent, due = CONTENDERS[name], 0, 0, perf_counter_ns()
    end = due + millis * 1_000_000
    while (start := perf_counter_ns()) < end:
        if start >= due:
            contender(burst)
            spent += perf_counter_ns() - start
            count, due = count + burst, start + gap * 1000
    print(count, spent, flush=True)
