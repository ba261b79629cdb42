"""A generator's IDs in one process, and their refills."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ._clock import now
from ._connection import Connection
from ._fork import new_mark
from ._protocol import encode, read_batch

T = TypeVar("T")


class Buffer:
    """Without a lock, a caller may check `expiry` and `mark`, and then pop one of `ids`.

    `list.pop` gives each item to one thread, with or without the GIL. An iterator would not.
    """

    def __init__(self, name: str, buffered: bool, connection: Connection) -> None:
        self.mark = new_mark()
        self.ids: list[Any] = []
        self.expiry = 0.0
        self._name = name
        self._buffered = buffered
        self.connection = connection
        self._size = 0
        self._begun = self._asked = now()
        self._wanted: list[int] = []

    async def take(self, count: int) -> list[Any]:
        if count < 0:
            raise ValueError(f"count must not be negative, not {count}")
        began = now()
        taken: list[Any] = []

        async def collect() -> list[Any]:
            if began < self.expiry:
                move(self.ids, taken, count)
            while len(taken) < count:
                await self._refill(began, taken, count)
            return taken

        self._wanted.append(count)
        try:
            return await self.connection.in_turn(began, collect)
        finally:
            self._wanted.remove(count)

    async def ask(self, verb: str, argument: object, read: Callable[[list[str]], T]) -> T:
        began, connection, command = now(), self.connection, encode(verb, self._name, argument)
        return await connection.in_turn(began, lambda: connection.ask(began, lambda: command, read))

    async def _refill(self, began: float, taken: list[Any], count: int) -> None:
        asked = self._asked

        def command() -> bytes:
            nonlocal asked
            asked = self._asked = now()
            # Without a buffer, IDs fetched for other callers could go to waste.
            used, wanted = 0, count
            if self._buffered:
                used, wanted = self._size - len(self.ids), sum(self._wanted)
            micros = int((asked - self._begun) * 1e6)
            return encode("TAKE", self._name, used, micros, wanted - len(taken))

        batch = await self.connection.early_reply(began, read_batch)
        if not batch or began >= asked + batch.lifetime:
            batch = await self.connection.ask(began, command, read_batch)
        size, expiry = len(batch.ids), asked + batch.lifetime if self._buffered else asked
        # This caller comes first, or busier threads could starve it.
        move(batch.ids, taken, count)
        if batch.asks_ahead and self._buffered:
            self.connection.ask_ahead(command())
        self._size, self._begun = size, now()
        # In this order, so that the new expiry never vouches for the old IDs.
        self.ids = batch.ids
        self.expiry = expiry


def move(ids: list[Any], taken: list[Any], count: int) -> None:
    with suppress(IndexError):
        for _ in range(count - len(taken)):
            taken.append(ids.pop())
