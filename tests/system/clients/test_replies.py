"""Every client against a stand-in, which shows what it sends and gives it odd replies."""

import time
from collections.abc import Callable

import pytest

from clients.driver import Driver, Failure
from clients.scripted import Scripted, bulk
from harness import until

MALFORMED = [
    *(
        bulk(text)
        for text in (
            "",
            "10 later runs",
            "10 later text ",
            "10 later runs 5",
            "10 later runs 5 0",
            "10 later runs 5 2 9",
            "10 later runs -5 2",
            "10 later runs five 2",
            "10 later runs 5 99999999999",
            f"10 later runs {2**63 - 1} 2",
            "ten later runs 5 2",
            "10 later pairs 5 2",
            "10 soon runs 5 2",
        )
    ),
    b"$15\r\n10 later runs 5 20\r\n",
    b"$17\r\n10 later runs 5 2\r\n$17\r\n10 later runs 7 2\r\n",
    b"$-1\r\n",
    b"+OK\r\n",
    b"HTTP/1.1 400 Bad Request\r\n\r\n",
]


def test_it_uses_up_a_batch_and_reports_that(client: Driver, scripted: Scripted) -> None:
    started = time.monotonic()
    first = scripted.answer(client.open("row"), "next", "600000 later runs 5 2 90 2")
    assert [*first.words[:3], first.words[4]] == ["TAKE", "row", "0", "1"]
    assert [client.outcome(), client.call("next"), client.call("batch 1")] == [5, 6, [90]]
    time.sleep(0.05)
    second = scripted.answer(client, "batch 6", "600000 later runs 100 2")
    assert [second.words[2], second.words[4]] == ["4", "5"]
    assert 50_000 <= int(second.words[3]) <= (time.monotonic() - started) * 1e6
    third = scripted.expect()
    third.reply(f"600000 later runs {2**63 - 4} 4")
    assert [third.words[2], *third.words[4:]] == ["2", "3"]
    assert client.outcome() == [91, 100, 101, 2**63 - 4, 2**63 - 3, 2**63 - 2]
    assert client.call("next") == 2**63 - 1
    assert first.connection is third.connection

    assert client.call("close") is None
    until("the connection to close", first.is_closed)


def test_it_reports_how_many_callers_wait(client: Driver, scripted: Scripted) -> None:
    client.open("row").send("race 5 1")
    while (request := scripted.expect()).words[4] != "5":
        request.send(b"-NO_LEASE not yet [retry]\r\n")
    request.reply("600000 later runs 1 5")
    assert sorted(client.outcome()) == [[1], [2], [3], [4], [5]]


def test_a_lifetime_counts_from_the_request(client: Driver, scripted: Scripted) -> None:
    client.open("row").send("race 1 2")
    slow = scripted.expect()
    time.sleep(0.25)
    slow.reply("200 later runs 1 100")
    second = scripted.expect()
    second.reply("10 later runs 500 100")
    assert second.words[2] == "1"
    assert client.outcome() == [[1, 500]]
    time.sleep(0.02)
    scripted.answer(client, "batch 1", "10 later runs 900 1")
    assert client.outcome() == [900]


def test_without_buffering_no_id_is_older_than_its_call(client: Driver, scripted: Scripted) -> None:
    client.open("row", buffered=False)
    for first, when in ((1, "now"), (500, "later"), (900, "now")):
        assert scripted.answer(client, "next", f"600000 {when} runs {first} 100").words[2] == "0"
        assert client.outcome() == first
        assert scripted.requests.empty()
    assert not scripted.strip_requests, "it asked for a strip"


def test_an_unknown_code_keeps_its_retry_hint(client: Driver, scripted: Scripted) -> None:
    client.open("row").send("next")
    for refusal in (b"-SOLAR_FLARE wait [retry]\r\n", b"-EXHAUSTED for now [retry]\r\n"):
        scripted.expect().send(refusal)
    scripted.expect().send('-GREMLINS in "žluť" [retry] later\r\n'.encode())
    assert client.outcome().text.startswith("gremlins in ")

    client.send("next")
    scripted.expect().send(b"-GREMLINS call an operator\r\n")
    assert client.outcome() == Failure("refused", False, "gremlins call an operator")
    client.open("row", timeout=1).send("next")
    scripted.expect().send(b"-SOLAR_FLARE wait for it [retry]\r\n")
    assert client.outcome() == Failure("refused", True, "solar_flare wait for it")


def test_a_reply_that_is_cut_short_gives_no_id(client: Driver, scripted: Scripted) -> None:
    client.open("code", "text").send("next")
    whole = b"$23\r\n2000 later text abc def\r\n"
    for cut in (0, 2, 23, len(whole) - 2, len(whole) - 1):
        request = scripted.expect()
        request.send(whole[:cut])
        request.hang_up()
    request = scripted.expect()
    for byte in b"$19\r\n2000 later text xyz\r\n":
        request.send(bytes([byte]))
        time.sleep(0.002)
    assert client.outcome() == "xyz"


def test_a_malformed_reply_closes_the_connection(client: Driver, scripted: Scripted) -> None:
    client.open("row")
    for reply in MALFORMED:
        client.send("next")
        request = scripted.expect()
        request.send(reply)
        failure = client.outcome()
        assert isinstance(failure, Failure), reply
        assert (failure.type, failure.temporary) == ("unexpected", False), reply
        until("the connection to close", request.is_closed, interval=0.001)


def test_decode_ignores_members_that_it_does_not_know(client: Driver, scripted: Scripted) -> None:
    scripted.answer(client.open("row"), "decode 42", "colour 7 id 42 shape round counter 41")
    assert client.outcome() == ["42", None, None, None, None, "41", None, None]


def test_a_silent_sidecar_costs_a_call_its_timeout(client: Driver, scripted: Scripted) -> None:
    client.open("row", timeout=0.5).send("next")
    unanswered = scripted.expect()
    unanswered.send(b"$20\r\n10 later runs 1")
    failure = client.outcome()
    assert (failure.type, failure.temporary) == ("unreachable", True)
    until("the connection to close", unanswered.is_closed)


# Node's calls and Rust's blocking ones end only at their timeout.
@pytest.mark.parametrize("name", ["python", "python-async", "go", "java", "rust-async"])
def test_a_cancelled_call_leaves_nothing_for_the_next(
    start_client: Callable[..., Driver], scripted: Scripted, name: str
) -> None:
    client = start_client(name).open("row")
    client.send("cancel 500")
    abandoned = scripted.expect()
    assert client.outcome().type == "cancelled"
    until("the connection to close", abandoned.is_closed)
    assert scripted.answer(client, "next", "10 later runs 8 1").words[4] == "1"
    assert client.outcome() == 8


def test_a_goroutine_that_leaves_the_queue_holds_nobody_up(
    start_client: Callable[..., Driver], scripted: Scripted
) -> None:
    client = start_client("go").open("row")
    client.call("hold")
    first = scripted.expect()
    assert [client.call("cancel 50").type for _ in range(2)] == ["cancelled"] * 2
    client.send("next")
    assert not client.has_spoken(within=0.05)
    assert scripted.requests.empty()
    first.reply("600000 later runs 1 2")
    assert client.outcome() == 2
