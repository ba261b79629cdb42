"""Node's `nextSync`, which blocks on the connection of the awaited calls."""

from collections.abc import Callable
from pathlib import Path

import pytest

from clients.driver import Driver, Failure
from clients.scripted import Scripted
from clients.test_replies import MALFORMED
from harness import Pool, Sidecar, until


@pytest.fixture
def node(start_client: Callable[..., Driver]) -> Driver:
    return start_client("node")


def test_it_shares_the_buffer_and_reports_its_use(node: Driver, scripted: Scripted) -> None:
    first = scripted.answer(node.open("row"), "sync", "600000 later runs 5 3")
    assert [node.outcome(), node.call("next"), node.call("sync")] == [5, 6, 7]
    second = scripted.answer(node, "sync", f"600000 later runs {2**53 + 1} 1")
    assert node.outcome() == 2**53 + 1
    assert [each.words[2::2] for each in (first, second)] == [["0", "1"], ["3", "1"]]
    assert first.connection is second.connection
    assert node.call("close") is None
    until("the connection to close", first.is_closed)


@pytest.mark.parametrize(("lifetime", "buffered"), [(0, True), (600000, False)])
def test_an_old_batch_serves_only_the_call_that_asked(
    node: Driver, scripted: Scripted, lifetime: int, buffered: bool
) -> None:
    node.open("row", buffered=buffered)
    for first in (1, 500):
        scripted.answer(node, "sync", f"{lifetime} later runs {first} 100")
        assert node.outcome() == first


def test_it_uses_a_batch_that_was_asked_ahead_and_asks_ahead(
    node: Driver, scripted: Scripted
) -> None:
    scripted.answer(node.open("row"), "next", "600000 now runs 1 1")
    assert node.outcome() == 1
    ahead = scripted.expect()
    node.send("sync")
    assert not node.has_spoken(within=0.05)
    ahead.reply("600000 now runs 10 1")
    assert node.outcome() == 10
    scripted.expect().reply("600000 later runs 20 1")
    assert node.call("next") == 20


@pytest.mark.parametrize("buffered", [True, False])
def test_an_awaited_call_keeps_the_reply_that_it_reads(
    node: Driver, scripted: Scripted, buffered: bool
) -> None:
    assert node.open("row", buffered=buffered).call("begin") is None
    awaited = scripted.expect()
    node.send("sync")
    assert not node.has_spoken(within=0.05)
    assert scripted.requests.empty()
    awaited.reply("600000 later runs 10 1")
    scripted.expect().reply("600000 later runs 20 1")
    assert [node.outcome(), node.call("end")] == [20, 10]


def test_it_retries_only_what_is_temporary(node: Driver, scripted: Scripted) -> None:
    node.open("row").send("sync")
    scripted.expect().send(b"-NO_LEASE not yet [retry]\r\n")
    cut = scripted.expect()
    cut.send(b"$17\r\n10 later runs 5")
    cut.hang_up()
    scripted.expect().send(b"-EXHAUSTED for good\r\n")
    assert node.outcome() == Failure("refused", False, "exhausted for good")
    for reply in MALFORMED:
        node.send("sync")
        scripted.expect().send(reply)
        assert node.outcome().type == "unexpected", reply


def test_a_late_reply_is_never_read(node: Driver, scripted: Scripted) -> None:
    node.open("row", timeout=0.5).send("sync")
    unanswered = scripted.expect()
    assert node.outcome().type == "unreachable"
    until("the connection to close", unanswered.is_closed)


def test_it_reads_a_reply_that_is_longer_than_one_read(node: Driver, scripted: Scripted) -> None:
    ids = [f"{at:036}" for at in range(3840)]
    scripted.answer(node.open("uuid4"), "sync", f"600000 later text {' '.join(ids)}")
    assert [node.outcome(), *node.call("batch 3839")] == ids


def test_it_rides_out_a_restart(
    node: Driver, local_pool: Pool, sidecar: Sidecar, socket: Path
) -> None:
    last = node.open("snowflake", buffered=False).call("sync")
    # A killed sidecar leaves its socket behind.
    for end in (Sidecar.stop, Sidecar.kill):
        end(sidecar)
        node.send("sync")
        assert not node.has_spoken(within=0.1)
        sidecar = local_pool.start(socket=socket)
        earlier, last = last, node.outcome()
        assert earlier < last
    assert node.finish() == (0, "", "")
