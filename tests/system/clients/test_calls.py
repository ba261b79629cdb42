"""Every client against the real sidecar."""

import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any

import pytest

from clients.driver import CLIENTS, Driver
from clients.kinds import GENERATORS, LAYOUTS
from harness import Pool, Sidecar, until

DECIMAL = {"snowflake", *LAYOUTS, "row", "huge"}
MEMBERS = ("id", "unix_ms", "day", "machine_id", "sequence", "counter", "tail", "uuid")


def form_of(name: str) -> str:
    return "integer" if name in DECIMAL else "text"


def issued(sidecar: Sidecar, name: str) -> float:
    return sidecar.metrics().total("ids_issued_total", generator=name)


def assert_rising(ids: list[Any]) -> None:
    assert ids == sorted(set(ids))


def test_every_kind_gives_ids_that_decode(client: Driver, sidecar: Sidecar) -> None:
    for name in GENERATORS.keys() - {"hash"}:
        client.open(name, form_of(name))
        ids = [client.call("next"), *client.call("batch 300"), client.call("next")]
        assert len(set(ids)) == 302, name
        assert {type(id_) for id_ in ids} == {int if name in DECIMAL else str}, name
        contents = sidecar.decode(name, str(ids[-1]))
        assert client.call(f"decode {ids[-1]}") == [contents.get(each) for each in MEMBERS], name


def test_integers_are_exact(client: Driver, sidecar: Sidecar) -> None:
    assert client.open("huge").call("batch 3") == [2**53 + 1, 2**53 + 2, 2**53 + 3]
    assert client.call("batch 0") in ([], None)


def test_hash_agrees_with_http(client: Driver, sidecar: Sidecar) -> None:
    client.open("hash", "text")
    for content in (b"binary \x00\xff\r\n content", bytes(20_000)):
        over_http = sidecar.request("/v1/ids/hash", "POST", content).text.strip()
        assert client.call(f"hash {content.hex()}") == over_http


def test_bound_gives_the_lowest_id_of_a_time(client: Driver, sidecar: Sidecar) -> None:
    new_year_2022 = "bound 1640995200000"
    assert client.open("twitter").call(new_year_2022) == 1477067041797046272
    assert client.open("ulid", "text").call(new_year_2022) == "01FR9EZ7000000000000000000"
    assert client.open("code", "text").call(new_year_2022).text.startswith("bad_request ")


@pytest.mark.parametrize(
    ("name", "count", "buffered"),
    [("snowflake", 20_000, True), ("code", 10_000, True), ("row", 200, False)],
)
def test_threads_get_unique_ids_in_order(
    client: Driver, sidecar: Sidecar, name: str, count: int, buffered: bool
) -> None:
    callers = client.open(name, form_of(name), buffered=buffered).call(f"race 8 {count}")
    callers += client.call("race 8 10")
    assert len(set(chain(*callers))) == 8 * count + 80
    if name in DECIMAL:
        for ids in callers:
            assert_rising(ids)
    if not buffered:
        assert issued(sidecar, name) == 8 * count + 80


def test_ids_rise_across_single_calls_and_batches(client: Driver, sidecar: Sidecar) -> None:
    client.open("snowflake")
    ids = []
    for count in (1, 7, 25_000, 2, 3840, 3841):
        ids += [client.call("next"), *client.call(f"batch {count}")]
    assert len(ids) == 32_697
    assert_rising(ids)


def test_a_slow_layout_loses_nothing_to_the_buffer(client: Driver, sidecar: Sidecar) -> None:
    [ids] = client.open("js53").call("race 1 2000")
    assert_rising(ids)
    assert issued(sidecar, "js53") == 2000


def test_an_id_is_fresh_after_a_pause(client: Driver, sidecar: Sidecar) -> None:
    def leaves_ids_in_the_buffer() -> bool:
        # Opening may close the last generator, which then reports the IDs of its strips.
        client.open("snowflake")
        before = issued(sidecar, "snowflake")
        client.call("race 1 3000")
        return issued(sidecar, "snowflake") > before + 3000

    until("a buffer with IDs", leaves_ids_in_the_buffer)
    client.process.send_signal(signal.SIGSTOP)
    time.sleep(0.1)
    client.send("next")
    resumed_ms = time.time() * 1000
    client.process.send_signal(signal.SIGCONT)
    assert sidecar.decode("snowflake", client.outcome())["unix_ms"] > resumed_ms - 11


@pytest.mark.parametrize("name", ["snowflake", "row"])
def test_no_call_fails_across_restarts(
    client: Driver, local_pool: Pool, socket: Path, name: str
) -> None:
    local_pool.apply({"machine_ids": "0-7", "generators": {name: GENERATORS[name]}})
    client.open(name)
    is_over = Event()

    def traffic() -> list[int]:
        ids: list[int] = []
        while not is_over.is_set():
            callers = client.call("race 4 500")
            assert isinstance(callers, list), callers
            ids += sorted(chain(*callers))
        return ids

    with ThreadPoolExecutor() as threads:
        calls = threads.submit(traffic)
        try:
            # A killed sidecar leaves its socket behind, and a stopped one does not.
            for end in (Sidecar.stop, Sidecar.kill, None):
                sidecar = local_pool.start(socket=socket)
                until("traffic", lambda s=sidecar: calls.done() or issued(s, name) > 2000)
                if end:
                    end(sidecar)
        finally:
            is_over.set()
    assert_rising(calls.result())


def test_a_call_waits_for_a_missing_socket(client: Driver, local_pool: Pool, socket: Path) -> None:
    failure = client.open("snowflake", timeout=0.2).call("race 3 1")
    assert (failure.type, failure.temporary) == ("unreachable", True)
    assert str(socket) in failure.text
    client.open("snowflake").send("next")
    assert not client.has_spoken(within=0.2)
    local_pool.start(socket=socket)
    assert client.outcome() > 0


@pytest.mark.parametrize("name", ["go", "java", "rust"])
def test_a_static_language_gets_any_id_as_text_but_no_text_as_an_integer(
    start_client: Callable[..., Driver], sidecar: Sidecar, name: str
) -> None:
    client = start_client(name)
    assert client.open("row", "text").call("batch 2") == ["1", "2"]
    assert client.open("pin", "integer").call("next").type == "unexpected"


@pytest.mark.parametrize("name", [name for name in CLIENTS if "async" not in name])
def test_the_helper_for_unit_tests_serves_a_pool_of_its_own(
    start_client: Callable[..., Driver], scratch: Path, name: str
) -> None:
    real_store, pool_file = scratch / "real", scratch / "pool.yaml"
    client = start_client(name, SIDEFLAKE_STORE=str(real_store), SIDEFLAKE_KEY_FILE="absent")
    pool_file.write_text("generators: {row: {kind: counter, start: 7}, code: {kind: code}}")
    for _ in range(2):
        socket = Path(client.call(f"serve --config {pool_file}"))
        assert client.open("row").call("next") == 7
        assert len(client.open("code", "text").call("next")) == 7
        assert client.call("stop") is None
        assert not socket.parent.exists()
    assert not real_store.exists()

    pool_file.write_text("generators: {row: {kind: conuter}}")
    assert "conuter" in client.call(f"serve --config {pool_file}").text
    assert client.finish() == (0, "", "")


def test_a_client_does_not_keep_its_process_alive(client: Driver, sidecar: Sidecar) -> None:
    assert client.open("row").call("next") == 1
    assert client.finish() == (0, "", "")
