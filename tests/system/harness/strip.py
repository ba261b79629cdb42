"""Strips as docs/take.md describes them, without any client's code."""

import socket
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .sidecar import Sidecar


@dataclass(frozen=True)
class Strip:
    start_ms: int
    tick_ms: int
    ticks: int
    first: int
    stride: int
    width: int
    phase: int
    step: int
    modulus: int

    def __str__(self) -> str:
        return " ".join(["strip", *map(str, astuple(self))])

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.ticks * self.tick_ms

    def low(self, at: int) -> int:
        return self.first + at * self.stride + (self.phase + at * self.step) % self.modulus

    def ids(self) -> NDArray[np.uint64]:
        lows = np.array([self.low(at) for at in range(self.ticks)], np.uint64)
        return np.add.outer(lows, np.arange(self.width, dtype=np.uint64)).ravel()


class StripTaker:
    """A connection that asks only for strips of the generator `snowflake`."""

    def __init__(self, sidecar: Sidecar) -> None:
        self._path = str(sidecar.socket)
        self._last: Strip | None = None

    def __enter__(self) -> Self:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(self._path)
            # The file keeps the connection open.
            self._file = connection.makefile("rwb")
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def take(self, from_ms: int = 0) -> Strip | None:
        self._file.write(f"STRIP snowflake 0 {from_ms}\r\n".encode())
        self._file.flush()
        if self._line().startswith("-") or (reply := self._line()) == "none":
            return None
        kind, *numbers = reply.split()
        assert kind == "strip", reply
        self._last = Strip(*map(int, numbers))
        return self._last

    def keep_ahead(self, now: float) -> Strip | None:
        """Asks for the next strip once the last has begun, as a client does."""
        if self._last and 0 < self._last.start_ms - now * 1000 < 10_000:
            return None
        from_ms, self._last = self._last.end_ms if self._last else 0, None
        return self.take(from_ms)

    def _line(self) -> str:
        line = self._file.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError("the sidecar has closed the connection")
        return line.decode().strip()
