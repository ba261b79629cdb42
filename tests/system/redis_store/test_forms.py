"""Prefixes, check characters and retirement for the kinds that Redis keeps."""

import hashlib

from redis import Redis

from harness import Pool, RedisServer
from redis_store.asking import hashed, take
from redis_store.pool_file import key, pool_file

GIFT = {"kind": "random", "alphabet": "QVWZ", "length": 2, "check": True, "prefix": "G-"}


def test_listed_ids_with_a_prefix_and_a_check_character_are_taken(pool: Pool) -> None:
    pool.apply(pool_file({"gift": GIFT, "other": GIFT}))
    sidecar = pool.start()
    listed = take(sidecar, "other", 3)
    pool.run("advance", "gift", "--past-ids", "-", stdin="\n".join(listed).lower())
    pipeline = Redis(unix_socket_path=str(sidecar.socket), decode_responses=True).pipeline(False)
    for _ in range(13):
        pipeline.execute_command("NEXT", "gift")
    issued = [each for each in pipeline.execute(raise_on_error=False) if isinstance(each, str)]
    assert len(issued) > 8
    assert len({*issued, *listed}) == len(issued) + 3
    assert all(sidecar.decode("gift", each.lower()) == {"id": each} for each in issued)


def test_a_digest_gets_the_code_of_its_content(pool: Pool) -> None:
    pool.apply(pool_file({"digest": {"kind": "hash", "prefix": "h/"}}))
    sidecar = pool.start()
    client = Redis(unix_socket_path=str(sidecar.socket), decode_responses=True)
    code = hashed(sidecar, "content").text.strip()
    digest = hashlib.sha256(b"content").hexdigest()
    assert client.execute_command("HASHDIGEST", "digest", digest) == code
    assert client.execute_command("HASH", "digest", "content") == code
    assert (code[:2], len(code)) == ("h/", 9)


def test_a_content_keeps_a_code_that_would_be_skipped_today(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(pool_file({"digest": {"kind": "hash", "alphabet": "QVWZ-", "length": 6}}))
    # As 0.1.0 claimed it.
    content, code = "8", "VQVZV-"
    with Redis(port=redis_server.port) as client:
        client.hset(key("digest"), code, hashlib.sha256(content.encode()).digest())
    new = pool.start()
    assert hashed(new, content).text.strip() == code
    assert new.decode("digest", code) == {"id": code}
    fresh = [hashed(new, f"new {number}").text.strip() for number in range(40)]
    assert not [each for each in fresh if each.endswith("-")]


def test_a_retired_generator_frees_the_pool_of_its_redis_and_keeps_its_codes(
    pool: Pool, redis_server: RedisServer
) -> None:
    rest = {"flake": {"kind": "snowflake"}}
    pool.apply(pool_file({"gift": GIFT, **rest}))
    first = take(pool.start(), "gift", 3)
    without_redis = {"SIDEFLAKE_REDIS_URL": ""}
    pool.apply(pool_file(rest), env=without_redis, expect=2)
    pool.run("retire", "gift", env=without_redis)
    pool.apply(pool_file(rest, machine_ids="0-9"), env=without_redis)
    assert pool.start(env=without_redis).ask("gift").code == "unknown_generator"

    pool.apply(pool_file({"gift": GIFT, **rest}))
    assert redis_server.cli("hexists", key("gift"), first[0][2:4]) == "1"
    assert not set(take(pool.start(), "gift", 3)) & set(first)
