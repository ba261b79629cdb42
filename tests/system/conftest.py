"""Fixtures for all system tests. Whatever a fixture starts, it stops."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from api.proxy import Proxy
from harness import ROOT, ApiServer, Clock, Namespace, Pool, RedisServer, postgres
from node.cluster import IMAGE

# These folders' tests must not overlap: they share the node, or the default port and Cargo's locks.
GROUPS = {"node": "node"} | dict.fromkeys(("clients", "compose", "manual", "packaging"), "host")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """With `-n`, each group goes to one worker. Any other file is a group of its own."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(GROUPS.get(folder, f"{folder}-{item.path.stem}")))


@pytest.fixture
def scratch() -> Iterator[Path]:
    """An empty folder whose path, unlike `tmp_path`, leaves room for a socket's 107 bytes."""
    path = Path(tempfile.mkdtemp(prefix="sf-", dir="/tmp"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def clock(scratch: Path) -> Clock:
    return Clock(scratch / "clock")


@pytest.fixture
def passing_time(scratch: Path) -> Clock:
    """A clock to step in place of a long sleep."""
    return Clock(scratch / "passing-time", monotonic=True)


@pytest.fixture
def noon(scratch: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Clock]:
    """Starts the test at noon in UTC for its commands, sidecars and stores. Request it first."""
    clock, direct = Clock(scratch / "noon"), Pool.kubernetes
    # The next one, so that a certificate made now is valid.
    clock.jump_to((datetime.now(UTC) + timedelta(hours=12)).replace(hour=12, minute=0, second=0))
    monkeypatch.setattr(Clock, "shared", clock)

    # libfaketime does not reach a Go program, so a proxy shifts the API server's time.
    def behind_a_proxy(folder: Path, namespace: Namespace) -> Pool:
        pool = direct(folder, namespace)
        pool.env |= proxies.enter_context(Proxy(namespace.server, folder)).env
        return pool

    monkeypatch.setattr(Pool, "kubernetes", behind_a_proxy)
    with ExitStack() as proxies:
        yield clock


@pytest.fixture
def local_pool(scratch: Path) -> Iterator[Pool]:
    """A pool in a local store, not yet applied."""
    with Pool.local(scratch) as pool:
        yield pool


@pytest.fixture(scope="session")
def api_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ApiServer]:
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def namespace(api_server: ApiServer) -> Namespace:
    return api_server.new_namespace()


@pytest.fixture
def kube_pool(scratch: Path, namespace: Namespace) -> Iterator[Pool]:
    """A pool in a fresh namespace, not yet applied."""
    with Pool.kubernetes(scratch, namespace) as pool:
        yield pool


@pytest.fixture(params=["local", pytest.param("kube", marks=pytest.mark.api)])
def any_pool(request: pytest.FixtureRequest) -> Pool:
    """Runs the test once on each store."""
    pool: Pool = request.getfixturevalue(f"{request.param}_pool")
    return pool


@pytest.fixture
def redis_server(scratch: Path) -> Iterator[RedisServer]:
    with RedisServer(scratch / "redis") as server:
        yield server


@pytest.fixture
def database() -> Iterator[str]:
    """The folder of a new PostgreSQL's socket."""
    with postgres.server() as folder:
        yield folder


@pytest.fixture(scope="session")
def image_archive(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """SIDEFLAKE_IMAGE_TAR names an archive of the image; without it, the Dockerfile is built."""
    if given := os.environ.get("SIDEFLAKE_IMAGE_TAR"):
        return Path(given).resolve(strict=True)
    archive = tmp_path_factory.mktemp("image") / "image.tar"
    subprocess.run([ROOT / "tests/cluster/build-image", IMAGE, archive], check=True)
    return archive
