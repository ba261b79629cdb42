"""What the measurements share: pools, the load generator, and a core each for server and load."""

import os
import re
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from harness import ApiServer, Pool, Sidecar

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[0], max(os.sched_getaffinity(0))
ON_SERVER_CORE = ("taskset", "-c", str(SERVER_CORE))
ON_LOAD_CORE = ("taskset", "-c", str(LOAD_CORE))


@dataclass(frozen=True)
class Load:
    socket: Path
    request: bytes
    connections: int = 1
    depth: int = 1


@dataclass(frozen=True)
class Result:
    """The latencies are of one round trip, which is `depth` requests."""

    requests_per_s: float
    p50_us: float
    p99_us: float
    max_us: float

    @staticmethod
    def median(results: Sequence["Result"]) -> "Result":
        columns = zip(*(vars(result).values() for result in results), strict=True)
        return Result(*map(statistics.median, columns))


class Rig:
    def __init__(self, folder: Path, server: ApiServer) -> None:
        self.folder = folder
        self.server = server
        self.sockload = folder / "sockload"
        source = Path(__file__).with_name("sockload.c")
        subprocess.run(["cc", "-O3", "-o", self.sockload, source], check=True)

    def pool(self) -> Pool:
        return QuietPool.kubernetes(self.folder, self.server.new_namespace())

    def begin(self, load: Load, seconds: float) -> subprocess.Popen[str]:
        shape = map(str, (load.connections, load.depth, seconds))
        return subprocess.Popen(
            [*ON_LOAD_CORE, self.sockload, "run", load.socket, load.request, *shape],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, load: Load, seconds: float) -> Result:
        return finish(self.begin(load, seconds))


class QuietPool(Pool):
    def __exit__(self, *_: object) -> None:
        for sidecar in self.sidecars + self.pulse_pods:
            sidecar.kill()


def finish(process: subprocess.Popen[str]) -> Result:
    figures, errors = process.communicate()
    assert process.returncode == 0, errors
    return Result(**{name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", figures)})


def require_no_refusal(sidecar: Sidecar) -> None:
    """A refusal is cheaper than an ID, so it would flatter the figures."""
    assert sidecar.metrics().total("requests_refused_total") == 0, sidecar.log()


def kernel_figure(status: Path, field: str) -> int:
    found = re.search(rf"^{field}:\s+(\d+)", status.read_text(), re.MULTILINE)
    assert found, f"{status} has no {field}"
    return int(found[1])


def mebibytes(sidecar: Sidecar, field: str) -> float:
    return kernel_figure(Path(f"/proc/{sidecar.process.pid}/status"), field) / 1024


def print_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in chain([head, ["---"] * len(head)], rows):
        print("|", " | ".join(row), "|", flush=True)
