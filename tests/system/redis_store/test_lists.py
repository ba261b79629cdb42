"""`advance --past-ids` for the kinds whose codes Redis keeps."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import Pool, RedisServer, cli, until
from redis_store.pool_file import CLAIMS, key, pool_file

PIN = {"pin": {"kind": "random", "alphabet": "digits", "length": 6}}


def taken(redis: RedisServer, name: str) -> set[str]:
    return {code for code in redis.cli("hkeys", key(name)).split() if not code.startswith("#")}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_line_that_cannot_collide_is_counted_and_passed_over(
    pool: Pool, redis_server: RedisServer, name: str
) -> None:
    pool.apply(pool_file(CLAIMS))
    listed = "abc123\nmy-blog-post\nXYZ789\n"
    dry = pool.run("advance", name, "--past-ids", "-", "--dry-run", stdin=listed)
    assert "2 codes would be marked" in dry.stdout
    assert redis_server.cli("hkeys", key(name)) == "#record"
    outcome = pool.run("advance", name, "--past-ids", "-", stdin=listed)
    assert '1 line cannot collide and is passed over (line 2: "my-blog-post")' in outcome.stderr
    assert taken(redis_server, name) == {"abc123", "XYZ789"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("123456,https://example.org", "several columns"),
        ("https://example.org/123456", "among other text"),
        ("1.23E+05", "spreadsheet"),
    ],
)
def test_a_line_that_hides_a_code_mends_nothing(
    pool: Pool, redis_server: RedisServer, line: str, cause: str
) -> None:
    pool.apply(pool_file(PIN))
    redis_server.cli("flushall")
    outcome = pool.run("advance", "pin", "--past-ids", "-", stdin=f"654321\n{line}\n", expect=2)
    assert "line 2" in outcome.stderr
    assert cause in outcome.stderr
    pool.run("advance", "pin", "--past-ids", "-", stdin="other\ncodes\n", expect=2)
    assert redis_server.cli("dbsize") == "0"


def test_a_code_that_lost_its_leading_zeros_is_still_taken(
    pool: Pool, redis_server: RedisServer
) -> None:
    pool.apply(pool_file(PIN))
    pool.run("advance", "pin", "--past-ids", "-", stdin="654321\n4321\n")
    assert taken(redis_server, "pin") == {"654321", "004321"}


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_memory_does_not_grow_with_the_list(
    pool: Pool, redis_server: RedisServer, line_end: str
) -> None:
    pool.apply(pool_file(CLAIMS))
    command = [str(cli.binary()), "advance", "link", "--past-ids", "-"]
    with subprocess.Popen(command, env=cli.environment(pool.env), stdin=subprocess.PIPE) as child:

        def peak_kib_after(codes: range) -> int:
            assert child.stdin
            child.stdin.write("".join(f"{code:06}{line_end}" for code in codes).encode())
            child.stdin.flush()
            # Up to one batch waits for more lines.
            until("codes", lambda: int(redis_server.cli("hlen", key("link"))) > codes.stop - 20_000)
            status = Path(f"/proc/{child.pid}/status").read_text()
            return int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

        early, late = peak_kib_after(range(50_000)), peak_kib_after(range(50_000, 200_000))
    assert child.returncode == 0
    assert redis_server.cli("hlen", key("link")) == "200002"
    # Kept in memory, the later codes would take over 8,000 KiB.
    assert late - early < 3000
