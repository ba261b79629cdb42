"""`sideflake inject` needs time and memory in proportion to its input, or refuses it."""

import json
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import yaml

from chart.injector import Injector, pod
from harness import binary, environment

MIB = 1 << 20
POD = yaml.safe_dump(pod())


def mapping(size: int) -> str:
    return POD + "data:\n" + "".join(f"  k{n}: v\n" for n in range(size // 12))


def anchors(size: int) -> str:
    return POD + "data:\n" + "".join(f"  - &a{n} v\n  - *a{n}\n" for n in range(size // 24))


def nested_anchors(size: int) -> str:
    opening = "".join(f"&a{n} [" for n in range(200))
    return f"{POD}data: {opening}{'v, ' * (size // 3)}{']' * 200}\n"


def json_list(size: int) -> str:
    env = [{"name": f"VARIABLE_{n}", "value": "text"} for n in range(40)]
    item = pod(containers=[{"name": "app", "env": env}])
    return json.dumps({"kind": "List", "items": [item] * (size // len(json.dumps(item)))})


def yaml_list(size: int) -> str:
    item = yaml.safe_dump(json.loads(json_list(2000))["items"])
    return "kind: List\nitems:\n" + item * (size // len(item))


def run(folder: Path, injector: Injector, given: str, memory: int) -> tuple[int, str, float]:
    """Its exit code, its last words and its seconds of CPU, within `memory` for data."""
    (folder / "given").write_text(given)
    limits = ["prlimit", f"--data={memory}", "--cpu=60", "--core=0"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    done = subprocess.run(
        [*limits, binary(), "inject", "--from", injector.release, folder / "given"],
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    return done.returncode, done.stderr[-300:], seconds


@pytest.fixture(scope="module")
def injector(tmp_path_factory: pytest.TempPathFactory) -> Injector:
    return Injector(tmp_path_factory.mktemp("release"))


# The nested values are written with 400 bytes of indentation each.
@pytest.mark.parametrize(
    ("make", "factor"),
    [(mapping, 40), (anchors, 40), (nested_anchors, 500), (json_list, 40), (yaml_list, 40)],
)
def test_time_and_memory_grow_with_the_input_and_no_faster(
    injector: Injector, tmp_path: Path, make: Callable[[int], str], factor: int
) -> None:
    seconds = []
    for size in (MIB // 16, MIB // 2):
        code, words, spent = run(tmp_path, injector, make(size), 8 * MIB + factor * size)
        assert (code, "now has the sidecar" in words) == (0, True), words
        seconds.append(spent)
    assert seconds[1] < 20 * seconds[0] + 0.2


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(16))
TOWER = "a0: &a0 x\n" + "".join(
    f"a{n + 1}: &a{n + 1} {'[' * 200}*a{n}{']' * 200}\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda: f"{POD}---\n" + mapping(9 * MIB),
            "document at line 10 is larger than the limit of 8",
        ),
        (lambda: json_list(9 * MIB), "object 1 is larger than the limit of 8 MiB"),
        (lambda: "---\n" * 17 * MIB, "larger than the limit of 65536 KiB"),
        (lambda: f"{POD}{BOMB}---\n" * 1000, "expand too far"),
        (lambda: POD + TOWER, "nest deeper"),
    ],
    ids=["document", "object", "input", "many aliases", "deep aliases"],
)
def test_input_past_a_limit_is_refused_quickly(
    injector: Injector, tmp_path: Path, make: Callable[[], str], words: str
) -> None:
    code, error, seconds = run(tmp_path, injector, make(), 256 * MIB)
    assert (code, words in error) == (2, True), error
    assert seconds < 5
