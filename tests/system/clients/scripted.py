"""Stands in for the sidecar, to give replies that a real one never does."""

import queue
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from threading import Thread
from typing import Self

from clients.driver import Driver


def bulk(text: str) -> bytes:
    return f"${len(text)}\r\n{text}\r\n".encode()


@dataclass
class Request:
    words: list[str]
    connection: socket.socket

    def send(self, data: bytes) -> None:
        self.connection.sendall(data)

    def reply(self, text: str) -> None:
        self.send(bulk(text))

    def hang_up(self) -> None:
        self.connection.shutdown(socket.SHUT_RDWR)

    def is_closed(self) -> bool:
        return self.connection.fileno() < 0


class Scripted(ThreadingUnixStreamServer):
    """It answers `STRIP` itself: with the next of `strips`, or else with `none`."""

    daemon_threads = True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), Reader)
        self.requests: queue.Queue[Request] = queue.Queue()
        self.strips: list[bytes] = []
        self.strip_requests: list[Request] = []

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def expect(self) -> Request:
        return self.requests.get(timeout=30)

    def answer(self, client: Driver, call: str, reply: str) -> Request:
        client.send(call)
        request = self.expect()
        request.reply(reply)
        return request

    def answer_strip(self, request: Request) -> None:
        # A client that closes does not wait for replies.
        with suppress(ConnectionError):
            request.send(self.strips.pop(0) if self.strips else bulk("none"))
        self.strip_requests.append(request)


class Reader(StreamRequestHandler):
    server: Scripted

    def handle(self) -> None:
        with suppress(ConnectionResetError):
            while head := self.rfile.readline():
                lines = [self.rfile.readline().decode().strip() for _ in range(2 * int(head[1:]))]
                request = Request(lines[1::2], self.connection)
                if request.words[0] == "STRIP":
                    self.server.answer_strip(request)
                else:
                    self.server.requests.put(request)
