"""A sidecar with a generator of every kind, and the clients that call it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import pytest

from clients import packages
from clients.callers import Callers
from clients.driver import CLIENTS, Driver
from clients.kinds import GENERATORS
from clients.scripted import Scripted
from harness import ROOT, Clock, Pool, RedisServer, Sidecar, binary

PAUSED_TIME = '[features]\ndefault = ["tokio/test-util"]'
# libfaketime breaks `time.sleep`, which waits for a moment on the monotonic clock.
WITH_RELATIVE_SLEEP = """
import os, runpy, select, sys, time
time.sleep = lambda seconds: select.select([], [], [], seconds)
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""
DRIVERS: dict[str, tuple[Callable[..., packages.Command], str]] = {
    "python": (packages.python, "driver.py"),
    "node": (packages.node, "driver.mjs"),
    "go": (packages.go, "driver.go"),
    "go on a test clock": (packages.go_on_a_test_clock, "driver.go"),
    "java": (packages.java, "Driver.java"),
    "rust": (partial(packages.rust, dependencies=PAUSED_TIME), "driver.rs"),
}


@pytest.fixture
def socket(scratch: Path) -> Path:
    """Where the clients look for the sidecar."""
    return scratch / "ids.sock"


@pytest.fixture
def sidecar(local_pool: Pool, redis_server: RedisServer, socket: Path) -> Sidecar:
    local_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    local_pool.apply({"machine_ids": "0-7", "generators": GENERATORS})
    return local_pool.start(socket=socket)


@pytest.fixture
def scripted(socket: Path) -> Iterator[Scripted]:
    with Scripted(socket) as server:
        yield server


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., packages.Command]:
    """The command of a language's driver, which uses the package as an app would."""

    @cache
    def install(language: str, tree: Path) -> packages.Command:
        build, source = DRIVERS[language]
        folder = tmp_path_factory.mktemp(language.split()[0])
        return build(tree / "tests/system/clients/drivers" / source, folder, tree=tree)

    return lambda language, tree=ROOT: install(language, tree)


@pytest.fixture
def start_client(
    installed: Callable[..., packages.Command], socket: Path
) -> Iterator[Callable[..., Driver]]:
    def start(
        name: str,
        wrapper: Sequence[str] = (),
        clock: Clock | None = None,
        tree: Path = ROOT,
        **env: str,
    ) -> Driver:
        language, *variant = name.split("-")
        if clock:
            # Without the last, a JVM's timed waits spin.
            env |= {**clock.env, "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
            language = "go on a test clock" if language == "go" else language
        program, *arguments = installed(language, tree)
        # Without site-packages, Python has only its standard library.
        flags = {"python": ["-S"], "java": ["-XX:TieredStopAtLevel=1"]}.get(language, [])
        if clock and language == "python":
            flags += ["-c", WITH_RELATIVE_SLEEP]
        env = {"SIDEFLAKE_SOCKET": str(socket), "SIDEFLAKE_BIN": str(binary()), **env}
        command = [*wrapper, program, *flags, *arguments, *variant]
        driver = drivers.enter_context(Driver(command, env))
        driver.name = name
        return driver

    with ExitStack() as drivers:
        yield start


@pytest.fixture
def callers(start_client: Callable[..., Driver]) -> Callers:
    """Every client at once, so that they share each wait."""
    return Callers([start_client(name) for name in CLIENTS])


@pytest.fixture(params=CLIENTS)
def client(request: pytest.FixtureRequest, start_client: Callable[..., Driver]) -> Driver:
    return start_client(request.param)
