"""Many real sidecars on one API server: starting, contending, waiting, and short lives."""

import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from footprint import store_calls
from rig import Rig, mebibytes, print_table

from api.proxy import Fault, Proxy
from harness import Namespace, Pool, Sidecar, until

Row = list[str]
SIDECARS = 300
RATE = 20
# Long enough for every sidecar to use up its stock of a `counter`.
LOAD_SECONDS = 60
WAITERS = 50
WAIT_SECONDS = 15


def fleet(rig: Rig) -> None:
    parts = (contention, many_generators, full_pool, slow_store, jobs, denied_words)
    print_table(["work", "measured"], (row for part in parts for row in part(rig)))


def install(pool: Pool, config: dict[str, Any]) -> None:
    """As the chart does."""
    pool.apply(config)
    pool.start_pulse_pod()


def start_all(pool: Pool, count: int, *args: str) -> tuple[list[Sidecar], str]:
    began = time.monotonic()
    sidecars = [pool.spawn(*args) for _ in range(count)]
    for sidecar in sidecars:
        sidecar.wait_ready(300)
    seconds = time.monotonic() - began
    calls = sum(map(store_calls, sidecars)) / count
    return sidecars, f"{calls:.1f} requests each, in {seconds:.1f} s"


def total(sidecars: Sequence[Sidecar], name: str, **labels: str) -> float:
    return sum(each.metrics().total(name, **labels) for each in sidecars)


def contention(rig: Rig) -> list[Row]:
    rows = []
    with rig.pool() as pool:
        install(pool, {"machine_ids": "0-511"})
        sidecars, start = start_all(pool, SIDECARS)
        rows.append([f"{SIDECARS} sidecars start at once", start])
        rows.append(go_busy(sidecars, "code"))
        for sidecar in sidecars:
            sidecar.kill()
    with rig.pool() as pool:
        install(pool, {"generators": {"counter": {"kind": "counter"}}})
        # One by one, so that no race at the start has made their blocks grow.
        rows.append(go_busy([pool.start() for _ in range(SIDECARS)], "counter"))
    return rows


def go_busy(sidecars: Sequence[Sidecar], generator: str) -> Row:
    def reservations() -> list[float]:
        name = "counter_reservations_total"
        return [total(sidecars, name, result=result) for result in ("ok", "conflict")]

    before, request = reservations(), f"NEXT {generator}\r\n".encode()
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in sidecars]
        for client, sidecar in zip(clients, sidecars, strict=True):
            client.connect(str(sidecar.socket))
        began = time.monotonic()
        for turn in range(RATE * LOAD_SECONDS):
            time.sleep(max(0, began + turn / RATE - time.monotonic()))
            for client in clients:
                client.sendall(request)
                with suppress(BlockingIOError):
                    client.recv(65536, socket.MSG_DONTWAIT)
        rate = RATE * LOAD_SECONDS / (time.monotonic() - began)
        time.sleep(2)
    writes, conflicts = (now - then for now, then in zip(reservations(), before, strict=True))
    refusals, issued = (
        total(sidecars, "requests_refused_total"),
        total(sidecars, "ids_issued_total"),
    )
    return [
        f"{len(sidecars)} idle sidecars each begin to issue {rate:.0f} of `{generator}` a second",
        (
            f"{issued:,.0f} IDs, {refusals:.0f} refusals; "
            f"{conflicts:,.0f} conflicts for {writes:,.0f} writes"
        ),
    ]


def many_generators(rig: Rig) -> list[Row]:
    rows = []
    for naming, args in (("", ()), (", and each names two", ("--generators", "c0,c1"))):
        with rig.pool() as pool:
            install(pool, {"generators": {f"c{number}": {"kind": "code"} for number in range(99)}})
            sidecars, start = start_all(pool, 20, *args)
            memory = max(mebibytes(each, "VmHWM") for each in sidecars)
            work = f"20 sidecars start with 99 `code` generators{naming}"
            rows.append([work, f"{start}; at most {memory:.1f} MiB"])
    return rows


def full_pool(rig: Rig) -> list[Row]:
    rows = []
    for state, spec in (("quarantined", {}), ("held", {"holderIdentity": "another"})):
        with rig.pool() as pool:
            install(pool, {"machine_ids": "0-1023"})
            holder = pool.start()
            namespace = Namespace(rig.server, pool.env["SIDEFLAKE_NAMESPACE"])
            ceiling = {"sideflake/ceiling": str(time.time_ns() // 1_000_000 + 3_600_000)}
            for machine in set(range(1024)) - {holder.status()["machine_id"]}:
                # The stamp stays sideflake's, so these pass for its own writes.
                taken = {"metadata": {"annotations": ceiling}, "spec": spec}
                namespace.patch("leases", f"sideflake-default-{machine}", taken)
            work = f"{WAITERS} sidecars wait on a pool of 1,024, all but one {state}"
            rows.append([work, wait_for_release(pool, holder)])
    return rows


def wait_for_release(pool: Pool, holder: Sidecar) -> str:
    waiters = [pool.spawn() for _ in range(WAITERS)]
    until("the first pass", lambda: all(each.events("is full") for each in waiters), 300, 1)
    before, began = sum(map(store_calls, waiters)), time.monotonic()
    time.sleep(WAIT_SECONDS)
    rate = (sum(map(store_calls, waiters)) - before) / WAITERS / (time.monotonic() - began)
    holder.stop()
    released = time.monotonic()
    until("a claim", lambda: any(each.events("claimed") for each in waiters), 600, 0.2)
    seconds = time.monotonic() - released
    return f"{rate:.1f} requests a second each; the one was taken {seconds:.1f} s after its release"


def slow_store(rig: Rig) -> list[Row]:
    with rig.pool() as pool, Proxy(rig.server, rig.folder) as proxy:
        install(pool, {"generators": {"code": {"kind": "code"}, "row": {"kind": "counter"}}})
        sidecar = pool.start(env=proxy.env)
        # Long enough for the pulse to need another reading.
        time.sleep(11)
        proxy.delay = 1.5
        proxy.fail(Fault.DELAY)
        tries = 1
        while sidecar.ask("row", 200).code and tries < 15:
            tries += 1
            time.sleep(1)
        proxy.fail()
        codes = 0
        while not sidecar.ask("code", 100).code:
            codes += 100
    return [
        [
            "The API server takes 1.5 s, and a batch is retried each second",
            f"served at try {tries}",
        ],
        ["An idle sidecar in an outage", f"{codes:,} codes"],
    ]


def jobs(rig: Rig) -> list[Row]:
    with rig.pool() as pool:
        install(pool, {"generators": {"pin": {"kind": "code", "alphabet": "digits", "length": 6}}})
        values = []
        for _ in range(50):
            job = pool.start()
            values += [int(job.decode("pin", job.ids("pin")[0])["counter"]) for _ in range(100)]
            job.stop()
        used = int(pool.status()["counters"][0]["next"]) - min(values)
    return [["50 Jobs take 100 six-digit codes each", f"{used / len(values):.1f} times that used"]]


def denied_words(rig: Rig) -> list[Row]:
    def generator(number: int) -> dict[str, Any]:
        words = (f"{(number * 1000 + word) * 2654435761 % 16**6:06x}" for word in range(1000))
        return {"kind": "code", "deny": list(words)}

    with rig.pool() as pool:
        install(pool, {"generators": {f"c{number}": generator(number) for number in range(10)}})
        memory = mebibytes(pool.start(), "VmHWM")
    return [["Ten generators with 1,000 denied words each", f"at most {memory:.1f} MiB"]]
