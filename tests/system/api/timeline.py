"""A pool whose minutes and months pass at once, for its sidecars, commands and store alike."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

from api.proxy import Proxy
from api.traffic import Ledger, assert_unique
from harness import Clock, Namespace, Pool, Sidecar, until

T = TypeVar("T")
MINUTE, HOUR, DAY = 60, 3600, 86400
# With the default settings.
BEAT, ROUND, QUARANTINE = 6, MINUTE, 10 * MINUTE + 30


class Timeline:
    """Begins at noon in UTC. Time runs fast in its waits, so the default settings will do."""

    def __init__(self, scratch: Path, namespace: Namespace) -> None:
        self.namespace = namespace
        self.pool = Pool.kubernetes(scratch, namespace)
        self.proxy = Proxy(namespace.server, self.pool.folder)
        self.clock = Clock(self.pool.folder / "clock", monotonic=True)
        self.pool.env |= self.proxy.env | self.clock.env

    def __enter__(self) -> Self:
        self._exits = ExitStack()
        self._exits.enter_context(self.proxy)
        self._exits.enter_context(self.pool)
        noon = (datetime.now(UTC) + timedelta(days=1)).replace(hour=12, minute=0, second=0)
        self.jump(noon.timestamp() - self.clock.time())
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def jump(self, seconds: float) -> None:
        """In one step. To a sidecar that runs, a long one is like a time with no store."""
        until("the calls in flight", self.proxy.is_idle, interval=0.002)
        self.clock.step(seconds)
        self.proxy.date_offset = self.clock.offset
        # Timers that a step has passed fire only when the process wakes.
        for sidecar in self.pool.pulse_pods + self.pool.sidecars:
            if sidecar.process.poll() is None:
                sidecar.probe("/livez")
        time.sleep(0.005)

    def run(self, seconds: float) -> None:
        """In steps that are too short to time a call out."""
        end = self.clock.time() + seconds
        while self.clock.time() < end:
            self.jump(1)

    def until(self, what: str, probe: Callable[[], T | None], within: float = 2 * MINUTE) -> T:
        end = self.clock.time() + within
        while not (value := probe()):
            assert self.clock.time() < end, f"waited {within} s for {what}"
            self.jump(1)
            time.sleep(0.02)
        return value

    def start(self, *args: str) -> Sidecar:
        """Waits as a pod does for its start, which a frozen counter does not hold back."""
        return self._started(self.pool.spawn(*args))

    def start_pulse_pod(self) -> Sidecar:
        return self._started(self.pool.spawn_pulse_pod())

    def kill_all(self) -> None:
        for sidecar in self.pool.pulse_pods + self.pool.sidecars:
            sidecar.kill()

    def served(self, sidecar: Sidecar, generator: str, count: int = 1) -> list[str]:
        def attempt() -> list[str]:
            reply = sidecar.ask(generator, count)
            return reply.text.split() if reply.status == 200 else []

        return self.until(f"IDs from {generator}", attempt)

    def refused(self, sidecar: Sidecar, generator: str, words: str) -> str:
        """Waits for a refusal with these words, and gives its detail. An ID fails the test."""

        def attempt() -> str | None:
            reply = sidecar.ask(generator)
            assert reply.code, f"{generator} gave {reply.text}"
            return reply.json()["detail"] if words in reply.text else None

        return self.until(f"{words} from {generator}", attempt)

    def draw(self, ledger: Ledger, sidecar: Sidecar, times: int = 1) -> None:
        """Takes 10,000 IDs of each of the ledger's generators, so many times."""
        for generator, ids in ledger.ids.items():
            for _ in range(times):
                ids += self.served(sidecar, generator, 10_000)
            assert_unique(ids)

    def pulse(self) -> Any:
        return self.pool.status()["pulse"]

    def counter(self, generator: str) -> Any:
        [found] = (it for it in self.pool.status()["counters"] if it["generator"] == generator)
        return found

    def _started(self, sidecar: Sidecar) -> Sidecar:
        sidecar.wait_serving()
        self.until("the start", lambda: sidecar.probe("/readyz?startup").status == 200)
        return sidecar
