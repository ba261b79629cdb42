"""Real sidecars fight over too few machine IDs while everything around them fails.

Every ID of every strip counts as issued, as if its client had made them all.
FAULT_SEED repeats the choice of faults, though not their timing.
"""

import os
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException
from itertools import groupby
from operator import itemgetter

import numpy as np
import pytest
from numpy.typing import NDArray

from api.pools import GENERATORS, lease_name, pool_file
from api.proxy import Call, Fault, Proxy
from api.traffic import served
from harness import Clock, Namespace, Pool, Sidecar, Strip, StripTaker, UnixConnection, until

pytestmark = pytest.mark.api

IDS, IDS_IN_STRIPS, SECONDS, EACH_FAULT = 50_000_000, 10_000_000, 60, 5
STRIP_TAKERS = 3
PODS, MACHINE_IDS, LEASE_SECONDS = 5, 4, 4
CALL_FAULTS = [fault for fault in Fault if fault not in (Fault.NONE, Fault.SILENCE)]
POD_FAULTS = ["SIGKILL", "SIGTERM", "SIGSTOP", "clock back", "clock ahead", "partition", "deletion"]
CLEAN_REFUSALS = {"no_lease", "clock_backward", "clock_ahead", "store_unavailable", "overloaded"}

Ids = NDArray[np.uint64]


class Pod:
    """A sidecar that is restarted when it ends, with its own clock, network and client."""

    def __init__(self, pool: Pool, proxy: Proxy, clock: Clock, seed: int) -> None:
        self.pool, self.proxy, self.clock = pool, proxy, clock
        self.random = random.Random(seed)
        self.batches: dict[tuple[Sidecar, str], list[Ids]] = defaultdict(list)
        self.strips: dict[Sidecar, list[Strip]] = defaultdict(list)
        self.issued = self.issued_in_strips = 0
        self.refusals: Counter[str] = Counter()
        self.suffered: Counter[str] = Counter()
        proxy.rule = self._flaky
        self._restart()

    def ask_until(self, done: threading.Event) -> None:
        while not done.wait(0.01):
            sidecar = self.sidecar
            with (
                suppress(OSError, HTTPException),
                closing(UnixConnection(sidecar.socket)) as connection,
            ):
                for generator in GENERATORS:
                    self._ask(sidecar, connection, generator)

    def take_strips_until(self, done: threading.Event) -> None:
        while not done.wait(0.05):
            sidecar = self.sidecar
            with suppress(OSError), ExitStack() as stack:
                takers = [stack.enter_context(StripTaker(sidecar)) for _ in range(STRIP_TAKERS)]
                while not done.wait(0.05):
                    for taker in takers:
                        if strip := taker.keep_ahead(self.clock.time()):
                            self.strips[sidecar].append(strip)
                            self.issued_in_strips += strip.ticks * strip.width

    def suffer_until(self, done: threading.Event, namespace: Namespace) -> None:
        while True:
            for fault in self.random.sample(POD_FAULTS, len(POD_FAULTS)):
                if done.wait(self.random.uniform(2, 5)):
                    return
                assert self.sidecar.process.poll() is None, self.sidecar.log()
                self._suffer(fault, namespace)
                self.suffered[fault] += 1

    def _suffer(self, fault: str, namespace: Namespace) -> None:
        # Some end within the lease, and some outlast it.
        length = self.random.uniform(0.2, 1.5 * LEASE_SECONDS)
        match fault:
            case "SIGKILL":
                self.sidecar.kill()
                self._restart()
            case "SIGTERM":
                self.sidecar.stop()
                self._restart()
            case "SIGSTOP":
                self.sidecar.pause()
                time.sleep(length)
                # It may wake believing that no time has passed.
                self.clock.set_offset(self.random.choice([0, -length]))
                self.sidecar.resume()
                time.sleep(0.5)
            case "clock back" | "clock ahead":
                size = self.random.choice([0.005, 0.5, 1.5, 5, 3600])
                self.clock.step(size if fault == "clock ahead" else -size)
                time.sleep(length / 2)
            case "partition":
                self.proxy.fail(Fault.SILENCE)
                time.sleep(length)
                self.proxy.heal()
                self.proxy.rule = self._flaky
            case "deletion":
                name = lease_name(self.random.randrange(MACHINE_IDS))
                reply = namespace.server.request("DELETE", namespace.path("leases", name))
                assert reply.status in (200, 404)
        self.clock.set_offset(self.random.uniform(-0.8, 0.8))

    def _restart(self) -> None:
        self.sidecar = self.pool.spawn(clock=self.clock, env=self.proxy.env).wait_serving()

    def _flaky(self, call: Call) -> Fault:
        if self.random.random() > 0.15:
            return Fault.NONE
        fault = self.random.choice(CALL_FAULTS)
        needs_a_commit = fault in (Fault.TIMEOUT_AFTER_COMMIT, Fault.COMMIT_AFTER_TIMEOUT)
        return fault if call.writes or not needs_a_commit else Fault.NONE

    def _ask(self, sidecar: Sidecar, connection: UnixConnection, generator: str) -> None:
        count = self.random.choice([1, 10_000, 10_000, self.random.randint(2, 10_000)])
        reply = connection.ask(f"/v1/ids/{generator}?count={count}")
        if reply.code:
            self.refusals[reply.code] += 1
            return
        # A code and its newline are eight bytes.
        ids = (
            np.frombuffer(reply.body, np.uint64)
            if generator == "code"
            else np.fromstring(reply.body, np.uint64, sep="\n")
        )
        assert len(ids) == count
        self.batches[sidecar, generator].append(ids)
        self.issued += count


