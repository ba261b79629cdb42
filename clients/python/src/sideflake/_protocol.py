"""Commands and replies. A reply that makes no sense raises ValueError."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from ._errors import Refused

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
LONGEST_COMMAND = 8192
LONGEST_RUN = 65536
RETRY = " [retry]"


@dataclass(frozen=True)
class Contents:
    """What an ID holds. A field is None unless its kind has it."""

    id: str
    time: datetime | None
    day: str | None
    machine_id: int | None
    sequence: int | None
    counter: str | None
    tail: int | None
    uuid: str | None


class Batch(NamedTuple):
    """The lifetime is in seconds, and the first ID comes last."""

    lifetime: float
    asks_ahead: bool
    is_runs: bool
    ids: list[Any]


class Strip(NamedTuple):
    start_ms: int
    tick_ms: int
    ticks: int
    first: int
    stride: int
    width: int
    phase: int
    step: int
    modulus: int


def encode(*words: object) -> bytes:
    command = b"*%d\r\n" % len(words)
    for word in words:
        text = str(word).encode(errors="replace")
        command += b"$%d\r\n%b\r\n" % (len(text), text)
    if len(command) > LONGEST_COMMAND:
        raise Refused("bad_request", "the generator's name or the ID is too long", False)
    return command


def read_reply(received: bytes) -> list[str] | None:
    """The words of a reply, or None until all of it has arrived."""
    start = received.find(b"\r\n") + 2
    if start < 2:
        return None
    head = received[: start - 2]
    if head.startswith(b"-") and len(received) == start:
        code, _, detail = head[1:].decode(errors="replace").partition(" ")
        raise Refused(code.lower(), detail.removesuffix(RETRY), detail.endswith(RETRY))
    if head.startswith(b"$") and head[1:].isdigit():
        end = start + int(head[1:])
        if len(received) < end + 2:
            return None
        if received[end:] == b"\r\n":
            return received[start:end].decode("ascii").split()
    raise ValueError(repr(received[:80]))


def read_batch(words: list[str]) -> Batch:
    if len(words) < 4 or words[1] not in ("now", "later") or words[2] not in ("runs", "text"):
        raise ValueError(f"{words[:4]} is not a batch")
    lifetime, asks_ahead, rest = int(words[0]) / 1000, words[1] == "now", words[:2:-1]
    if words[2] == "text":
        return Batch(lifetime, asks_ahead, False, rest)
    ids: list[int] = []
    numbers = [int(word) for word in rest]
    for count, first in zip(numbers[::2], numbers[1::2], strict=True):
        if not (0 < count <= LONGEST_RUN and 0 <= first <= 2**63 - count):
            raise ValueError(f"{first} {count} is not a run")
        ids += range(first + count - 1, first - 1, -1)
    return Batch(lifetime, asks_ahead, True, ids)


def read_strip(words: list[str]) -> Strip:
    if len(words) != 10 or words[0] != "strip" or not "".join(words[1:]).isdigit():
        raise ValueError(f"{words[:10]} is not a strip")
    strip = Strip(*map(int, words[1:]))
    start_ms, tick_ms, ticks, first, stride, width, phase, step, modulus = strip
    if (
        not (tick_ms and ticks and modulus and 0 < width <= LONGEST_RUN)
        or first + ticks * stride + modulus + width > 2**63
        or max(start_ms + ticks * tick_ms, phase + ticks * step) >= 2**63
    ):
        raise ValueError(f"{strip} is out of range")
    return strip


def read_code(words: list[str]) -> str:
    (code,) = words
    return code


def read_bound(words: list[str]) -> Any:
    form, id_ = words
    return int(id_) if form == "integer" else id_


def read_contents(words: list[str]) -> Contents:
    members = dict(zip(words[::2], words[1::2], strict=True))
    if "id" not in members:
        raise ValueError(f"{words} has no ID")

    def number(name: str) -> int | None:
        return int(members[name]) if name in members else None

    # Past the year 9999 there is no `time`, and no `datetime` either.
    unix_ms = number("unix_ms") if "time" in members else None
    return Contents(
        id=members["id"],
        time=None if unix_ms is None else EPOCH + unix_ms * MILLISECOND,
        day=members.get("day"),
        machine_id=number("machine_id"),
        sequence=number("sequence"),
        counter=members.get("counter"),
        tail=number("tail"),
        uuid=members.get("uuid"),
    )


def to_unix_ms(time: datetime) -> int:
    if time.utcoffset() is None:
        raise ValueError(f"{time} has no time zone")
    return (time - EPOCH) // MILLISECOND
