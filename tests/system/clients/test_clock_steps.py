"""Every client and the real sidecar on one wall clock, which jumps."""

import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from clients.callers import Callers
from clients.driver import CLIENTS, Driver, Failure
from harness import Clock, Pool


@pytest.fixture
def callers(
    start_client: Callable[..., Driver], local_pool: Pool, socket: Path, clock: Clock
) -> Callers:
    local_pool.start(socket=socket, clock=clock)
    return Callers([start_client(name, clock=clock) for name in CLIENTS], clock.time)


def test_ids_follow_a_step_forward_and_wait_out_a_small_one_back(
    callers: Callers, clock: Clock
) -> None:
    callers.open().steadily(10)
    for seconds in (0.005, -0.005, 0.2, -0.03, -0.2, 4, -0.4, 120, -0.1):
        clock.step(seconds)
        callers.together("next")
        callers.together("race 1 100")
        callers.steadily(10)
    callers.assert_unique()


def test_a_large_step_back_is_refused_until_the_clock_returns(
    callers: Callers, clock: Clock
) -> None:
    callers.open(timeout=5).steadily(10)
    clock.step(-60)
    for caller in callers:
        caller.send("next")
    for caller in callers:
        failure = caller.client.outcome()
        assert isinstance(failure, Failure), caller.client.name
        assert (failure.text.split()[0], failure.temporary) == ("clock_backward", True)
    clock.step(60)
    callers.steadily(10)
    callers.assert_unique()


def test_ids_are_fresh_when_the_clock_has_moved_on_without_the_process(
    callers: Callers, clock: Clock
) -> None:
    callers.open().steadily(10)
    for line in ("next", "race 1 3000"):
        callers.together(line)
        for caller in callers:
            caller.client.process.send_signal(signal.SIGSTOP)
        clock.step(20)
        for caller in callers:
            caller.client.process.send_signal(signal.SIGCONT)
        callers.steadily(10)
    callers.assert_unique()