def test_fifty_million_ids_under_faults_hold_no_duplicate(
    kube_pool: Pool,
    namespace: Namespace,
    new_proxy: Callable[[], Proxy],
    capsys: pytest.CaptureFixture[str],
) -> None:
    seed = int(os.environ.get("FAULT_SEED", random.randrange(10**6)))
    print(f"FAULT_SEED={seed}")
    settings = {"lease_duration": f"{LEASE_SECONDS}s", "max_clock_skew": "2s"}
    kube_pool.apply(pool_file(machine_ids=f"0-{MACHINE_IDS - 1}", **settings))
    kube_pool.start_pulse_pod()
    pods = [
        Pod(kube_pool, new_proxy(), Clock(kube_pool.folder / f"clock-{n}"), seed + n)
        for n in range(PODS)
    ]

    seconds = run_faults(pods, namespace)
    heal_and_demand_progress(kube_pool, pods)

    issued = {generator: count_unique(pods, generator) for generator in GENERATORS}
    refusals = sum((pod.refusals for pod in pods), Counter[str]())
    in_strips = sum(pod.issued_in_strips for pod in pods)
    assert sum(issued.values()) - in_strips >= IDS
    assert in_strips >= IDS_IN_STRIPS
    assert all(issued.values())
    assert refusals.keys() <= CLEAN_REFUSALS
    with capsys.disabled():
        print(f"\n{sum(issued.values()):,} IDs in {seconds:.0f} s, no duplicate: {issued}")
        strips = sum(len(each) for pod in pods for each in pod.strips.values())
        print(f"{in_strips:,} of them in {strips:,} strips")
        print(f"{len(kube_pool.sidecars)} processes, seed {seed}, refusals: {dict(refusals)}")
        print(f"{faults(pods).total():,} faults: {dict(faults(pods))}")


def run_faults(pods: list[Pod], namespace: Namespace) -> float:
    began, done = time.monotonic(), threading.Event()
    kinds = POD_FAULTS + [fault.value for fault in CALL_FAULTS]

    def enough() -> bool:
        seen = faults(pods)
        return (
            time.monotonic() - began >= SECONDS
            and sum(pod.issued for pod in pods) >= IDS
            and sum(pod.issued_in_strips for pod in pods) >= IDS_IN_STRIPS
            and all(seen[kind] >= EACH_FAULT for kind in kinds)
        )

    with ThreadPoolExecutor(3 * PODS) as threads:
        tasks = [threads.submit(pod.ask_until, done) for pod in pods]
        tasks += [threads.submit(pod.take_strips_until, done) for pod in pods]
        tasks += [threads.submit(pod.suffer_until, done, namespace) for pod in pods]
        try:
            until("enough IDs", lambda: enough() or any(t.done() for t in tasks), 900, interval=1)
        finally:
            done.set()
    for task in tasks:
        task.result()
    return time.monotonic() - began


def heal_and_demand_progress(pool: Pool, pods: list[Pod]) -> None:
    pool.apply({"machine_ids": f"0-{2 * PODS}"})
    for pod in pods:
        pod.proxy.heal()
        pod.clock.set_offset(0)
    for pod in pods:
        for generator in GENERATORS:
            served(pod.sidecar, generator)


def count_unique(pods: list[Pod], generator: str) -> int:
    by_process = {
        key[0]: np.concatenate(pod.batches.pop(key))
        for pod in pods
        for key in list(pod.batches)
        if key[1] == generator
    }
    if generator == "snowflake":
        for ids in by_process.values():
            assert np.all(ids[1:] > ids[:-1]), "a sidecar's IDs must only rise"
        for pod in pods:
            for sidecar, strips in pod.strips.items():
                asked = by_process.get(sidecar, np.empty(0, np.uint64))
                by_process[sidecar] = np.sort(np.concatenate([asked, *map(Strip.ids, strips)]))
        assert_one_holder_at_a_time(by_process)
    assert repeats(list(by_process.values())) == 0, f"{generator} IDs repeat"
    return sum(map(len, by_process.values()))


def assert_one_holder_at_a_time(by_process: dict[Sidecar, Ids]) -> None:
    """Two holders of one machine ID seldom meet in one millisecond, but their IDs interleave."""
    used = sorted(
        (tick & 1023, tick >> 10, index)
        for index, ids in enumerate(by_process.values())
        for tick in distinct(ids >> np.uint64(12)).tolist()
    )
    assert len({(machine, ms) for machine, ms, _ in used}) == len(used), "two holders share a tick"
    released = [sidecar.process.returncode == 0 for sidecar in by_process]
    turns = [
        (machine, holder, [ms for _, ms, _ in run])
        for (machine, holder), run in groupby(used, itemgetter(0, 2))
    ]
    for before, (machine, holder, _), after in zip(turns, turns[1:], turns[2:], strict=False):
        if before[:2] == after[:2] and before[0] == machine and not released[holder]:
            # A holder that does not release keeps its machine ID for a whole lease.
            assert after[2][0] - before[2][-1] > LEASE_SECONDS * 1000, f"{machine} had two holders"


def distinct(rising: Ids) -> Ids:
    return np.append(rising[:-1][rising[:-1] != rising[1:]], rising[-1])


def repeats(parts: list[Ids]) -> int:
    merged = np.concatenate(parts)
    merged.sort()
    return int(np.count_nonzero(merged[1:] == merged[:-1]))


def faults(pods: list[Pod]) -> Counter[str]:
    total: Counter[str] = Counter()
    for pod in pods:
        total.update(dict(pod.suffered))
        total.update({fault.value: times for fault, times in pod.proxy.faults().items()})
    return total
