"""`random` and `hash`, in spaces small enough to fill."""

import hashlib
import string
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from harness import Pool, RedisServer, Sidecar, until
from redis_store.asking import hashed, settled, take
from redis_store.pool_file import CLAIMS, SELDOM, key, pool_file

# No built-in denied word can be spelled with these letters.
TINY = {"alphabet": "QVWZ", "length": 4}
SPACE = {"".join(letters) for letters in product("QVWZ", repeat=4)}


def drain(sidecar: Sidecar, count: int) -> list[str]:
    codes: list[str] = []
    while (reply := settled(lambda: sidecar.ask("link", count))).status == 200:
        assert len(reply.text.split()) == count
        codes += reply.text.split()
    assert (reply.status, reply.code) == (503, "exhausted")
    return codes


def fullness(sidecar: Sidecar, name: str) -> float:
    return sidecar.metrics().value("space_used_ratio", generator=name)


def test_two_sidecars_race_for_every_random_code(pool: Pool) -> None:
    pool.apply(pool_file({"link": {"kind": "random", **TINY}}))
    sidecars = [pool.start(), pool.start()]
    with ThreadPoolExecutor(8) as threads:
        shares = list(threads.map(drain, sidecars * 4, [1, 1, 1, 1, 2, 2, 5, 5]))
    assert sorted(code for share in shares for code in share) == sorted(SPACE)
    assert [fullness(sidecar, "link") for sidecar in sidecars] == [1, 1]


def test_denied_codes_never_appear_and_the_end_is_exhausted(pool: Pool) -> None:
    tiny = {**TINY, "deny": ["qvw"]}
    pool.apply(pool_file({"link": {"kind": "random", **tiny}, "digest": {"kind": "hash", **tiny}}))
    sidecar, allowed = pool.start(), {code for code in SPACE if "QVW" not in code}
    assert sorted(drain(sidecar, 1)) == sorted(allowed)
    replies = [hashed(sidecar, f"content {number}") for number in range(400)]
    assert {reply.text.strip() for reply in replies if reply.status == 200} == allowed


def test_reserved_words_are_never_claimed(pool: Pool) -> None:
    pool.apply(pool_file({"link": {"kind": "random", "alphabet": "aip", "length": 3}}))
    codes = drain(pool.start(), 1)
    assert "ipa" in codes
    assert "api" not in codes


def test_a_batch_is_all_or_nothing_and_retries_are_bounded(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(pool_file({"link": {"kind": "random", **TINY}}, lease_duration=SELDOM))
    sidecar = pool.start()
    take(sidecar, "link", 192)
    calls = sidecar.metrics().total("store_request_duration_seconds_count", store="redis")
    refusal = sidecar.ask("link", 65)
    assert refusal.code == "exhausted"
    assert "75.0%" in refusal.text
    after = sidecar.metrics().total("store_request_duration_seconds_count", store="redis")
    assert 1 <= after - calls <= 5
    assert redis_server.cli("hlen", key("link")) == str(1 + 192)


def test_the_largest_batch_is_served(pool: Pool) -> None:
    pool.apply(pool_file(CLAIMS))
    assert len(set(take(pool.start(), "link", 10_000))) == 10_000


def test_an_idle_sidecar_reports_how_full_the_space_is(pool: Pool) -> None:
    pool.apply(pool_file({"link": {"kind": "random", **TINY}}))
    busy, idle = pool.start(), pool.start()
    assert fullness(busy, "link") == 0
    take(busy, "link", 64)
    assert fullness(busy, "link") == 0.25
    until("the idle sidecar to look", lambda: fullness(idle, "link") == 0.25)


def test_two_sidecars_agree_on_each_content_and_keep_contents_apart(pool: Pool) -> None:
    pool.apply(pool_file({"digest": {"kind": "hash", **TINY}}))
    sidecars, contents = [pool.start(), pool.start()], [f"content {n}" for n in range(400)]

    def ask_all(sidecar: Sidecar, order: list[str]) -> dict[str, str]:
        replies = {content: hashed(sidecar, content) for content in order}
        assert {reply.code for reply in replies.values()} == {None, "exhausted"}
        return {content: reply.text for content, reply in replies.items() if reply.status == 200}

    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(ask_all, sidecars * 2, [contents] * 2 + [contents[::-1]] * 2)
    assert all(other == first for other in others)
    assert len(set(first.values())) == len(first) > 240
    assert ask_all(pool.start(), contents) == first
    assert fullness(sidecars[0], "digest") == len(first) / len(SPACE)


def test_a_hash_code_is_the_truncated_base62_sha256(pool: Pool) -> None:
    pool.apply(pool_file(CLAIMS))
    number = int.from_bytes(hashlib.sha256(b"content").digest())
    digits = string.digits + string.ascii_letters
    expected = "".join(digits[number // 62**place % 62] for place in reversed(range(6)))
    assert hashed(pool.start(), "content").text == f"{expected}\n"


def test_a_content_keeps_its_code_when_a_word_in_it_is_denied_later(pool: Pool) -> None:
    digest = {"kind": "hash", **TINY}
    pool.apply(pool_file({"digest": digest}))
    code = hashed(pool.start(), "content").text
    pool.apply(pool_file({"digest": {**digest, "deny": [code.strip()]}}))
    assert hashed(pool.start(), "content").text == code


def test_codes_of_an_earlier_system_can_be_marked_as_taken(pool: Pool) -> None:
    pool.apply(pool_file({"link": {"kind": "random", **TINY}}))
    sidecar, taken = pool.start(), sorted(SPACE)[:200]
    pool.run("advance", "link", "--past-ids", "-", stdin="\n".join(taken))
    assert sorted(drain(sidecar, 1)) == sorted(SPACE)[200:]
    assert fullness(sidecar, "link") == 1
