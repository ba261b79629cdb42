"""A Redis that has forgotten claims."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import pytest

from harness import Pool, RedisServer, Sidecar
from redis_store.asking import hashed, settled, take, wait_for_state
from redis_store.losses import back_up, failed_over, restored
from redis_store.pool_file import CLAIMS, SELDOM, pool_file

POOL = pool_file(
    {**CLAIMS, "link": {"kind": "random", "alphabet": "QVWZ", "length": 4}, "wide": CLAIMS["link"]},
    lease_duration=SELDOM,
)


@contextmanager
def flushed(redis: RedisServer) -> Iterator[None]:
    yield
    redis.cli("flushall")


def is_frozen(sidecar: Sidecar, name: str = "link") -> bool:
    return settled(lambda: sidecar.ask(name)).code == "counter_frozen"


def mend(pool: Pool, codes: list[str], name: str = "link") -> None:
    pool.run("advance", name, "--past-ids", "-", stdin="\n".join(codes))


@pytest.mark.parametrize("loss", [flushed, restored])
def test_lost_claims_freeze_for_everyone_until_they_are_listed(
    pool: Pool,
    redis_server: RedisServer,
    loss: Callable[[RedisServer], AbstractContextManager[None]],
) -> None:
    pool.apply(POOL)
    witness = pool.start()
    issued = take(witness, "link", 100)
    with loss(redis_server):
        issued += take(witness, "link", 100)
    assert is_frozen(witness)
    wait_for_state(witness, "link", "counter_frozen", "advance link --past-ids")
    assert witness.metrics().value("counter_frozen", generator="link") == 1
    pool.apply(POOL)
    newcomer = pool.spawn().wait_serving()
    assert is_frozen(newcomer)

    mend(pool, issued)
    for sidecar in (witness, newcomer):
        wait_for_state(sidecar, "link", "ready")
        issued += take(sidecar, "link", 20)
    assert len(set(issued)) == 240


def test_a_loss_is_noticed_after_others_have_made_up_the_total(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(POOL)
    witness, unaware = pool.start(), pool.start()
    with failed_over(redis_server):
        take(witness, "wide", 3)
    take(unaware, "wide", 10)
    assert is_frozen(witness, "wide")
    assert is_frozen(unaware, "wide")


def test_a_mend_may_leave_out_unused_codes_and_may_itself_be_lost(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(POOL)
    idle, restore = pool.start(), back_up(redis_server)
    used = take(idle, "link", 100)[:60]
    redis_server.cli("flushall")
    mend(pool, used)
    assert set(take(idle, "link", 100)).isdisjoint(used)
    restore()
    assert is_frozen(idle)


def test_a_listed_hash_code_goes_to_no_content(pool: Pool, redis_server: RedisServer) -> None:
    pool.apply(POOL)
    sidecar = pool.start()
    kept = hashed(sidecar, "kept").text.strip()
    with restored(redis_server):
        lost = hashed(sidecar, "lost").text.strip()
    assert hashed(sidecar, "kept").code == "counter_frozen"
    mend(pool, [kept, lost], "digest")
    wait_for_state(sidecar, "digest", "ready")
    assert hashed(sidecar, "kept").text.strip() == kept
    again = hashed(sidecar, "lost")
    assert again.status == 200
    assert again.text.strip() != lost


def test_only_the_word_that_none_was_issued_thaws_without_a_list(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(POOL)
    redis_server.cli("flushall")
    pool.run("advance", "link", "--past-ids", "-", stdin="", expect=2)
    sidecar = pool.spawn().wait_serving()
    assert is_frozen(sidecar)
    pool.run("advance", "link", "--to", "0")
    wait_for_state(sidecar, "link", "ready")
