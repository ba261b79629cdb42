"""One connection that callers take turns on, with its retries."""

import copy
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ._clock import monotonic
from ._errors import Error, Unexpected, Unreachable
from ._protocol import read_reply
from ._waiting import Asyncio, Blocking, time_left

T = TypeVar("T")

POD_SOCKET = "/run/sideflake/sideflake.sock"
FIRST_PAUSE = 0.002
LONGEST_PAUSE = 0.25


class Connection:
    def __init__(self, path: str | None, timeout: float, waiting: Blocking | Asyncio) -> None:
        self._stream: socket.socket | None = None
        # In place of the stream, while the reply to a command that was sent ahead is unread.
        self._owing: socket.socket | None = None
        self._owed_verb = ""
        # Such replies by verb, once read. A bad one has no words.
        self._early: dict[str, list[str]] = {}
        self._path = path
        self._timeout = timeout
        self.waiting = waiting
        self._failure: Error | None = None
        self._failed_at = 0.0

    def __del__(self) -> None:
        if stream := self._stream or self._owing:
            self._stream = self._owing = None
            stream.close()

    async def in_turn(self, began: float, work: Callable[[], Awaitable[T]]) -> T:
        """Does `work`, which may `ask`, for a call that began at this time."""
        try:
            return await self.waiting.locked(work, began + self._timeout)
        except TimeoutError:
            # What held up the caller ahead has held up this one too.
            if self._failure and self._failed_at >= began:
                raise copy.copy(self._failure) from None
            raise self._unreachable("timed out") from None

    async def ask(
        self,
        began: float,
        command: Callable[[], bytes],
        read: Callable[[list[str]], T],
        instead: Callable[[], Awaitable[T]] | None = None,
    ) -> T:
        """Asking again is always safe: at worst, the IDs of a lost reply are never used.

        `instead` is tried before each retry, and ends the call if its result is true.
        """
        deadline, pause = began + self._timeout, FIRST_PAUSE
        while True:
            await self._settle(deadline)
            time_left(deadline)
            try:
                return await self._receive(self._send(command()), read, deadline)
            except Error as error:
                if not error.temporary:
                    raise
                self._failure, self._failed_at = copy.copy(error), monotonic()
            await self.waiting.sleep(min(pause, time_left(deadline)))
            pause = min(2 * pause, LONGEST_PAUSE)
            if instead and (result := await instead()):
                return result

    def ask_ahead(self, verb: str, command: bytes) -> bool:
        """Whether it was sent. Nobody waits for its reply yet, so it is not retried."""
        try:
            self._owing, self._owed_verb = self._send(command), verb
        except Error:
            return False
        return True

    def send_last(self, command: bytes) -> None:
        """Nobody reads this reply, nor one that is still owed."""
        self._stream, self._owing = self._stream or self._owing, None
        with suppress(Error):
            self._send(command).close()

    def has_asked(self, verb: str) -> bool:
        """Whether such a command was sent ahead, and `early_reply` has yet to give its reply."""
        return verb in self._early or (self._owing is not None and verb == self._owed_verb)

    async def early_reply(
        self, began: float, verb: str, read: Callable[[list[str]], T]
    ) -> T | None:
        """That reply, once, if it was a good one."""
        if verb == self._owed_verb:
            await self._settle(began + self._timeout)
        reply = self._early.pop(verb, None)
        try:
            return read(reply) if reply else None
        except ValueError:
            return None

    async def _settle(self, deadline: float) -> None:
        stream, verb, self._owing = self._owing, self._owed_verb, None
        if stream:
            try:
                self._early[verb] = await self._receive(stream, list, deadline)
            except Error:
                self._early[verb] = []

    def _send(self, command: bytes) -> socket.socket:
        stream, self._stream = self._stream, None
        try:
            if not stream:
                stream = socket.socket(socket.AF_UNIX)
                stream.setblocking(False)
                stream.connect(self._socket())
            stream.sendall(command)
        except OSError as error:
            if stream:
                stream.close()
            raise self._unreachable(error) from None
        return stream

    async def _receive(
        self, stream: socket.socket, read: Callable[[list[str]], T], deadline: float
    ) -> T:
        """The stream is put back only after a good reply, so no later call can read this one's."""
        try:
            received = b""
            while (reply := read_reply(received)) is None:
                if not (more := await self.waiting.receive(stream, deadline)):
                    raise ConnectionResetError("the connection was closed")
                received += more
            result = read(reply)
            self._stream, self._failure = stream, None
            return result
        except TimeoutError:
            raise
        except OSError as error:
            raise self._unreachable(error) from None
        except (ValueError, OverflowError) as error:
            raise Unexpected(f"unexpected reply: {error}") from None
        finally:
            if stream is not self._stream:
                stream.close()

    def _socket(self) -> str:
        return self._path or os.environ.get("SIDEFLAKE_SOCKET") or POD_SOCKET

    def _unreachable(self, cause: object) -> Unreachable:
        return Unreachable(f"cannot reach the sidecar at {self._socket()}: {cause}")
