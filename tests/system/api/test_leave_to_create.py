"""A deploy script cannot renew its leave to create, so it cannot start a wiped pool over."""

import re

import pytest

from api.pools import pool_file, versions, wipe
from api.timeline import DAY, Timeline
from harness import released

pytestmark = pytest.mark.api


@pytest.mark.parametrize("is_bare", [False, True], ids=["$(date)", "bare"])
def test_a_computed_date_fails_on_its_second_day_and_the_pinned_one_after_a_wipe(
    timeline: Timeline, is_bare: bool
) -> None:
    def deploy(expect: int) -> str:
        flag = "--create" if is_bare else f"--create={timeline.clock.day()}"
        return pool.apply(pool_file(), flag, expect=expect).stderr

    pool, first_day = timeline.pool, timeline.clock.day()
    deploy(expect=0)
    deploy(expect=0)
    timeline.jump(DAY)
    before = versions(timeline.namespace)
    [pinned] = re.findall(r"^--create (\S+)$", deploy(expect=4), re.MULTILINE)
    assert pinned == first_day == pool.status()["created"]
    assert versions(timeline.namespace) == before

    timeline.jump(DAY)
    pool.apply(pool_file(machine_ids="0-5"), "--create", pinned)
    backup = pool.run("export").stdout
    wipe(timeline.namespace)
    assert "sideflake recover" in pool.apply(pool_file(), "--create", pinned, expect=4).stderr
    assert versions(timeline.namespace) == {}

    pool.run("recover", "-", stdin=backup)
    assert pinned in deploy(expect=4)


def test_a_pool_of_the_last_release_adopts_the_first_date_that_it_sees(timeline: Timeline) -> None:
    pool = timeline.pool
    pool.program = released.binary()
    pool.apply(pool_file())
    pool.program = None
    timeline.jump(30 * DAY)
    pool.apply(pool_file(), "--create")
    adopted = timeline.clock.day()

    timeline.jump(DAY)
    assert f"--create {adopted}\n" in pool.apply(pool_file(), "--create", expect=4).stderr


def test_always_holds_on_any_day(timeline: Timeline) -> None:
    for _ in range(2):
        timeline.pool.apply(pool_file(), "--create", "always")
        timeline.jump(40 * DAY)
        timeline.pool.apply(pool_file(), "--create", "always")
        assert timeline.pool.status()["created"] is None
        wipe(timeline.namespace)
