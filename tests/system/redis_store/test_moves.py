"""Export and import of pools that use Redis."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Pool, RedisServer
from redis_store.asking import hashed, take, wait_for_state
from redis_store.pool_file import BLOCKS, CLAIMS, key, pool_file

pytestmark = pytest.mark.usefixtures("noon")


@pytest.fixture
def target(scratch: Path, redis_server: RedisServer) -> Iterator[Pool]:
    """Another cluster, with the same Redis."""
    with Pool.local(scratch) as target:
        target.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
        yield target


def move(source: Pool, target: Pool, *flags: str, expect: int = 0) -> str:
    """Gives what the import, or else the export that failed, said."""
    request = target.run("import", "--request", "--config", "-", stdin="machine_ids: 8-15").stdout
    export = source.run("export", "--for", "-", *flags, stdin=request, expect=None)
    if export.code != 0:
        assert export.code == expect, export.stderr
        return export.stderr
    return target.run("import", "-", stdin=export.stdout, expect=expect).stderr


def test_two_clusters_share_the_claims_of_one_redis(pool: Pool, target: Pool) -> None:
    pool.apply(pool_file({**CLAIMS, "link": {"kind": "random", "alphabet": "QVWZ", "length": 4}}))
    blue = pool.start()
    codes, code = take(blue, "link", 80), hashed(blue, "content").text
    move(pool, target)
    green = target.start()
    codes += take(green, "link", 80) + take(blue, "link", 80)
    assert len(set(codes)) == 240
    assert hashed(green, "content").text == code


def test_counters_move_within_one_redis(pool: Pool, target: Pool) -> None:
    pool.apply(pool_file(BLOCKS))
    blue = pool.start()
    issued = {name: take(blue, name, 500) for name in BLOCKS}
    assert "--freeze" in move(pool, target, expect=4)
    move(pool, target, "--freeze")
    green = target.start()
    for name, ids in issued.items():
        # The import thaws the one counter for both, which is as safe as any two sidecars.
        wait_for_state(blue, name, "ready")
        ids += take(green, name, 500) + take(blue, name, 500)
        assert len(set(ids)) == 1500


def test_a_repeated_move_leaves_a_shared_counter_running(pool: Pool, target: Pool) -> None:
    pool.apply(pool_file(BLOCKS))
    request = target.run("import", "--request", "--config", "-", stdin="machine_ids: 8-15").stdout
    for _ in range(2):
        export = pool.run("export", "--for", "-", "--freeze", stdin=request).stdout
        target.run("import", "-", stdin=export)
        assert {each["state"] for each in target.status()["counters"]} == {"ok"}


@pytest.mark.parametrize("source_first", [False, True])
def test_a_later_counter_in_a_shared_redis_counts_for_the_target(
    pool: Pool, target: Pool, source_first: bool
) -> None:
    pool.apply(pool_file(BLOCKS))
    move(pool, target, "--freeze")
    later = {"generators": {"later": BLOCKS["row"]}}
    if source_first:
        pool.apply(later)
    target.apply(later)
    ids = take(target.start(), "later", 100)
    pool.apply(later)
    ids += take(target.start(), "later", 100)
    assert len(set(ids)) == 200


def test_writes_and_exports_keep_a_later_versions_fields(
    pool: Pool, redis_server: RedisServer
) -> None:
    def stored(name: str) -> dict[str, str]:
        return dict(json.loads(redis_server.cli("hget", key(name), "#record")))

    names = ("row", "link")
    pool.apply(pool_file({**BLOCKS, **CLAIMS}))
    for name in names:
        redis_server.cli("hset", key(name), "#record", json.dumps(stored(name) | {"later": "kept"}))
    sidecar = pool.start()
    for name in names:
        take(sidecar, name, 100)
    pool.run("advance", "row", "--to", "5000")
    exported = json.loads(pool.run("export", "--freeze").stdout)["counters"]
    for name in names:
        assert (stored(name)["used"], stored(name).get("later")) == ("true", "kept")
        assert exported[name]["later"] == "kept"


def test_counters_move_to_another_redis(pool: Pool, target: Pool, scratch: Path) -> None:
    pool.apply(pool_file(BLOCKS))
    blue = pool.start()
    issued = {name: take(blue, name, 500) for name in BLOCKS}
    with RedisServer(scratch / "other") as other:
        target.env["SIDEFLAKE_REDIS_URL"] = other.url
        move(pool, target, "--freeze")
        green = target.start()
        for name, ids in issued.items():
            assert set(take(green, name, 1000)).isdisjoint(ids)
            wait_for_state(blue, name, "counter_frozen")


def test_claims_do_not_move_to_an_empty_redis(pool: Pool, target: Pool, scratch: Path) -> None:
    pool.apply(pool_file(CLAIMS))
    with RedisServer(scratch / "other") as other:
        target.env["SIDEFLAKE_REDIS_URL"] = other.url
        assert "not in this Redis" in move(pool, target, expect=4)
        assert other.cli("dbsize") == "0"
        other.cli("config", "set", "appendfsync", "everysec")
        assert "appendfsync is everysec" in move(pool, target, expect=4)


@pytest.mark.parametrize("to_another_cluster", [False, True])
def test_everything_moves_with_a_copy_of_the_keys(
    pool: Pool, target: Pool, redis_server: RedisServer, scratch: Path, to_another_cluster: bool
) -> None:
    generators = {**BLOCKS, **CLAIMS, "link": {"kind": "random", "alphabet": "QVWZ", "length": 4}}
    pool.apply(pool_file(generators))
    before = pool.start()
    issued = {name: take(before, name, 100) for name in (*BLOCKS, "link")}
    before.stop()
    with RedisServer(scratch / "other") as other:
        keys = map(key, generators)
        place = ("127.0.0.1", str(other.port), "", "0", "10000")
        assert redis_server.cli("migrate", *place, "copy", "keys", *keys) == "OK"
        home = target if to_another_cluster else pool
        home.env["SIDEFLAKE_REDIS_URL"] = other.url
        if to_another_cluster:
            move(pool, target, "--freeze")
        home.apply()
        after = home.start()
        for name, ids in issued.items():
            assert set(take(after, name, 100)).isdisjoint(ids)


def test_a_new_pool_does_not_take_over_used_keys(pool: Pool, target: Pool) -> None:
    pool.apply(pool_file(BLOCKS))
    take(pool.start(), "voucher")
    assert "have been used" in target.apply(pool_file(BLOCKS), expect=4).stderr
