"""What a user is told when the pool, a permission or the API server is missing."""

from pathlib import Path

import pytest

from api.accounts import account, allow
from api.pools import (
    BRIEF,
    PULSE,
    RECORD,
    counter_name,
    lease_name,
    machine_id,
    machine_leases,
    pool_file,
)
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
    place = f"pool default in namespace {namespace.name}"
    assert_waits_and_says(sidecar, "snowflake", "no pool record", place, "sideflake apply")
    assert sidecar.events("sideflake apply")
    status = kube_pool.run("status", expect=None)
    assert status.code != 0
    assert all(words in status.stderr for words in ("no pool record", place, "sideflake apply"))
    assert namespace.items("leases") == []

    kube_pool.apply(pool_file())
    assert served(sidecar, "snowflake")


def test_each_missing_permission_is_named_and_granting_it_needs_no_restart(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(pool_file())
    sidecar = kube_pool.spawn(env=account(namespace, scratch))

    right = f'get configmaps "{RECORD}" in namespace {namespace.name}'
    assert_waits_and_says(sidecar, "snowflake", f"{namespace.name}:app", right, "`clients`")
    assert sidecar.events("no permission")
    allow(namespace, "configmaps", [RECORD], "get")
    until("the record", lambda: sidecar.ask("nonesuch").status == 404)

    assert_waits_and_says(sidecar, "snowflake", f'get leases "{PULSE}"', "Role")
    assert "bind it" not in sidecar.ask("snowflake").text, "the account is bound by now"
    allow(namespace, "leases", [PULSE], "get", "update", "create")
    until("the pulse", lambda: PULSE not in sidecar.ask("snowflake").text)

    assert_waits_and_says(sidecar, "snowflake", f'get leases "{RECORD}-', "Role")
    allow(namespace, "leases", [lease_name(2)], "get", "update", "create")
    assert machine_id(served(sidecar, "snowflake")[0]) == 2

    assert_waits_and_says(sidecar, "row", f'get configmaps "{counter_name("row")}"', "Role")
    allow(namespace, "configmaps", [counter_name("row"), counter_name("code")], "get", "update")
    assert served(sidecar, "row")

    assert_waits_and_says(sidecar, "code", f'get secrets "{RECORD}"', "Role")
    allow(namespace, "secrets", [RECORD], "get")
    sidecar.wait_ready()

    # The same narrow Role must be enough to bring a deleted Lease back.
    sidecar.stop()
    namespace.delete("leases", lease_name(2))
    kube_pool.spawn(env=sidecar.env)
    until("the Lease", lambda: len(machine_leases(namespace)) == 4)


@pytest.mark.parametrize(
    "command", ["status", "export", "recover", "apply --no-create", "advance row --to 1"]
)
def test_no_pool_record_names_the_place_and_no_flag_that_was_given(
    kube_pool: Pool, namespace: Namespace, command: str
) -> None:
    place = ("--store", "kubernetes", "--namespace", namespace.name, "--pool", "orders")
    message = kube_pool.run(*command.split(), *place, expect=None).stderr
    assert f"pool orders in namespace {namespace.name}" in message
    assert "no pool record" in message
    assert not any(flag in message for flag in place[::2])


def test_no_pool_record_names_the_flag_that_was_left_out(kube_pool: Pool, scratch: Path) -> None:
    env = {"KUBECONFIG": kube_pool.env["KUBECONFIG"], "HOME": str(scratch)}
    with Pool(scratch, env) as unplaced:
        in_folder = unplaced.run("status", expect=1).stderr
        in_default = unplaced.run("status", "--store", "kubernetes", expect=1).stderr
    assert f"in the folder {scratch}" in in_folder
    assert "add --store kubernetes" in in_folder
    assert "in namespace default" in in_default
    assert "add --namespace" in in_default
    assert "--store" not in in_default


def test_a_sidecar_that_cannot_read_the_record_does_not_ask_for_an_apply(
    kube_pool: Pool, proxy: Proxy
) -> None:
    kube_pool.apply(pool_file(**BRIEF))
    sidecar = kube_pool.start(env=proxy.env)
    proxy.fail()
    kube_pool.apply({"generators": {"added": {"kind": "uuid4"}}})
    until("the outage to show", lambda: "API server" in sidecar.ask("added").text)
    assert "apply" not in sidecar.ask("added").text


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
