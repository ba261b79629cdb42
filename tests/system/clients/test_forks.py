"""No child gets the IDs in a buffer. Node, Go and Java cannot fork."""

import platform
from collections.abc import Callable

import pytest

from clients.driver import Driver
from clients.scripted import Scripted
from harness import Sidecar

FORKS = [
    ("python", "python"),
    ("python", "c"),
    ("python-async", "python"),
    ("python-async", "c"),
    ("rust", "c"),
    ("rust-async", "c"),
]


@pytest.mark.parametrize(("name", "how"), FORKS)
def test_parent_and_children_share_no_id(
    start_client: Callable[..., Driver], sidecar: Sidecar, name: str, how: str
) -> None:
    client = start_client(name).open("row")
    [ids] = client.call("race 1 5000")
    for _ in range(3):
        ids += [*client.call(f"fork {how} 20"), client.call("next")]
    assert len(set(ids)) == 5063


@pytest.mark.parametrize("name", ["python", "rust"])
def test_an_emulator_hides_no_fork(
    start_client: Callable[..., Driver], scripted: Scripted, name: str
) -> None:
    """Docker runs an image for another processor under qemu-user."""
    client = start_client(name, [f"qemu-{platform.machine()}"]).open("row")
    scripted.answer(client, "next", "600000 later runs 1 100")
    assert client.outcome() == 1
    for how in ("python", "c"):
        scripted.answer(client, f"fork {how} 2", "600000 later runs 500 100")
        assert client.outcome() == [500, 501]
    assert client.call("next") == 2


@pytest.mark.parametrize(("name", "how"), FORKS)
@pytest.mark.parametrize("is_lock_held", [False, True])
def test_a_child_has_its_own_buffer_connection_and_lock(
    start_client: Callable[..., Driver], scripted: Scripted, name: str, how: str, is_lock_held: bool
) -> None:
    client = start_client(name).open("row")
    client.send("hold" if is_lock_held else "next")
    parents = scripted.expect()
    if not is_lock_held:
        parents.reply("600000 later runs 1 100")
    client.outcome()

    childs = scripted.answer(client, f"fork {how} 2", "600000 later runs 500 100")
    assert client.outcome() == [500, 501]
    assert childs.connection is not parents.connection
    assert not parents.is_closed()
    if not is_lock_held:
        assert client.call("next") == 2


@pytest.mark.parametrize(("name", "how"), FORKS)
@pytest.mark.parametrize("is_read", [False, True])
def test_a_batch_that_was_asked_for_ahead_stays_with_the_parent(
    start_client: Callable[..., Driver], scripted: Scripted, name: str, how: str, is_read: bool
) -> None:
    client = start_client(name).open("row")
    scripted.answer(client, "next", "600000 now runs 1 1")
    client.outcome()
    scripted.expect().reply("600000 later runs 10 100")
    if is_read:
        scripted.answer(client, "decode 42", "id 42")
        client.outcome()

    scripted.answer(client, f"fork {how} 2", "600000 later runs 500 100")
    assert client.outcome() == [500, 501]
    assert client.call("next") == 10
