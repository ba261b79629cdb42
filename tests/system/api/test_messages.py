"""What a user is told when the pool, a permission or the API server is missing."""

from pathlib import Path

import pytest

from api.accounts import account, allow
from api.pools import RECORD, counter_name, lease_name, machine_id, machine_leases, pool_file
from api.proxy import Proxy, kubeconfig
from api.traffic import served
from harness import Namespace, Pool, Sidecar, free_port, until

pytestmark = pytest.mark.api


def assert_waits_and_says(sidecar: Sidecar, generator: str, *words: str) -> None:
    def says_them() -> bool:
        refusal = sidecar.ask(generator)
        assert refusal.status == 503
        return all(word in refusal.json()["detail"] for word in words)

    sidecar.wait_serving()
    until(f"{words} in the refusal", says_them)
    assert sidecar.probe("/readyz").status == 503
    assert sidecar.probe("/livez").status == 200


def test_without_a_pool_a_sidecar_names_apply_and_starts_after_it(
    kube_pool: Pool, namespace: Namespace
) -> None:
    sidecar = kube_pool.spawn()
    assert_waits_and_says(sidecar, "snowflake", "no pool", "sideflake apply", "--namespace")
    assert sidecar.events("sideflake apply")
    status = kube_pool.run("status", expect=None)
    assert status.code != 0
    assert "sideflake apply" in status.stderr
    assert namespace.items("leases") == []

    kube_pool.apply(pool_file())
    assert served(sidecar, "snowflake")


def test_each_missing_permission_is_named_and_granting_it_needs_no_restart(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(pool_file())
    sidecar = kube_pool.spawn(env=account(namespace, scratch))

    assert_waits_and_says(sidecar, "snowflake", "ConfigMap", RECORD, "Role")
    assert sidecar.events("no permission")
    allow(namespace, "configmaps", [RECORD], "get")
    until("the record", lambda: sidecar.ask("nonesuch").status == 404)

    assert_waits_and_says(sidecar, "snowflake", "Lease", "Role")
    allow(namespace, "leases", [lease_name(2)], "get", "update", "create")
    assert machine_id(served(sidecar, "snowflake")[0]) == 2

    assert_waits_and_says(sidecar, "row", counter_name("row"), "Role")
    allow(namespace, "configmaps", [counter_name("row"), counter_name("code")], "get", "update")
    assert served(sidecar, "row")

    assert_waits_and_says(sidecar, "code", "Secret", "Role")
    allow(namespace, "secrets", [RECORD], "get")
    sidecar.wait_ready()

    # The same narrow Role must be enough to bring a deleted Lease back.
    sidecar.stop()
    namespace.delete("leases", lease_name(2))
    kube_pool.spawn(env=sidecar.env)
    until("the Lease", lambda: len(machine_leases(namespace)) == 4)


def test_apply_without_permission_names_the_object_and_the_way_out(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    outcome = kube_pool.apply(pool_file(), env=account(namespace, scratch), expect=None)
    assert outcome.code != 0
    assert RECORD in outcome.stderr
    assert "Role" in outcome.stderr


def test_a_sidecar_waits_for_an_unreachable_api_server_and_says_why(
    kube_pool: Pool, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file())
    proxy.fail()
    sidecar = kube_pool.spawn(env=proxy.env)
    assert_waits_and_says(sidecar, "snowflake", "API server")
    assert "API server" in kube_pool.run("status", env=proxy.env, expect=3).stderr

    proxy.heal()
    assert served(sidecar, "snowflake")


def test_in_a_pod_without_api_access_it_waits_and_never_uses_a_local_store(scratch: Path) -> None:
    home, config, port = scratch / "home", scratch / "kubeconfig", str(free_port())
    home.mkdir()
    config.write_text(kubeconfig({"server": f"https://127.0.0.1:{port}"}, {"token": "none"}))
    pod = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": port,
        "KUBECONFIG": str(config),
        "HOME": str(home),
    }
    with Pool(scratch, pod) as pool:
        sidecar = pool.spawn()
        for generator in ("snowflake", "code"):
            assert_waits_and_says(sidecar, generator, "API server", "network policy")
        assert sidecar.events("API server")
    assert list(home.iterdir()) == []
