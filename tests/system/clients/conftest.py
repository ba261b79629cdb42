"""A sidecar with a generator of every kind, and the clients that call it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import pytest

from clients import packages
from clients.driver import CLIENTS, Driver
from clients.kinds import GENERATORS
from clients.scripted import Scripted
from harness import Pool, RedisServer, Sidecar, binary

PAUSED_TIME = '[features]\ndefault = ["tokio/test-util"]'
DRIVERS = {
    "python": (packages.python, "driver.py"),
    "node": (packages.node, "driver.mjs"),
    "go": (packages.go, "driver.go"),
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
def installed(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], packages.Command]:
    """The command of a language's driver, which uses the package as an app would."""

    @cache
    def install(language: str) -> packages.Command:
        build, source = DRIVERS[language]
        return build(Path(__file__).parent / "drivers" / source, tmp_path_factory.mktemp(language))

    return install


@pytest.fixture
def start_client(
    installed: Callable[[str], packages.Command], socket: Path
) -> Iterator[Callable[..., Driver]]:
    def start(name: str, wrapper: Sequence[str] = (), **env: str) -> Driver:
        language, *variant = name.split("-")
        program, *arguments = installed(language)
        # Without site-packages, Python has only its standard library.
        flags = {"python": ["-S"], "java": ["-XX:TieredStopAtLevel=1"]}.get(language, [])
        env = {"SIDEFLAKE_SOCKET": str(socket), "SIDEFLAKE_BIN": str(binary()), **env}
        command = [*wrapper, program, *flags, *arguments, *variant]
        driver = drivers.enter_context(Driver(command, env))
        driver.name = name
        return driver

    with ExitStack() as drivers:
        yield start


@pytest.fixture(params=CLIENTS)
def client(request: pytest.FixtureRequest, start_client: Callable[..., Driver]) -> Driver:
    return start_client(request.param)
