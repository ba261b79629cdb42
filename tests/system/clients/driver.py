"""Drives any of the clients through its program in drivers/.

A driver answers each line with a line: JSON in which only an integer ID is a number, or `!`, the
error's type, its retry hint, and then its code and detail or its message.

    open NAME integer|text MILLIS BUFFERED    makes the generator that the other lines use
    next, batch COUNT, hash HEX, bound MILLIS, close
    decode ID           gives [id, unix_ms, day, machine_id, sequence, counter, tail, uuid]
    race CALLERS COUNT  that many threads or tasks each call `next` COUNT times
    cancel MILLIS       calls `next`, and cancels it after that time
    serve FLAGS, stop   the helper for unit tests; `serve` gives its socket
    fork HOW COUNT      Python and Rust: a child calls `next` COUNT times, and gives the answer
    hold                Python, Go and Rust: another thread calls `next`
    fake TOOL SECONDS LINE  Python, Go and Rust: does LINE with the clock set to that Unix time
"""

import json
from dataclasses import dataclass
from typing import Any, Self

from clients.dialogue import Dialogue

CLIENTS = ["python", "python-async", "node", "go", "java", "rust", "rust-async"]


@dataclass(frozen=True)
class Failure:
    type: str
    temporary: bool
    text: str


class Driver(Dialogue):
    name = ""

    def open(
        self, name: str, form: str = "integer", timeout: float = 50, buffered: bool = True
    ) -> Self:
        assert self.call(f"open {name} {form} {round(timeout * 1000)} {buffered:d}") is None
        return self

    def call(self, line: str) -> Any:
        self.send(line)
        return self.outcome()

    def outcome(self) -> Any:
        line = self.receive()
        if not line.startswith("!"):
            return json.loads(line)
        _, type_, temporary, text = line.split(" ", 3)
        return Failure(type_, temporary.lower() == "true", text)
