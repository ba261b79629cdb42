"""`sideflake status` shows holders that have stopped renewing, doubts and skips."""

import json

import pytest

from api.pools import pool_file
from api.proxy import Proxy
from api.timeline import MINUTE, Timeline
from harness import Clock, Pool, binary, released, until

pytestmark = pytest.mark.api


def overdue(pool: Pool, env: dict[str, str] | None = None) -> dict[str, bool]:
    leases = json.loads(pool.run("status", "--json", env=env).stdout)["leases"]
    return {lease["holder"]: lease["overdue"] for lease in leases if lease["state"] == "held"}


def test_killed_holders_of_both_versions_are_overdue_whatever_the_commands_clock(
    kube_pool: Pool, proxy: Proxy, clock: Clock
) -> None:
    # A killed holder is overdue after 8 s, and its machine ID is free after 30.
    kube_pool.apply(pool_file(lease_duration="30s"))

    sidecars = []
    for program in [released.binary(), binary()] * 2:
        kube_pool.program = program
        sidecars.append(kube_pool.start())
    holders = [sidecar.status()["holder"] for sidecar in sidecars]
    assert overdue(kube_pool) == dict.fromkeys(holders, False)
    assert "overdue" not in kube_pool.run("status").stdout

    for sidecar in sidecars[:2]:
        sidecar.kill()
    expected = dict(zip(holders, [True, True, False, False], strict=True))
    until("the missed renewals", lambda: overdue(kube_pool) == expected, interval=0.5)
    for offset in (3600, -3600):
        clock.set_offset(offset)
        assert overdue(kube_pool, proxy.env | clock.env) == expected
    lines = kube_pool.run("status").stdout.splitlines()
    assert sum(line.startswith("overdue: ") for line in lines) == 1
    for holder in holders:
        (row,) = (line for line in lines if holder in line and line[0].isdigit())
        assert ("held (overdue)" in row) == expected[holder]


def test_status_shows_a_doubt_and_a_skip(timeline: Timeline) -> None:
    pool = timeline.pool
    pool.apply(pool_file())
    timeline.start().kill()
    timeline.jump(4 * MINUTE)
    assert timeline.pulse()["silent_for_ms"]
    assert all(counter["skip_pending_for_ms"] > 0 for counter in pool.status()["counters"])
    text = pool.run("status").stdout
    assert all(line in text for line in ("pulse: held by pod-0", "been silent", "row will skip"))

    timeline.served(timeline.start(), "row")
    assert timeline.pulse()["last_doubt"]
    text = pool.run("status").stdout
    assert "of silence in all" in text
    assert "row has skipped" in text
    assert "row will skip" not in text
