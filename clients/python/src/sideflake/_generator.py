"""The generators that apps use."""

import os
from datetime import datetime
from hashlib import sha256
from typing import TYPE_CHECKING, ClassVar, Generic, Self

from ._buffer import Buffer
from ._clock import wall
from ._connection import Connection
from ._protocol import Contents, read_bound, read_code, read_contents, to_unix_ms
from ._waiting import Asyncio, Blocking, finish

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Id = TypeVar("Id", bound=int | str, default=int | str)
else:
    from typing import TypeVar

    Id = TypeVar("Id")


class Base(Generic[Id]):
    _waiting: ClassVar[type[Blocking | Asyncio]]

    def __init__(
        self,
        name: str,
        *,
        socket: str | os.PathLike[str] | None = None,
        buffered: bool = True,
        timeout: float = 15,
    ) -> None:
        """Connects on first use, to `socket`, or else SIDEFLAKE_SOCKET, or else the pod's.

        With `buffered=False`, each ID is made after its call began. A call rides out restarts and
        temporary refusals for `timeout` seconds.
        """
        if not timeout > 0:
            raise ValueError(f"timeout must be above 0, not {timeout}")
        self.name = name
        self._socket = None if socket is None else os.fspath(socket)
        self._buffered = buffered
        self._timeout = timeout
        self._start(None)

    def close(self) -> None:
        """Drops the batch, the strip and the connection. A later call connects again."""
        self._reset()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[str, str | None, bool, float]:
        """A copy or a pickle has the settings alone, since two buffers must never share an ID."""
        return self.name, self._socket, self._buffered, self._timeout

    def __setstate__(self, settings: tuple[str, str | None, bool, float]) -> None:
        self.name, self._socket, self._buffered, self._timeout = settings
        self._start(None)

    def _own_buffer(self) -> Buffer:
        """A forked child also needs a new lock: a thread that it lacks may hold the old one."""
        buffer = self._buffer
        while not (buffer.mark and buffer.connection.waiting.fits()):
            buffer = self._reset()
        return buffer

    def _reset(self) -> Buffer:
        return self._start(self._buffer.after())

    def _start(self, after: int | None) -> Buffer:
        connection = Connection(self._socket, self._timeout, self._waiting())
        self._buffer = buffer = Buffer(self.name, self._buffered, connection, after)
        return buffer


class Generator(Base[Id]):
    """The IDs of one of the pool's generators. Threads and forked children may share it.

    Decimal IDs are `int` and the others `str`. `Generator[int]` tells a type checker which.
    """

    _waiting = Blocking

    def next(self) -> Id:
        buffer = self._buffer
        now = wall()
        if now < buffer.expiry:
            if now >= buffer.since and buffer.mark:
                try:
                    return buffer.ids.pop()  # type: ignore[no-any-return]
                except IndexError:
                    pass
        elif (cursor := buffer.cursor) and buffer.mark and (id_ := cursor.next(now)):
            return id_  # type: ignore[return-value]
        return self.batch(1)[0]

    def batch(self, count: int) -> list[Id]:
        """`count` IDs, all or none."""
        return finish(self._own_buffer().take(count))

    def hash(self, content: bytes | str) -> str:
        """The code of `content`, from a generator of kind `hash`. Text counts as UTF-8."""
        return finish(self._own_buffer().ask("HASHDIGEST", digest(content), read_code))

    def decode(self, id_: int | str) -> Contents:
        return finish(self._own_buffer().ask("DECODE", id_, read_contents))

    def bound(self, time: datetime) -> Id:
        """The lowest ID that `time` can have, for range queries. It is not an issued ID."""
        bound: Id = finish(self._own_buffer().ask("BOUND", to_unix_ms(time), read_bound))
        return bound


class AsyncGenerator(Base[Id]):
    """`Generator` for asyncio. Tasks may share it, and may be cancelled at any point."""

    _waiting = Asyncio

    async def next(self) -> Id:
        buffer = self._buffer
        now = wall()
        if now < buffer.expiry:
            if now >= buffer.since and buffer.mark:
                try:
                    return buffer.ids.pop()  # type: ignore[no-any-return]
                except IndexError:
                    pass
        elif (cursor := buffer.cursor) and buffer.mark and (id_ := cursor.next(now)):
            return id_  # type: ignore[return-value]
        return (await self.batch(1))[0]

    async def batch(self, count: int) -> list[Id]:
        return await self._own_buffer().take(count)

    async def hash(self, content: bytes | str) -> str:
        return await self._own_buffer().ask("HASHDIGEST", digest(content), read_code)

    async def decode(self, id_: int | str) -> Contents:
        return await self._own_buffer().ask("DECODE", id_, read_contents)

    async def bound(self, time: datetime) -> Id:
        bound: Id = await self._own_buffer().ask("BOUND", to_unix_ms(time), read_bound)
        return bound


def digest(content: bytes | str) -> str:
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()
