"""What a sidecar costs apart from its requests: at rest, at start, and to the API server."""

import socket
import statistics
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from rig import Rig, kernel_figure, mebibytes, print_table

from harness import Namespace, Pool, Sidecar

IDLE_SECONDS = 125
STARTS = 41
FLEET = 100
FLEET_SECONDS = 160


def idle(rig: Rig) -> None:
    with rig.pool() as pool:
        pool.apply()
        sidecar = pool.start()
        time.sleep(2)
        tasks = Path(f"/proc/{sidecar.process.pid}/task")
        calls = store_calls(sidecar)
        time.sleep(1)
        samples = []
        for _ in range(IDLE_SECONDS + 1):
            statuses = tasks.glob("*/status")
            samples.append(sum(kernel_figure(each, "voluntary_ctxt_switches") for each in statuses))
            time.sleep(1)
        per_second = enumerate(later - earlier for earlier, later in pairwise(samples))
        woken = ", ".join(f"{count} at {second} s" for second, count in per_second if count)
        print(f"Resident memory: {mebibytes(sidecar, 'VmRSS'):.1f} MiB")
        print(f"In {IDLE_SECONDS} s: {store_calls(sidecar) - calls:.0f} store calls")
        print(f"Wake-ups: {woken}")


def startup(rig: Rig) -> None:
    with rig.pool() as small, rig.pool() as large:
        pools = {16: small, 1024: large}
        for size, pool in pools.items():
            pool.apply({"machine_ids": f"0-{size - 1}"})
            hold_half(Namespace(rig.server, pool.env["SIDEFLAKE_NAMESPACE"]), size)
        times: dict[int, list[float]] = {size: [] for size in pools}
        for _ in range(STARTS):
            for size, pool in pools.items():
                times[size].append(time_to_first_id(pool))
            # A released machine ID is free again from the next second.
            time.sleep(1)
    rows = [
        [f"{size:,}", f"{statistics.median(each):.1f}", f"{max(each):.1f}"]
        for size, each in times.items()
    ]
    print_table(["machine IDs, half of them held", "median ms", "slowest ms"], rows)


def hold_half(namespace: Namespace, size: int) -> None:
    annotations = {"sideflake/ceiling": str(time.time_ns() // 1_000_000 + 3_600_000)}
    held = {"metadata": {"annotations": annotations}, "spec": {"holderIdentity": "another"}}
    for machine in range(0, size, 2):
        namespace.patch("leases", f"sideflake-default-{machine}", held)


def time_to_first_id(pool: Pool) -> float:
    began = time.perf_counter()
    sidecar = pool.spawn()
    with socket.socket(socket.AF_UNIX) as client:
        while True:
            assert time.perf_counter() < began + 10, sidecar.log()
            with suppress(FileNotFoundError, ConnectionRefusedError):
                client.connect(str(sidecar.socket))
                break
            time.sleep(0.0005)
        client.sendall(b"NEXT snowflake\r\n")
        reply = client.recv(512)
    elapsed = time.perf_counter() - began
    assert reply.startswith(b"$"), reply
    sidecar.stop()
    return elapsed * 1000


def load(rig: Rig) -> None:
    with rig.pool() as pool:
        pool.apply()
        sidecars = [pool.spawn() for _ in range(FLEET)]
        for sidecar in sidecars:
            sidecar.wait_ready()
        at_start = sum(map(store_calls, sidecars))
        time.sleep(FLEET_SECONDS)
        renewals = sum(
            each.metrics().total("lease_operations_total", operation="renew") for each in sidecars
        )
        calls = sum(map(store_calls, sidecars)) - at_start
    each = calls / FLEET / FLEET_SECONDS * 60
    print(f"{FLEET} idle sidecars, over {FLEET_SECONDS} s: {each:.1f} requests a minute each")
    per_second = each * 1024 / 60
    print(f"So 1,024 sidecars make {per_second:.0f} requests a second", end=", ")
    print(f"of which {per_second * renewals / calls:.0f} are writes")


def store_calls(sidecar: Sidecar) -> float:
    return sidecar.metrics().total("store_request_duration_seconds_count")
