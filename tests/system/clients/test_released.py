"""Today's clients with the last release's sidecar, and the other way round."""

from collections.abc import Callable
from pathlib import Path

from clients import packages
from clients.callers import Callers
from clients.driver import CLIENTS, Driver
from harness import Pool, Sidecar, released

LINES = ("batch 10", "batch 5000", "race 8 300")


def test_a_sidecar_without_strips_serves_every_call(
    callers: Callers, local_pool: Pool, socket: Path
) -> None:
    local_pool.program = released.binary()
    local_pool.start(socket=socket)
    callers.open().steadily(10)
    for line in LINES:
        callers.together(line)
        callers.steadily(3)
    callers.assert_unique()


def test_released_clients_work_beside_those_that_hold_strips(
    start_client: Callable[..., Driver], sidecar: Sidecar, tmp_path: Path
) -> None:
    tree = released.source(tmp_path)
    (tree / "clients/node/node_modules").symlink_to(packages.CLIENTS / "node/node_modules")
    old = [start_client(name, tree=tree) for name in CLIENTS]
    callers = Callers(old + [start_client(name) for name in CLIENTS]).open()
    for line in LINES:
        callers.steadily(10)
        callers.together(line)
    callers.assert_unique()

    digest = sidecar.request("/v1/ids/hash", "POST", b"content").text.strip()
    for client in old:
        id_ = client.call("next")
        assert client.call(f"decode {id_}")[1] == sidecar.decode("snowflake", id_)["unix_ms"]
        assert client.open("twitter").call("bound 1640995200000") == 1477067041797046272
        assert len(set(client.open("code", "text").call("batch 300"))) == 300
        assert client.open("hash", "text").call(f"hash {b'content'.hex()}") == digest
        assert client.open("absent").call("next").text.startswith("unknown_generator ")
