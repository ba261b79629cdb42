"""What commands and sidecars say when the API server turns a call down."""

from pathlib import Path

import pytest

from api.accounts import account, allow
from api.pools import (
    BRIEF,
    PULSE,
    RECORD,
    ceiling,
    counter_name,
    holders,
    lease_name,
    machine_id,
    pool_file,
    stored_next,
)
from api.proxy import kubeconfig
from api.traffic import refused, served
from harness import Namespace, Pool, Sidecar, until

pytestmark = pytest.mark.api

ONE_MACHINE = pool_file(machine_ids="0")
LEASES = "count/leases.coordination.k8s.io"


def set_quota(namespace: Namespace, resource: str, count: int) -> None:
    """A quota that is used up. No controller runs here, so this also writes its status."""
    hard = {resource: str(count)}
    namespace.create("resourcequotas", {"metadata": {"name": "objects"}, "spec": {"hard": hard}})
    namespace.patch("resourcequotas", "objects/status", {"status": {"hard": hard, "used": hard}})
    trial = f"{namespace.path('leases' if resource == LEASES else resource)}?dryRun=All"
    document = {"metadata": {"name": "trial"}}
    until("the quota", lambda: "exceeded" in namespace.server.request("POST", trial, document).text)


def allow_as_client(namespace: Namespace, *lease_verbs: str) -> None:
    allow(namespace, "configmaps", [RECORD], "get")
    allow(namespace, "configmaps", [counter_name("row"), counter_name("code")], "get", "update")
    allow(namespace, "leases", [lease_name(0), PULSE], *lease_verbs)


def await_words(sidecar: Sidecar, words: str) -> str:
    until(f"{words} in a refusal", lambda: words in refused(sidecar, "snowflake", "no_lease"))
    return refused(sidecar, "snowflake", "no_lease")


def test_a_command_under_a_sidecars_account_names_the_right_and_the_admin_pod(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(ONE_MACHINE)
    app = account(namespace, scratch)
    allow_as_client(namespace, "get", "update", "create")
    until("the Roles", lambda: kube_pool.run("status", env=app, expect=None).code == 0)

    for command, right in [("advance row --to 9", "update configmaps"), ("export", "get secrets")]:
        message = kube_pool.run(*command.split(), env=app, expect=1).stderr
        assert f'no permission to {right} "{RECORD}" in namespace {namespace.name}' in message
        assert f"system:serviceaccount:{namespace.name}:app" in message
        assert "admin pod" in message
        assert "clients" not in message


def test_an_account_that_is_bound_to_a_missing_role_is_not_told_to_bind(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    app = account(namespace, scratch)
    allow(namespace, "configmaps", [RECORD], "get")
    namespace.delete("roles")

    def message() -> str:
        return kube_pool.run("status", env=app, expect=1).stderr

    until("the Role's name", lambda: '"app-0" not found' in message())
    assert f'no permission to get configmaps "{RECORD}"' in message()
    assert "bind" not in message()


def test_a_lease_that_may_be_updated_but_not_created_names_create(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(ONE_MACHINE)
    kube_pool.start_pulse_pod()
    namespace.delete("leases", lease_name(0))
    allow_as_client(namespace, "get", "update")
    sidecar = kube_pool.spawn(env=account(namespace, scratch)).wait_serving()
    await_words(sidecar, f'permission to create leases "{lease_name(0)}" in namespace')


def test_without_the_pulse_in_its_role_a_sidecar_only_renews_and_names_the_right(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-1", **BRIEF))
    kube_pool.start_pulse_pod()
    allow(namespace, "configmaps", [RECORD, counter_name("row")], "get", "update")
    allow(namespace, "leases", [lease_name(0), lease_name(1)], "get", "update")
    app, right = account(namespace, scratch), f'permission to get leases "{PULSE}"'
    sidecar = kube_pool.spawn("--generators", "snowflake,row", env=app).wait_serving()
    await_words(sidecar, right)
    assert right in refused(sidecar, "row", "store_unavailable")
    assert (holders(namespace), stored_next(namespace, "row")) == ([], 1)

    allow(namespace, "leases", [PULSE], "get", "update", "create")
    machine = machine_id(served(sidecar.wait_ready(), "snowflake")[0])
    namespace.delete("roles", "app-2")
    until("the end of its last reading", lambda: "permission" in sidecar.ask("row", 10_000).text)
    reserved, spanned = stored_next(namespace, "row"), ceiling(namespace, machine)
    until("a renewal", lambda: ceiling(namespace, machine) > spanned)
    assert sidecar.ids("snowflake")
    assert stored_next(namespace, "row") == reserved


def test_machine_ids_that_the_role_lacks_are_no_reason_to_add_more(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    kube_pool.apply(pool_file(machine_ids="0-1"))
    allow_as_client(namespace, "get", "update", "create")
    app = account(namespace, scratch)
    served(kube_pool.spawn(env=app).wait_serving(), "snowflake")
    detail = await_words(kube_pool.spawn(env=app).wait_serving(), f'get leases "{lease_name(1)}"')
    assert "add machine_ids" not in detail


@pytest.mark.parametrize("resource", ["configmaps", "secrets", LEASES])
def test_apply_reports_a_full_quota_and_succeeds_without_it(
    kube_pool: Pool, namespace: Namespace, resource: str
) -> None:
    set_quota(namespace, resource, 0)
    message = kube_pool.apply(ONE_MACHINE, expect=1).stderr
    assert f"exceed the ResourceQuota objects, requested: {resource}=1" in message
    assert not any(word in message for word in ("permission", "Role"))

    namespace.delete("resourcequotas")
    until("the pool", lambda: kube_pool.apply(ONE_MACHINE, expect=None).code == 0)


@pytest.mark.parametrize("missing", [PULSE, lease_name(0)])
def test_a_sidecar_reports_a_full_quota(
    kube_pool: Pool, namespace: Namespace, missing: str
) -> None:
    kube_pool.apply(ONE_MACHINE)
    kube_pool.start_pulse_pod().stop()
    namespace.delete("leases", missing)
    set_quota(namespace, LEASES, 0)
    sidecar = kube_pool.spawn().wait_serving()
    await_words(sidecar, "exceed the ResourceQuota objects")
    assert sidecar.events("ResourceQuota")
    assert not sidecar.events("permission")


def test_a_namespace_that_is_being_deleted_is_no_missing_right(
    kube_pool: Pool, namespace: Namespace
) -> None:
    namespace.server.call("DELETE", f"/api/v1/namespaces/{namespace.name}")
    trial = ("POST", f"{namespace.path('secrets')}?dryRun=All", {"metadata": {"name": "trial"}})
    until("the deletion", lambda: namespace.server.request(*trial).status == 403)
    message = kube_pool.apply(ONE_MACHINE, expect=1).stderr
    assert "being terminated" in message
    assert "permission" not in message


def test_a_token_that_is_not_valid_is_no_missing_right(
    kube_pool: Pool, namespace: Namespace, scratch: Path
) -> None:
    cluster = {
        "server": f"https://127.0.0.1:{namespace.server.port}",
        "certificate-authority": str(namespace.server.folder / "ca.crt"),
    }
    (scratch / "expired").write_text(kubeconfig(cluster, {"token": "expired"}))
    message = kube_pool.run("status", env={"KUBECONFIG": str(scratch / "expired")}, expect=1).stderr
    assert "does not accept these credentials" in message
    assert "Role" not in message
