"""Fixtures for the tests against a real API server."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from api.manual import Operator
from api.pools import BRIEF, IN_REDIS, pool_file
from api.proxy import Proxy
from api.timeline import Timeline
from api.traffic import Ledger
from harness import ApiServer, Namespace, Pool, RedisServer


@pytest.fixture
def new_proxy(api_server: ApiServer, scratch: Path) -> Iterator[Callable[[], Proxy]]:
    with ExitStack() as proxies:
        yield lambda: proxies.enter_context(Proxy(api_server, scratch))


@pytest.fixture
def proxy(new_proxy: Callable[[], Proxy]) -> Proxy:
    return new_proxy()


@pytest.fixture
def timeline(scratch: Path, namespace: Namespace) -> Iterator[Timeline]:
    with Timeline(scratch, namespace) as made:
        yield made


@pytest.fixture(scope="module")
def second_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ApiServer]:
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def second_pool(second_server: ApiServer, scratch: Path) -> Iterator[Pool]:
    """A pool in another cluster."""
    with Pool.kubernetes(scratch, second_server.new_namespace()) as pool:
        yield pool


@pytest.fixture
def pool_used_in_redis(kube_pool: Pool, redis_server: RedisServer) -> tuple[Operator, Ledger]:
    """Makes `kube_pool` one of `IN_REDIS`, backs it up, issues IDs and stops the sidecar."""
    kube_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    operator = Operator(kube_pool)
    operator.write_pool_file(pool_file(generators=IN_REDIS, **BRIEF))
    operator.run("sideflake apply --config pool.yaml")
    operator.follow("Keep a backup")
    ledger, sidecar = Ledger(IN_REDIS), kube_pool.start()
    ledger.draw(sidecar)
    sidecar.stop()
    return operator, ledger
