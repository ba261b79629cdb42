"""Composes IDs from a strip, without a lock.

Only the caller that pops the one item of `_turn` may move the cursor. Nobody waits for that item: a
caller that gets no ID takes the buffer's lock, shuts this cursor and goes on with a new one. So it
does no harm if the item's holder is paused, or never puts it back because a signal handler raised.

A holder moves the cursor, puts the item back, and then checks that the cursor is open. `shut` does
the reverse. So either `shut` sees the ID or the holder drops it, with or without the GIL: both use
the same list in between, and that orders them.
"""

from math import floor

from ._clock import wall
from ._protocol import Strip


class Cursor:
    def __init__(self, strip: Strip, last: int) -> None:
        self._turn = [True]
        self._is_open = True
        self._start = strip.start_ms / 1000
        self._ticks_a_second = 1000 / strip.tick_ms
        self._ticks, self._first, self._stride, self._width = strip[2:6]
        self._phase, self._step, self._modulus = strip[6:]
        self._at = self._limit = -1
        self._made = 0
        self.last = last

    def next(self, now: float) -> int | None:
        at = floor((now - self._start) * self._ticks_a_second)
        try:
            self._turn.pop()
        except IndexError:
            return None
        if at == self._at:
            id_ = self.last + 1
        elif 0 <= at < self._ticks:
            id_ = self._first + at * self._stride + (self._phase + at * self._step) % self._modulus
            self._at = at
            self._limit = id_ + self._width
            if id_ <= self.last:
                id_ = self.last + 1
        else:
            return None
        if id_ >= self._limit:
            return None
        self.last = id_
        self._made += 1
        self._turn.append(True)
        return id_ if self._is_open else None

    def fill(self, taken: list[int], count: int) -> None:
        """Brings `taken` up to `count`, as far as this tick allows."""
        now, missing = wall(), count - len(taken)
        # The rest of a large batch would lack room above this tick's IDs.
        for _ in range(missing if missing <= self._width else 0):
            if (id_ := self.next(now)) is None:
                break
            taken.append(id_)

    def shut(self) -> int:
        """How many IDs it made. From now on, none that it gives is above `last`."""
        made, self._is_open = self._made, False
        self._turn.clear()
        return made
