"""An account gets only the rights that its generators need, and those are enough."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import yaml

from api.accounts import account
from chart.helm import render
from harness import Namespace, Pool, Sidecar, until

PULSE, LEASE = "leases/sideflake-default-pulse", "leases/sideflake-default-0"
KEY = "secrets/sideflake-default"
IN_THE_CLUSTER = {
    name: {"kind": name}
    for name in ("snowflake", "mulsid", "objectid", "code", "counter", "dated", "uuid7", "ulid")
} | {"lucky": {"kind": "mulsid", "mode": "random"}}
IN_REDIS = {name: {"kind": name} for name in ("random", "hash")}
POOL = {"machine_ids": 0, "generators": IN_THE_CLUSTER | IN_REDIS}


def counter(name: str) -> str:
    return f"configmaps/sideflake-default.{name}"


def client(namespace: str, name: str, *generators: str) -> Any:
    listed = {"generators": generators} if generators else {}
    return {"namespace": namespace, "serviceAccount": name} | listed


def rights(objects: dict[str, Any], namespace: str, name: str) -> set[str]:
    """Each object that the account may write, and each Secret that it may read."""
    subjects = {(namespace, name), (None, f"system:serviceaccounts:{namespace}")}
    return {
        f"{resource}/{each}"
        for binding in objects.values()
        if binding["kind"] == "RoleBinding"
        and subjects & {(each.get("namespace"), each["name"]) for each in binding["subjects"]}
        for rule in objects[f"Role/{binding['roleRef']['name']}"]["rules"]
        for resource in rule["resources"]
        if resource == "secrets" or rule["verbs"] != ["get"]
        for each in rule.get("resourceNames") or ["*"]
    }


def test_each_kind_brings_its_own_rights(program: str) -> None:
    needed = {name: {LEASE} for name in ("snowflake", "mulsid", "objectid")}
    needed |= {name: {counter(name)} for name in ("counter", "dated", "random", "hash")}
    needed |= {"code": {counter("code"), KEY}, "uuid7": set(), "ulid": set(), "lucky": set()}
    clients = [client(place, name, name) for name in needed for place in ("home", "shop")]
    objects = render({"pool": POOL, "clients": clients}, program=program)
    for name, own in needed.items():
        assert rights(objects, "shop", name) == {PULSE} | own
        assert rights(objects, "home", name) == {PULSE} | own - {KEY}


def test_without_a_list_only_accounts_of_other_namespaces_may_get_a_key_in_use() -> None:
    clients = [client("home", "web"), client("shop", "web"), client("mall", "*")]
    values = {"clients": clients, "injection": {"enabled": True}}
    with_codes = render(values)
    without = render(values | {"pool": {"generators": {"code": None}}})
    for namespace in ("home", "shop", "mall"):
        assert (KEY in rights(with_codes, namespace, "web")) == (namespace != "home")
        assert {LEASE, KEY} & rights(without, namespace, "web") == {LEASE}


def test_the_lists_of_one_account_add_up() -> None:
    clients = [
        *(client("shop", "web", name) for name in ("dated", "counter")),
        *(client("shop", "*", "ulid"), client("shop", "all")),
        *(client("mall", "*"), client("mall", "web", "ulid")),
    ]
    objects = render({"pool": POOL, "clients": clients})
    assert rights(objects, "shop", "web") == {PULSE, counter("dated"), counter("counter")}
    assert rights(objects, "shop", "other") == {PULSE}
    text = objects["ConfigMap/sidecar.ids-sideflake"]["data"]["sideflake-sidecar.yaml"]
    assert [each.get("generators") for each in yaml.safe_load(text)["accounts"][1:]] == [
        *(["counter", "dated", "ulid"], ["ulid"]),
        *(None, None, None),
    ]


def is_denied(sidecar: Sidecar, generator: str) -> bool:
    return "no permission" in sidecar.ask(generator).text


@pytest.mark.api
def test_a_sidecar_needs_no_more(kube_pool: Pool, namespace: Namespace, scratch: Path) -> None:
    server, pool = namespace.server, {"machine_ids": "0-3", "generators": IN_THE_CLUSTER}
    homes = {name: server.new_namespace() for name in IN_THE_CLUSTER}
    clients = [client(home.name, "app", name) for name, home in homes.items()]
    objects = render({"pool": pool, "clients": clients}, "-n", namespace.name, "--no-hooks")
    roles = [each for each in objects.values() if each["kind"] in ("Role", "RoleBinding")]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": roles})
    server.exec("kubectl", "create", "-f", "-", stdin=listed)
    kube_pool.apply(pool)

    for name, home in homes.items():
        sidecar = kube_pool.start("--generators", name, env=account(home, scratch))
        assert len(set(sidecar.ids(name, 1000))) == 1000
        assert "permission" not in sidecar.log()
        other = "counter" if name == "code" else "code"
        until("a refusal", partial(is_denied, sidecar, other))
        assert sidecar.stop() == 0
        status = kube_pool.run("status", env=sidecar.env)
        assert "permission" not in status.stdout + status.stderr
