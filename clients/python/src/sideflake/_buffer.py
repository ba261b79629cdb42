"""A generator's IDs in one process: from its batch, or else its strip, or else the sidecar."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ._clock import monotonic, wall
from ._connection import Connection
from ._cursor import Cursor
from ._fork import new_mark
from ._protocol import Batch, encode, read_batch
from ._strips import Strips

T = TypeVar("T")


class Buffer:
    """Without a lock, a caller that has checked `mark` may use `cursor`, or pop one of `ids`
    between `since` and `expiry`. There is no cursor while a batch is in use or asked for, so IDs
    rise.

    `list.pop` gives each item to one thread, with or without the GIL. An iterator would not.
    """

    def __init__(
        self, name: str, buffered: bool, connection: Connection, after: int | None
    ) -> None:
        self.mark = new_mark()
        self.ids: list[Any] = []
        self.since = self.expiry = 0.0
        self.cursor: Cursor | None = None
        self._name = name
        self._buffered = buffered
        self.connection = connection
        self._strips = Strips(name, connection)
        self._has_had_strip = after is not None
        self._last = after or 0
        # The IDs of the last batch that were not dropped, and those composed since.
        self._supplied = 0
        self._begun = monotonic()
        self._asked = 0.0
        self._wanted: list[int] = []
        self._is_collecting = False

    def __del__(self) -> None:
        # Late in an exit, even this module's names may be gone.
        try:
            if self.mark:
                self._shut_cursor()
                self._strips.report()
        except Exception:
            pass

    def after(self) -> int | None:
        """What all further IDs must exceed. Without strips, the sidecar knows."""
        if cursor := self.cursor:
            return cursor.last
        return self._last if self._has_had_strip else None

    async def take(self, count: int) -> list[Any]:
        if count < 0:
            raise ValueError(f"count must not be negative, not {count}")
        taken: list[Any] = []
        if cursor := self.cursor:
            cursor.fill(taken, count)
            if len(taken) == count:
                return taken
        began, called = monotonic(), wall()
        self._wanted.append(count)
        try:
            await self.connection.in_turn(began, lambda: self._collect(began, called, taken, count))
        finally:
            self._wanted.remove(count)
        return taken

    async def ask(self, verb: str, argument: object, read: Callable[[list[str]], T]) -> T:
        began, connection = monotonic(), self.connection
        command = encode(verb, self._name, argument)
        return await connection.in_turn(began, lambda: connection.ask(began, lambda: command, read))

    async def _collect(self, began: float, called: float, taken: list[Any], count: int) -> None:
        """The call began at `began` on the monotonic clock, and at `called` on the wall clock."""
        if self._is_collecting:
            # A signal handler has interrupted a call, which may be about to move the cursor.
            aside = Buffer(self._name, False, self.connection, self.after())
            taken += await aside.take(count - len(taken))
            return
        try:
            self._is_collecting = True
            if self.since <= wall() and called < self.expiry:
                move(self.ids, taken, count)
            while len(taken) < count:
                await self._refill(began, called, taken, count)
        finally:
            self._is_collecting = False

    async def _refill(self, began: float, called: float, taken: list[Any], count: int) -> None:
        def command() -> bytes:
            self._asked = wall()
            # Without a buffer, IDs fetched for other callers could go to waste.
            used, wanted = (self._supplied, sum(self._wanted)) if self._buffered else (0, count)
            micros = int((monotonic() - self._begun) * 1e6)
            after = [self._last] if self._has_had_strip else []
            return encode("TAKE", self._name, used, micros, wanted - len(taken), *after)

        self._drop_batch()
        batch: Batch | bool | None = await self._early_batch(began, called)
        if not batch:
            if await self._compose(began, taken, count) and len(taken) == count:
                return
            batch = await self.connection.ask(
                began, command, read_batch, lambda: self._compose(began, taken, count)
            )
        if not isinstance(batch, Batch):
            return
        ids, asked, size = batch.ids, self._asked, len(batch.ids)
        if batch.is_runs:
            self._last = max(self._last, ids[0])
        # This caller comes first, or busier threads could starve it.
        rest = max(0, size + len(taken) - count)
        taken += reversed(ids[rest:])
        del ids[rest:]
        if self._buffered:
            if batch.asks_ahead:
                self.connection.ask_ahead("TAKE", command())
            elif batch.is_runs:
                self._strips.ask_if_needed()
            # In this order, so that the new expiry never vouches for the old IDs.
            self.ids, self.since = ids, asked
            self.expiry = asked + batch.lifetime
        self._supplied, self._begun = size, monotonic()

    async def _early_batch(self, began: float, called: float) -> Batch | None:
        if self._buffered and self.connection.has_asked("TAKE"):
            batch = await self.connection.early_reply(began, "TAKE", read_batch)
            if batch and self._asked <= wall() and called < self._asked + batch.lifetime:
                return batch
        return None

    async def _compose(self, began: float, taken: list[Any], count: int) -> bool:
        """Whether the strip had any ID. If it had enough, other callers may go on with it."""
        self._shut_cursor()
        before = len(taken)
        if self._buffered and (strip := await self._strips.latest(began)):
            self._has_had_strip = True
            cursor = Cursor(strip, self._last)
            cursor.fill(taken, count)
            self.cursor = cursor
            if len(taken) < count:
                self._shut_cursor()
        return len(taken) > before

    def _drop_batch(self) -> None:
        """For good, since the clock may step back into its lifetime."""
        self.expiry = 0.0
        self._supplied = max(0, self._supplied - len(self.ids))
        self.ids = []

    def _shut_cursor(self) -> None:
        if cursor := self.cursor:
            made = cursor.shut()
            self._last = cursor.last
            self.cursor = None
            self._supplied += made
            self._strips.made += made


def move(ids: list[Any], taken: list[Any], count: int) -> None:
    with suppress(IndexError):
        for _ in range(count - len(taken)):
            taken.append(ids.pop())
