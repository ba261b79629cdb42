"""Measures each client beside its in-process peer, and prints the tables as Markdown.

Each language has a program in pacers/. It answers `CONTENDER BURST GAP MILLIS` with how many IDs it
took and how many nanoseconds that cost. For MILLIS it takes BURST IDs every GAP microseconds,
timing each burst and spinning in between, as a busy app would.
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
# IDs a second, and how many rounds of each contender.
ROUNDS = {1_000_000: 25, 10_000: 7, 100: 3}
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

    def cost(self, contender: str, rate: int) -> float:
        """The first run lets the batches grow to fit the rate."""
        self.pace(contender, rate, 30)
        count, nanos = self.pace(contender, rate, 150 if rate > 100 else 300)
        return nanos / count


def main(languages: Sequence[str]) -> None:
    if not set(languages) <= set(LANGUAGES):
        sys.exit(f"usage: benches/run clients [{'|'.join(LANGUAGES)}]...")
    with tempfile.TemporaryDirectory() as scratch, Pool.local(Path(scratch)) as pool:
        commands = {language: build(language, pool.folder) for language in languages}
        pool.apply({"machine_ids": "0-7", "generators": GENERATORS})
        sidecar = pool.start()
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
        costs, shares = [], []
        for language, command in commands.items():
            print(f"measuring {language}", file=sys.stderr)
            with Pacer(command, sidecar.env) as pacer:
                costs += compare(pacer, language)
                unused = unused_share(pacer, sidecar)
            shares.append([language, unused, *crowd(command, sidecar)])
        sidecar.stop()
        # The pool would print its sidecars' logs.
        pool.sidecars.clear()

    print("\nNanoseconds an ID, refills included: the client's, then the peer's.\n")
    table(
        ["client", "peer", "at 1,000,000 a second", "times as fast", "at 10,000", "at 100"], costs
    )
    print(
        f"\nIDs that go unused, and the share of a layout's limit that {PROCESSES} processes get.\n"
    )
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


def compare(pacer: Pacer, language: str) -> list[list[str]]:
    pairs = [pair[1:] for pair in SNOWFLAKE_PAIRS + CODE_PAIRS if pair[0] == language]
    contenders = list(dict.fromkeys(each for pair in pairs for each in pair[::2]))
    warm_up(pacer, contenders, 500)
    costs: dict[tuple[str, int], list[float]] = {}
    for rate, rounds in ROUNDS.items():
        for contender in contenders * rounds:
            costs.setdefault((contender, rate), []).append(pacer.cost(contender, rate))
    rows = []
    for ours, call, theirs, peer in pairs:
        typical = [
            [statistics.median(costs[each, rate]) for each in (ours, theirs)] for rate in ROUNDS
        ]
        fast, *slower = (f"{own:,.0f} / {other:,.0f}" for own, other in typical)
        rows.append([call, peer, fast, f"{typical[0][1] / typical[0][0]:.2f}", *slower])
    return rows


def warm_up(pacer: Pacer, contenders: Iterable[str], millis: int) -> None:
    """Every `js53` ID is a refill, so a just-in-time compiler sees that path too."""
    for contender in ("js53", *contenders):
        pacer.start(contender, 100, 0, millis)
        pacer.result()


def unused_share(pacer: Pacer, sidecar: Sidecar) -> str:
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
    main(sys.argv[1:] or LANGUAGES)
