"""One pool, used by several releases and namespaces."""

import pytest

from harness import until
from node.pods import POOL_LABEL, as_pod, await_injection, container, labelled
from node.space import PULSE, Space

pytestmark = pytest.mark.node

ONE_POD = {"demo": {"enabled": True, "replicas": 1}}


def assert_no_duplicate(*pods: tuple[Space, str]) -> None:
    for generator in ("snowflake", "code"):
        ids = {each for space, pod in pods for each in space.ids(pod, generator)}
        assert len(ids) == 1000 * len(pods)


def test_two_releases_share_a_pool_and_one_outlives_the_other(space: Space) -> None:
    values = ONE_POD | {"pool": {"machine_ids": "0-1", "lease_duration": "2m"}}
    # The later release's pulse pod holds the pulse.
    space.deploy(values, release="green")
    space.deploy(values, release="blue")
    blue, green = sorted(space.await_pods(2))
    space.await_holders([blue, green])
    assert_no_duplicate((space, blue), (space, green))

    space.helm("uninstall", "blue", "--wait")
    space.kubectl("delete", "pod", green)
    [successor], [pulse] = space.await_pods(1), space.await_pods(1, PULSE)
    until("green's pulse pod", lambda: pulse in space.status()["pulse"]["holder"], interval=1)
    assert space.silences() == {"pulse": 0, "code": 0}
    assert_no_duplicate((space, successor))


def test_another_namespace_joins_by_release_and_by_label(space: Space, other_space: Space) -> None:
    clients = [
        {"namespace": other_space.name, "serviceAccount": account}
        for account in ("ids-sideflake", "default")
    ]
    # The guests must not take this for the pool's key.
    decoy = f"--from-literal=key={'ab' * 32}"
    other_space.kubectl("create", "secret", "generic", "sideflake-default", decoy)
    space.deploy(ONE_POD | {"clients": clients, "injection": {"enabled": True}})
    notes = other_space.deploy(ONE_POD | {"poolNamespace": space.name})
    assert f'pool "default" in namespace "{space.name}"' in notes
    await_injection(other_space)
    other_space.create(as_pod("labelled", labelled()))

    [host], guests = space.pods(), other_space.await_pods(2, POOL_LABEL)
    space.await_holders([host, *guests])
    assert other_space.get("leases")["items"] == other_space.pods(PULSE) == []
    assert_no_duplicate((space, host), *((other_space, guest) for guest in guests))


def test_a_client_may_list_a_generator_of_another_release(space: Space, other_space: Space) -> None:
    space.deploy({"pool": {"machine_ids": 0, "generators": {"pin": {"kind": "code", "length": 8}}}})
    client = {"namespace": other_space.name, "serviceAccount": "default", "generators": ["pin"]}
    values = {"pool": {"machine_ids": 0}, "clients": [client], "injection": {"enabled": True}}
    space.deploy(values, release="guests")
    await_injection(other_space)
    app = container("app", "next", "pin", "--every", "1s")
    other_space.create(as_pod("guest", labelled(containers=[app])))

    [guest] = other_space.await_pods(1, POOL_LABEL)
    assert len(set(other_space.ids(guest, "pin"))) == 1000
    assert "permission" not in other_space.kubectl("logs", guest, "-c", "sideflake")
    for generator in ("code", "snowflake"):
        assert other_space.ask(guest, generator).returncode != 0
    assert space.holders() == {}
