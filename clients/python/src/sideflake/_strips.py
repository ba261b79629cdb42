"""Asks for strips, always ahead, and reports what was made from them."""

from ._clock import monotonic, wall
from ._connection import Connection
from ._protocol import Strip, encode, read_strip

PAUSE_AFTER_NONE = 5


class Strips:
    """Only for the caller whose turn it is on the connection."""

    def __init__(self, name: str, connection: Connection) -> None:
        self.made = 0
        self._name = name
        self._connection = connection
        self._strip: Strip | None = None
        self._end = 0.0
        self._pause_ends = 0.0

    async def latest(self, began: float) -> Strip | None:
        """It may have ended, or not yet begun."""
        if wall() >= self._end and self._connection.has_asked("STRIP"):
            if strip := await self._connection.early_reply(began, "STRIP", read_strip):
                end_ms = strip.start_ms + strip.ticks * strip.tick_ms
                self._strip, self._end = strip, end_ms / 1000
                if wall() < self._end:
                    self._ask(end_ms)
            else:
                self._pause_ends = monotonic() + PAUSE_AFTER_NONE
        return self._strip

    def ask_if_needed(self) -> None:
        is_due = wall() >= self._end and monotonic() >= self._pause_ends
        if is_due and not self._connection.has_asked("STRIP"):
            self._ask(0)

    def report(self) -> None:
        if self.made:
            self._connection.send_last(encode("STRIP", self._name, self.made))

    def _ask(self, from_ms: int) -> None:
        if self._connection.ask_ahead("STRIP", encode("STRIP", self._name, self.made, from_ms)):
            self.made = 0
