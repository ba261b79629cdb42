"""Measures each client beside its in-process peer, and prints the tables as Markdown.

Each language has a program in pacers/. It answers `CONTENDER BURST GAP MILLIS` with how many IDs it
took and how many nanoseconds that cost. For MILLIS it takes BURST IDs every GAP microseconds,
timing each burst and spinning in between, as a busy app would.

The contenders `mixed` and `mixed-peer` count calls in place of IDs. Call n makes a batch of 1,000
if n % 100 == 0, else of 10 if n % 10 == 0, else one ID.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from clients import packages
from clients.dialogue import Dialogue
from harness import ROOT, Pool, Sidecar

PACERS = Path(__file__).parent / "pacers"
SNOWFLAKED = 'snowflaked = { version = "=1.0.4", features = ["sync"] }'
GENERATORS = {
    "snowflake": {"kind": "snowflake"},
    "js53": {"kind": "snowflake", "layout": "js53"},
    "code": {"kind": "code"},
}
LANGUAGES = ("Python", "Node", "Go", "Java", "Rust")
# A language, the client's call, and the peer's: each as a contender and in words.
SNOWFLAKE_PAIRS = [
    ("Python", "snowflake", "Python", "peer", "`snowflake-id`"),
    ("Node", "snowflake", "Node, `tryNext`", "peer", "`@sapphire/snowflake`"),
    ("Node", "awaited", "Node, awaited", "peer", "`@sapphire/snowflake`"),
    ("Node", "blocking", "Node, `nextSync`", "peer", "`@sapphire/snowflake`"),
    ("Go", "snowflake", "Go", "peer", "a plain locked Snowflake"),
    ("Java", "snowflake", "Java", "peer", "a plain locked Snowflake"),
    ("Rust", "snowflake", "Rust", "peer", "`snowflaked`, its `sync` generator"),
]
CODE_PAIRS = [
    ("Python", "code", "Python, codes", "nanoid", "`fastnanoid`"),
    ("Python", "code", "Python, codes", "sqids", "`sqids`"),
    ("Node", "code", "Node, codes", "nanoid", "`nanoid`"),
    ("Node", "code", "Node, codes", "sqids", "`sqids`"),
]
# IDs a second, or the mixed load, and how many rounds of each contender.
ROUNDS = {"10": 3, "100": 3, "10000": 3, "100000": 9, "1000000": 21, "mixed": 3}
PARTS = (*ROUNDS, "crowd")
MIXED_CALLS_A_SECOND, MIXED_IDS_A_CALL = 1000, 11.8
# On a connection that is twice this old, a strip lasts this long.
STRIP_MILLIS = 5000
# A batch of codes is good for this long.
CODE_MILLIS = 2000
# For each layout: its limit in IDs a second, and a burst that is short beside a run.
LIMITS = {"snowflake": (4_096_000, 1000), "js53": (12_800, 5)}
PROCESSES = 8
# Their just-in-time compilers fill both cores for about this long.
CROWD_WARM_UP_MILLIS = 12_000


class Pacer(Dialogue):
    def start(self, contender: str, burst: int, gap: int, millis: int) -> None:
        self.send(f"{contender} {burst} {gap} {millis}")

    def result(self) -> tuple[int, int]:
        count, nanos = self.receive().split()
        return int(count), int(nanos)

    def pace(self, contender: str, rate: int, millis: int) -> tuple[int, int]:
        burst = max(1, rate // 1000)
        self.start(contender, burst, burst * 1_000_000 // rate, millis)
        return self.result()

    def cost(self, contender: str, load: str) -> float:
        """Nanoseconds an ID in one round, after a run that fits the batches and revives a strip."""
        if load == "mixed":
            rate, ids_a_call = MIXED_CALLS_A_SECOND, MIXED_IDS_A_CALL
        else:
            rate, ids_a_call = int(load), 1
        is_slow_to_fit = contender == "code" and rate <= 10_000
        self.pace(contender, rate, CODE_MILLIS if is_slow_to_fit else max(30, 3000 // rate))
        count, nanos = self.pace(contender, rate, round_millis(contender, load))
        return nanos / count / ids_a_call


def round_millis(contender: str, load: str) -> int:
    if load == "mixed":
        return 1000
    if int(load) > 10_000:
        return 150
    # Each round then has one renewal. The median of shorter ones would leave them all out.
    if any(contender == pair[1] for pair in SNOWFLAKE_PAIRS):
        return STRIP_MILLIS
    return {"peer": 1500, "code": CODE_MILLIS}.get(contender, 300)


def main(words: Sequence[str]) -> None:
    if not set(words) <= {*LANGUAGES, *PARTS}:
        sys.exit(f"usage: benches/run clients [{'|'.join(LANGUAGES)}]... [{'|'.join(PARTS)}]...")
    languages = [each for each in LANGUAGES if each in words] or LANGUAGES
    parts = [each for each in PARTS if each in words] or PARTS
    loads = [part for part in parts if part in ROUNDS]
    with tempfile.TemporaryDirectory() as scratch, Pool.local(Path(scratch)) as pool:
        commands = {language: build(language, pool.folder) for language in languages}
        pool.apply({"machine_ids": "0-7", "generators": GENERATORS})
        sidecar = pool.start()
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
        costs, shares = [], []
        for language, command in commands.items():
            print(f"measuring {language}", file=sys.stderr)
            if loads:
                with Pacer(command, sidecar.env) as pacer:
                    costs += compare(pacer, language, loads)
            if "crowd" in parts:
                shares.append([language, unused_share(command, sidecar), *crowd(command, sidecar)])
        sidecar.stop()
        # The pool would print its sidecars' logs.
        pool.sidecars.clear()

    if costs:
        print("\nThe client's time over the peer's, and the nanoseconds an ID of each.\n")
        heads = [load if load == "mixed" else f"{int(load):,} a second" for load in loads]
        table(["client", "peer", *heads], costs)
    if shares:
        print(f"\nUnused IDs, and the share of a layout's limit that {PROCESSES} processes get.\n")
        table(
            ["client", "unused at 1,000,000 a second", "default layout", "`js53`", "`js53` unused"],
            shares,
        )


def build(language: str, scratch: Path) -> packages.Command:
    folder = scratch / language
    folder.mkdir()
    match language:
        case "Python":
            return packages.python(PACERS / "pacer.py", folder)
        case "Node":
            (scratch / "node_modules").symlink_to(ROOT / "tests/system/clients/node_modules")
            return packages.node(PACERS / "pacer.mjs", folder)
        case "Go":
            return packages.go(PACERS / "pacer.go", folder)
        case "Java":
            return packages.java(PACERS / "Pacer.java", folder)
    return packages.rust(PACERS / "pacer.rs", folder, "release", SNOWFLAKED)


def compare(pacer: Pacer, language: str, loads: Sequence[str]) -> list[list[str]]:
    pairs = [pair[1:] for pair in SNOWFLAKE_PAIRS + CODE_PAIRS if pair[0] == language]
    # For each load, the two contenders of each row that has a figure there.
    duels = {
        load: {
            row: (ours, theirs)
            for row, (ours, _, theirs, _) in enumerate(pairs)
            if (ours, load) != ("code", "10")
        }
        for load in loads
    }
    if "mixed" in duels:
        duels["mixed"] = {0: ("mixed", "mixed-peer")}
    warm_up(pacer, contenders_in(duel for each in duels.values() for duel in each.values()), 500)
    aged_at = time.monotonic() + 2 * STRIP_MILLIS / 1000

    rows = [[call, peer] for _, call, _, peer in pairs]
    cells: dict[tuple[int, str], str] = {}
    # The fast ones first, while the connection is young.
    for load in reversed(loads):
        if round_millis("snowflake", load) == STRIP_MILLIS:
            time.sleep(max(0, aged_at - time.monotonic()))
        costs: dict[str, list[float]] = {}
        for contender in contenders_in(duels[load].values()) * ROUNDS[load]:
            costs.setdefault(contender, []).append(pacer.cost(contender, load))
        for row, duel in duels[load].items():
            own, other = (statistics.median(costs[each]) for each in duel)
            cells[row, load] = f"{own / other:.2f} ({own:,.0f} / {other:,.0f})"
    return [[*row, *(cells.get((at, load), "") for load in loads)] for at, row in enumerate(rows)]


def contenders_in(duels: Iterable[tuple[str, str]]) -> list[str]:
    return list(dict.fromkeys(contender for duel in duels for contender in duel))


def warm_up(pacer: Pacer, contenders: Iterable[str], millis: int) -> None:
    """Every `js53` ID is a refill, so a just-in-time compiler sees that path too."""
    for contender in ("js53", *contenders):
        pacer.start(contender, 100, 0, millis)
        pacer.result()


def unused_share(command: packages.Command, sidecar: Sidecar) -> str:
    """A client reports the IDs of a strip only later, so this can be too low by that many."""
    with Pacer(command, sidecar.env) as pacer:
        warm_up(pacer, ["snowflake"], 500)
        before = issued(sidecar, "snowflake")
        count, _ = pacer.pace("snowflake", 1_000_000, 2000)
        return f"{1 - count / (issued(sidecar, 'snowflake') - before):.1%}"


def crowd(command: packages.Command, sidecar: Sidecar) -> list[str]:
    shares = []
    with ExitStack() as stack:
        pacers = [stack.enter_context(Pacer(command, sidecar.env)) for _ in range(PROCESSES)]
        for pacer in pacers:
            warm_up(pacer, ["snowflake"], 150)

        def together(name: str, burst: int, millis: int) -> int:
            for pacer in pacers:
                pacer.start(name, burst, 0, millis)
            return sum(pacer.result()[0] for pacer in pacers)

        together("snowflake", 1000, CROWD_WARM_UP_MILLIS)
        for name, (limit, burst) in LIMITS.items():
            before, began = issued(sidecar, name), time.monotonic()
            count = together(name, burst, 2500)
            shares.append(f"{count / (time.monotonic() - began) / limit:.1%}")
        return [*shares, f"{issued(sidecar, name) - before - count:.0f}"]


def issued(sidecar: Sidecar, name: str) -> float:
    return sidecar.metrics().total("ids_issued_total", generator=name)


def table(head: list[str], rows: list[list[str]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main(sys.argv[1:])
