"""The two ways to wait. Each raises TimeoutError at its deadline, a time on the real clock.

All other logic is written once, as coroutines. With `Blocking` they never suspend, so `finish` can
run them without an event loop.
"""

import asyncio
import math
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

from ._clock import monotonic

T = TypeVar("T")
READ_SIZE = 65536


class Blocking:
    def __init__(self) -> None:
        self._patched = (socket.socket, threading.get_ident)
        # gevent may patch sockets and leave threads alone.
        is_gevents = socket.socket.__module__.startswith("gevent.")
        self._lock = (import_module("gevent.lock") if is_gevents else threading).RLock()

    def fits(self) -> bool:
        """A lock from before gevent's or eventlet's patches takes all greenlets for one owner."""
        return self._patched == (socket.socket, threading.get_ident)

    async def locked(self, work: Callable[[], Awaitable[T]], deadline: float) -> T:
        """A signal handler may raise after any call, so only the lock knows whether it is ours."""
        timeout = min(time_left(deadline), threading.TIMEOUT_MAX)
        try:
            if not self._lock.acquire(timeout=timeout):
                raise TimeoutError
            return await work()
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:
                pass

    async def receive(self, stream: socket.socket, deadline: float) -> bytes:
        stream.settimeout(min(time_left(deadline), threading.TIMEOUT_MAX))
        return stream.recv(READ_SIZE)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Asyncio:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._loops: list[asyncio.AbstractEventLoop] = []

    def fits(self) -> bool:
        """The lock belongs to the first event loop that asks, even if two threads ask at once."""
        loop = asyncio.get_running_loop()
        if not self._loops:
            self._loops.append(loop)
        return self._loops[0] is loop

    async def locked(self, work: Callable[[], Awaitable[T]], deadline: float) -> T:
        async with Timeout(deadline):
            await self._lock.acquire()
        try:
            return await work()
        finally:
            self._lock.release()

    async def receive(self, stream: socket.socket, deadline: float) -> bytes:
        async with Timeout(deadline):
            return await asyncio.get_running_loop().sock_recv(stream, READ_SIZE)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with Timeout(monotonic() + seconds):
                await asyncio.Future()


class Timeout:
    """`asyncio.timeout` on the real clock. An app's tests may stop or move the event loop's."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._loop = asyncio.get_running_loop()
        self._timeout = asyncio.timeout(None)
        self._timer: asyncio.TimerHandle | threading.Timer | None = None

    async def __aenter__(self) -> None:
        self._set_timer()
        await self._timeout.__aenter__()

    async def __aexit__(self, *error: Any) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        await self._timeout.__aexit__(*error)

    def _set_timer(self) -> None:
        loop, seconds = self._loop, min(time_left(self._deadline), threading.TIMEOUT_MAX)
        if abs(loop.time() - monotonic()) < 1:
            self._timer = loop.call_later(seconds, self._ring)
        else:
            self._timer = threading.Timer(seconds, loop.call_soon_threadsafe, [self._ring])
            self._timer.daemon = True
            self._timer.start()

    def _ring(self) -> None:
        """It rings early if the loop's clock has jumped, and a thread may ring after the exit."""
        try:
            if self._timer:
                self._set_timer()
        except TimeoutError:
            self._timeout.reschedule(-math.inf)


def time_left(deadline: float) -> float:
    if (seconds := deadline - monotonic()) <= 0:
        raise TimeoutError
    return seconds


def finish(call: Coroutine[Any, Any, T]) -> T:
    try:
        call.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking call was suspended")
