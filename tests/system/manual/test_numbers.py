"""The SQL of docs/numbers.md, as it stands, on a real PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import until
from node.manual import blocks

TABLE, NEXT = blocks("numbers.md", "Number without gaps, or for each tenant", "sql")
TENANTS = ["acme", "zenith"]
Connection = psycopg.Connection[tuple[int]]


def connect(database: str) -> Connection:
    # A raw cursor takes PostgreSQL's own `$1`.
    return psycopg.connect(host=database, user="postgres", cursor_factory=psycopg.RawCursor)


def take(connection: Connection, tenant: str) -> int:
    [(number,)] = connection.execute(NEXT, [tenant])
    return number


@pytest.fixture(autouse=True)
def table(database: str) -> None:
    with connect(database) as connection:
        connection.execute(TABLE)


def test_concurrent_transactions_leave_no_gap_and_no_duplicate(database: str) -> None:
    def commit_two_in_three(tenant: str) -> list[int]:
        kept = []
        with connect(database) as connection:
            for attempt in range(60):
                number = take(connection, tenant)
                if attempt % 3 == 0:
                    connection.rollback()
                else:
                    connection.commit()
                    kept.append(number)
        return kept

    with ThreadPoolExecutor(8) as threads:
        work = [(tenant, threads.submit(commit_two_in_three, tenant)) for tenant in TENANTS * 4]
    for tenant in TENANTS:
        numbers = [number for owner, done in work if owner == tenant for number in done.result()]
        assert sorted(numbers) == list(range(1, 161))


def test_a_rolled_back_number_goes_to_the_transaction_that_waited(database: str) -> None:
    # `first` closes first, so that a failure leaves no thread waiting for its lock.
    with connect(database) as second, ThreadPoolExecutor(1) as thread, connect(database) as first:
        assert take(first, "acme") == 1
        first.commit()
        assert take(first, "acme") == 2
        assert take(second, "zenith") == 1

        waiting = thread.submit(take, second, "acme")
        blocked = "SELECT 1 FROM pg_locks WHERE NOT granted"
        until("the second to wait", lambda: first.execute(blocked).fetchall())
        first.rollback()
        assert waiting.result() == 2
