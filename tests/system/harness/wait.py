"""Waiting for a condition, in place of sleeping for a guessed time."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def until(
    what: str, probe: Callable[[], T | None], timeout: float = 60, interval: float = 0.05
) -> T:
    """Returns the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def await_beat(status: Callable[[], Any]) -> None:
    """Waits for the pulse's next beat. `status` gives what `sideflake status --json` prints."""
    last = status()["pulse"]["beat"]
    until("a beat", lambda: status()["pulse"]["beat"] != last, interval=0.2)
