"""Every client against a stand-in, whose strips have ticks that outlast a test."""

import signal
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import pytest

from clients.callers import Callers
from clients.driver import CLIENTS, Driver
from clients.scripted import Scripted, bulk
from clients.test_forks import FORKS
from harness import Clock, Strip, until

TICK = 600
HIGH = 2**62


@pytest.fixture
def strip() -> Strip:
    """It is now in the middle of tick 1, of three. No double holds its IDs."""
    start_ms = int((time.time() - 1.5 * TICK) * 1000)
    return Strip(
        start_ms, TICK * 1000, 3, 2**60, 2**22, width=4, phase=3000, step=2507, modulus=4057
    )


def grant(client: Driver, scripted: Scripted, *replies: Strip | bytes) -> None:
    """The client gets the ID 1 in a batch, and the first reply is on its way."""
    asked = len(scripted.strip_requests)
    scripted.strips = [each if isinstance(each, bytes) else bulk(str(each)) for each in replies]
    scripted.answer(client, "next", "10 later runs 1 1")
    assert client.outcome() == 1
    until("STRIP", lambda: scripted.strip_requests[asked:], timeout=10, interval=0.001)


def assert_takes(client: Driver, scripted: Scripted, id_: int, *after: int) -> None:
    """Its next call sends `TAKE` with one of `after`, and gets `id_`."""
    assert int(scripted.answer(client, "next", f"10 later runs {id_} 1").words[5]) in after
    assert client.outcome() == id_


def rest_of_tick(strip: Strip, at: int, used: int) -> range:
    """What `after` may be: a client may count a whole tick as spent."""
    return range(strip.low(at) + used - 1, strip.low(at) + strip.width)


def made(scripted: Scripted) -> int:
    return sum(int(request.words[2]) for request in scripted.strip_requests)


def test_it_composes_a_tick_and_then_takes_higher_ids(
    client: Driver, scripted: Scripted, strip: Strip
) -> None:
    grant(client.open("snowflake"), scripted, strip)
    low = strip.low(1)
    ids = [client.call("next"), *client.call("batch 2"), client.call("next")]
    assert ids == [low, low + 1, low + 2, low + 3]

    full = scripted.answer(client, "next", f"600000 later runs {HIGH} 2")
    assert [full.words[2], *full.words[4:]] == ["5", "1", str(low + 3)]
    assert [client.outcome(), client.call("next")] == [HIGH, HIGH + 1]
    first, second, *_ = (request.words for request in scripted.strip_requests)
    assert first == ["STRIP", "snowflake", "0", "0"]
    assert second[3] == str(strip.end_ms)
    assert_takes(client, scripted, HIGH + 9, HIGH + 1)


def test_a_large_batch_leaves_the_strip_alone(
    client: Driver, scripted: Scripted, strip: Strip
) -> None:
    grant(client.open("snowflake"), scripted, strip)
    request = scripted.answer(client, "batch 5", "10 later runs 2 5")
    assert (request.words[4:], client.outcome()) == (["5", "1"], [2, 3, 4, 5, 6])
    assert client.call("next") == strip.low(1)


def test_a_batch_comes_first_and_the_strip_stays_above_it(
    client: Driver, scripted: Scripted, strip: Strip
) -> None:
    scripted.strips, low = [bulk(str(strip))], strip.low(1)
    scripted.answer(client.open("snowflake"), "next", f"600000 later runs {low - 1} 3")
    assert [client.outcome(), *client.call("batch 4")] == [*range(low - 1, low + 4)]
    assert_takes(client, scripted, HIGH, low + 3)


# Python's tasks race in a new event loop, which has no strip yet.
@pytest.mark.parametrize("name", [name for name in CLIENTS if name != "python-async"])
def test_threads_share_a_strip(
    start_client: Callable[..., Driver], scripted: Scripted, strip: Strip, name: str
) -> None:
    client = start_client(name)
    tick = {*range(strip.low(1), strip.low(1) + 3840)}
    for _ in range(20):
        scripted.strip_requests.clear()
        grant(client.open("snowflake", timeout=10), scripted, replace(strip, width=len(tick)))
        threads = client.call("race 8 300")
        assert isinstance(threads, list), threads
        assert len(tick.intersection(chain(*threads))) == 2400
        assert all(ids == sorted(ids) for ids in threads)
        assert client.call("close") is None
        until("the connection to close", scripted.strip_requests[0].is_closed, interval=0.001)
        # A thread that loses a race may drop its ID.
        assert 2400 <= made(scripted) <= max(chain(*threads)) + 8 - strip.low(1)


def test_closing_reports_and_drops_the_strip(
    client: Driver, scripted: Scripted, strip: Strip
) -> None:
    grant(client.open("snowflake"), scripted, strip)
    assert [client.call("next") for _ in range(3)][-1] == strip.low(1) + 2
    assert client.call("close") is None
    until("the connection to close", scripted.strip_requests[0].is_closed)
    assert (made(scripted), len(scripted.strip_requests[-1].words)) == (3, 3)
    scripted.answer(client, "next", f"10 later runs {HIGH} 1")
    assert client.outcome() == HIGH


