"""One connection that callers take turns on, with its retries."""

import copy
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ._clock import now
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
        self._early: list[str] = []
        self._path = path
        self._timeout = timeout
        self.waiting = waiting
        self._failure: Error | None = None
        self._failed_at = 0.0

    def __del__(self) -> None:
        if stream := self._stream or self._owing:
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
        self, began: float, command: Callable[[], bytes], read: Callable[[list[str]], T]
    ) -> T:
        """Asking again is always safe: at worst, the IDs of a lost reply are never used."""
        deadline, pause = began + self._timeout, FIRST_PAUSE
        await self._settle(deadline)
        while True:
            time_left(deadline)
            try:
                return await self._receive(self._send(command()), read, deadline)
            except Error as error:
                if not error.temporary:
                    raise
                self._failure, self._failed_at = copy.copy(error), now()
            await self.waiting.sleep(min(pause, time_left(deadline)))
            pause = min(2 * pause, LONGEST_PAUSE)

    def ask_ahead(self, command: bytes) -> None:
        """Sends a command whose reply nobody waits for yet, so it is not retried."""
        with suppress(Error):
            self._owing = self._send(command)

    async def early_reply(self, began: float, read: Callable[[list[str]], T]) -> T | None:
        """That reply, once, if it was a good one."""
        await self._settle(began + self._timeout)
        reply, self._early = self._early, []
        try:
            return read(reply) if reply else None
        except ValueError:
            return None

    async def _settle(self, deadline: float) -> None:
        stream, self._owing = self._owing, None
        if stream:
            with suppress(Error):
                self._early = await self._receive(stream, list, deadline)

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
