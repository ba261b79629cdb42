"""The tools with which an app's tests fake the clock. Node's have tests of their own."""

import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from clients.driver import Driver
from clients.scripted import Scripted
from harness import Clock, Pool, binary

TOOLS = [
    ("python", "freezegun"),
    ("python", "time-machine"),
    ("python-async", "freezegun"),
    ("python-async", "time-machine"),
    ("go", "synctest"),
    ("rust-async", "tokio"),
]
YEAR_2001, YEAR_2200 = 978_307_200, 7_258_118_400
Fakes = Callable[[], list[str]]


@pytest.fixture(params=TOOLS, ids="-".join)
def tool(request: pytest.FixtureRequest) -> tuple[str, str]:
    tool: tuple[str, str] = request.param
    return tool


@pytest.fixture
def client(start_client: Callable[..., Driver], tool: tuple[str, str]) -> Driver:
    return start_client(tool[0], PYTHONPATH=sysconfig.get_path("purelib"))


@pytest.fixture
def fakes(tool: tuple[str, str]) -> Fakes:
    """The beginnings of lines that run in the past, in the far future and a few seconds ahead."""
    return lambda: [f"fake {tool[1]} {at} " for at in (YEAR_2001, YEAR_2200, int(time.time()) + 5)]


def test_a_generator_goes_in_and_out_of_fake_time(
    client: Driver, fakes: Fakes, local_pool: Pool, socket: Path
) -> None:
    sidecar = local_pool.start(socket=socket)
    client.open("snowflake", timeout=20)
    ids: list[int] = []
    for fake in fakes():
        for prefix in (fake, ""):
            began_ms = time.time() * 1000
            ids += [client.call(prefix + "next"), *client.call(prefix + "batch 5000")]
            made_ms = sidecar.decode("snowflake", str(ids[-1]))["unix_ms"]
            assert began_ms - 1000 < made_ms < time.time() * 1000 + 1000
    assert ids == sorted(set(ids))


def test_a_buffer_expires_in_real_time(client: Driver, fakes: Fakes, scripted: Scripted) -> None:
    client.open("row")
    for first, prefix in enumerate([*fakes(), ""] * 2):
        request = scripted.answer(client, prefix + "next", f"10 later runs {first}00 100")
        assert client.outcome() == first * 100
        assert 0 <= int(request.words[3]) < 60e6
        time.sleep(0.02)

    scripted.answer(client, "next", "600000 later runs 5000 100")
    assert client.outcome() == 5000
    assert [client.call(fake + "next") for fake in fakes()] == [5001, 5002, 5003]


@pytest.mark.parametrize("sidecar_is", ["missing", "silent"])
def test_a_timeout_runs_on_real_time(
    client: Driver, fakes: Fakes, sidecar_is: str, request: pytest.FixtureRequest
) -> None:
    if sidecar_is == "silent":
        request.getfixturevalue("scripted")
    client.open("row", timeout=0.15)
    for fake in fakes():
        began = time.monotonic()
        client.send(fake + "race 3 1")
        assert client.has_spoken(within=10)
        assert client.outcome().type == "unreachable"
        assert time.monotonic() - began >= 0.15


def test_a_call_rides_out_a_refusal_and_a_slow_reply(
    client: Driver, fakes: Fakes, scripted: Scripted
) -> None:
    client.open("row")
    for id_, fake in enumerate(fakes()):
        client.send(fake + "next")
        scripted.expect().send(b"-NO_LEASE not yet [retry]\r\n")
        request = scripted.expect()
        assert not client.has_spoken(within=0.05)
        request.reply(f"10 later runs {id_} 1")
        assert client.outcome() == id_


@pytest.mark.parametrize("tool", TOOLS[:-1], ids="-".join)
def test_a_generator_that_was_made_in_fake_time_outlives_it(
    client: Driver, fakes: Fakes, scripted: Scripted
) -> None:
    for fake in fakes():
        assert client.call(fake + "open row integer 20000 1") is None
        assert int(scripted.answer(client, "next", "10 later runs 7 1").words[3]) >= 0
        assert client.outcome() == 7


@pytest.mark.parametrize("tool", [("go", "synctest")], ids="-".join)
def test_the_helper_starts_in_a_bubble(
    start_client: Callable[..., Driver], fakes: Fakes, scratch: Path
) -> None:
    slow = scratch / "slow"
    slow.write_text(f'#!/bin/sh\n[ $1 = ready ] || /bin/sleep 0.2\nexec {binary()} "$@"\n')
    slow.chmod(0o700)
    client = start_client("go", SIDEFLAKE_BIN=str(slow))
    assert client.call(fakes()[0] + "serve").endswith("/socket")


@pytest.mark.parametrize("tool", [("rust-async", "tokio")], ids="-".join)
def test_the_http_client_waits_in_paused_time(
    client: Driver, fakes: Fakes, local_pool: Pool, socket: Path
) -> None:
    sidecar = local_pool.start(socket=socket)
    for fake in fakes():
        sidecar.pause()
        client.send(fake + "http snowflake")
        assert not client.has_spoken(within=0.1)
        sidecar.resume()
        assert client.outcome() > 0


def test_java_times_its_use_on_the_monotonic_clock(
    start_client: Callable[..., Driver], scripted: Scripted, clock: Clock
) -> None:
    """A Java test can fake `Instant.now`, but not `System.nanoTime`."""
    client = start_client("java", clock=clock).open("row")
    for first, offset in enumerate([YEAR_2001 - time.time(), YEAR_2200 - time.time(), 5, 0]):
        client.send("next")
        request = scripted.expect()
        clock.set_offset(offset)
        assert 0 <= int(request.words[3]) < 60e6
        request.reply(f"10 later runs {first}00 100")
        assert client.outcome() == first * 100
        time.sleep(0.02)
