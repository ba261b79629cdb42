"""Kinds that are unique by chance, on a sidecar whose clock was fast."""

import json
import time

from harness import Clock, Pool

GENERATORS = {
    "uuid": {"kind": "uuid7"},
    "ulid": {"kind": "ulid"},
    "rising": {"kind": "mulsid", "mode": "monotonic"},
    "drawn": {"kind": "mulsid", "mode": "random"},
}


def test_ids_follow_a_clock_that_was_set_back_by_hours(local_pool: Pool, clock: Clock) -> None:
    local_pool.apply({"machine_ids": "0", "generators": GENERATORS})
    clock.set_offset(7200)
    sidecar = local_pool.start(clock=clock)

    def hours_ahead(name: str) -> int:
        decoded = local_pool.run("decode", name, *sidecar.ids(name), "--socket", sidecar.socket)
        return round(float(json.loads(decoded.stdout)["unix_ms"] / 1000 - time.time()) / 3600)

    assert [hours_ahead(name) for name in GENERATORS] == [2] * 4
    clock.set_offset(0)
    assert [hours_ahead(name) for name in GENERATORS] == [0] * 4