def test_a_bad_strip_counts_as_none(client: Driver, scripted: Scripted, strip: Strip) -> None:
    changes = [{field: 0} for field in ("tick_ms", "ticks", "width", "modulus")]
    changes += [{"first": -5}, {"first": 2**63 - 2}, {"first": 2**64}, {"stride": 2**63 - 1}]
    replies = [bulk(str(replace(strip, **change))) for change in changes]
    whole = str(strip)
    texts = ("none", "", "strip", whole[:-5], f"{whole}x", whole.replace("strip", "stripe"))
    replies += map(bulk, texts)
    replies += [b"-ERR unknown command\r\n", b"-NO_LEASE not yet [retry]\r\n", b"+OK\r\n"]
    for reply in replies:
        print(reply)
        grant(client.open("snowflake"), scripted, reply)
        scripted.answer(client, "next", "10 later runs 7 1")
        assert client.outcome() == 7


def test_after_none_it_asks_again_in_five_seconds(callers: Callers, scripted: Scripted) -> None:
    clients = [caller.client.open(caller.client.name) for caller in callers]
    began = time.monotonic()

    def all_have_asked_twice() -> bool:
        for client in clients:
            assert len(scripted.answer(client, "next", "10 later runs 1 1").words) == 5
            assert client.outcome() == 1
        names = [request.words[1] for request in scripted.strip_requests]
        again = {name for name in names if names.count(name) > 1}
        assert not again or time.monotonic() - began > 4.9, again
        return len(again) == len(clients)

    until("a second STRIP of each", all_have_asked_twice)


@pytest.mark.parametrize(("name", "how"), FORKS)
@pytest.mark.parametrize("used", [0, 2])
def test_a_strip_stays_with_the_parent_of_a_fork(
    start_client: Callable[..., Driver],
    scripted: Scripted,
    strip: Strip,
    name: str,
    how: str,
    used: int,
) -> None:
    client = start_client(name).open("snowflake")
    grant(client, scripted, strip)
    for at in range(used):
        assert client.call("next") == strip.low(1) + at
    scripted.answer(client, f"fork {how} 2", f"600000 later runs {HIGH} 2")
    assert client.outcome() == [HIGH, HIGH + 1]
    assert client.call("next") == strip.low(1) + used
    assert client.call("close") is None
    until("the connection to close", scripted.strip_requests[0].is_closed)
    assert made(scripted) == used + 1


@pytest.mark.parametrize("name", CLIENTS)
class TestOnItsOwnClock:
    @pytest.fixture
    def client(self, start_client: Callable[..., Driver], clock: Clock, name: str) -> Driver:
        return start_client(name, clock=clock).open("snowflake", timeout=20)

    def test_it_goes_on_to_the_next_strip_without_the_sidecar(
        self, client: Driver, scripted: Scripted, clock: Clock, strip: Strip
    ) -> None:
        following = replace(strip, start_ms=strip.end_ms, first=2**61, phase=7)
        grant(client, scripted, strip, following)
        assert client.call("next") == strip.low(1)
        until("the next strip", lambda: scripted.strip_requests[1:])
        scripted.strip_requests[1].hang_up()
        for low in (strip.low(2), *map(following.low, range(3))):
            clock.step(TICK)
            assert [client.call("next"), client.call("next")] == [low, low + 1]
        clock.step(TICK)
        assert_takes(client, scripted, HIGH, *rest_of_tick(following, 2, used=2))

    @pytest.mark.parametrize("ticks_back", [1, 2], ids=["inside", "before"])
    def test_a_step_back_gives_no_id_until_the_clock_returns(
        self, client: Driver, scripted: Scripted, clock: Clock, strip: Strip, ticks_back: int
    ) -> None:
        grant(client, scripted, strip)
        assert client.call("next") == strip.low(1)
        clock.step(-ticks_back * TICK)
        client.send("next")
        refused = scripted.expect()
        assert int(refused.words[5]) in rest_of_tick(strip, 1, used=1)
        clock.set_offset(0)
        refused.send(b"-CLOCK_BACKWARD not yet [retry]\r\n")
        assert client.outcome() == strip.low(1) + 1

    def test_a_restored_process_drops_all_that_it_held(
        self, client: Driver, scripted: Scripted, clock: Clock, strip: Strip
    ) -> None:
        """To a restored image, only the wall clock has moved."""

        def restore(seconds: float) -> None:
            client.process.send_signal(signal.SIGSTOP)
            clock.step(seconds)
            client.process.send_signal(signal.SIGCONT)

        grant(client, scripted, strip)
        assert client.call("next") == strip.low(1)
        restore(2 * TICK)
        for first, seconds in ((HIGH, TICK + 1), (HIGH + 1000, -60)):
            scripted.answer(client, "next", f"{TICK}000 now runs {first} 100")
            assert client.outcome() == first
            scripted.expect().reply(f"{TICK}000 later runs {first + 500} 100")
            assert client.call("next") == first + 1
            restore(seconds)
        scripted.answer(client, "next", f"10 later runs {HIGH + 5000} 1")
        assert client.outcome() == HIGH + 5000
