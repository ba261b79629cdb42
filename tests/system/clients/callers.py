"""Clients that call one Snowflake generator, and are held to its promises at every call."""

import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Self

from api.pools import unix_ms
from clients.driver import Driver, Failure

# Longer than a batch lasts, so that without a strip every call is a request.
GAP = 0.015
OLDEST_MS = 10


class Caller:
    def __init__(self, client: Driver, now: Callable[[], float]) -> None:
        self.client, self._now = client, now
        self.ids: list[int] = []

    def send(self, line: str) -> None:
        self._sent_ms = int(self._now() * 1000)
        self.client.send(line)

    def receive(self) -> None:
        outcome, name = self.client.outcome(), self.client.name
        received_ms = self._now() * 1000
        assert not isinstance(outcome, Failure), f"{name}: {outcome}"
        ids = outcome if isinstance(outcome, list) else [outcome]
        threads = ids if isinstance(ids[0], list) else [ids]
        for thread in threads:
            seen = self.ids[-1:] + thread
            assert seen == sorted(set(seen)), f"{name}: its IDs do not rise"
        ids = sorted(chain(*threads))
        assert unix_ms(ids[0]) >= self._sent_ms - OLDEST_MS, f"{name}: an ID is too old"
        assert unix_ms(ids[-1]) <= received_ms, f"{name}: an ID is ahead of the clock"
        self.ids += ids


class Callers(list[Caller]):
    def __init__(self, clients: Sequence[Driver], now: Callable[[], float] = time.time) -> None:
        super().__init__(Caller(client, now) for client in clients)

    def open(self, timeout: float = 50) -> Self:
        for caller in self:
            caller.client.open("snowflake", timeout=timeout)
        return self

    def together(self, line: str) -> None:
        for caller in self:
            caller.send(line)
        for caller in self:
            caller.receive()

    def steadily(self, rounds: int = 1, line: str = "next") -> None:
        """In turns, so that the clock is read right before and after each call."""
        for _ in range(rounds):
            for caller in self:
                caller.send(line)
                caller.receive()
            time.sleep(GAP)

    def steadily_until(self, moment: float) -> None:
        while time.monotonic() < moment:
            self.steadily()

    def assert_unique(self, *others: Sequence[str]) -> None:
        ids = [*chain(*(caller.ids for caller in self)), *map(int, chain(*others))]
        assert all(caller.ids for caller in self)
        assert len(set(ids)) == len(ids), "IDs repeat"
