"""The pool file that most tests share, and the pool's objects as kubectl shows them."""

from typing import Any

from harness import Namespace

RECORD = SECRET = "sideflake-default"
PULSE = f"{RECORD}-pulse"
GENERATORS: dict[str, dict[str, Any]] = {
    "snowflake": {"kind": "snowflake"},
    "code": {"kind": "code", "length": 7},
    "row": {"kind": "counter"},
}
ORDER = {"kind": "dated", "prefix": "ORDER"}
# A test whose outcome depends on the day needs the fixture `noon`.
WITH_DATED = {**GENERATORS, "order": ORDER}
# A million codes.
PIN = {"kind": "code", "alphabet": "digits", "length": 6}
IN_REDIS = {"row": {"kind": "counter", "store": "redis"}, "link": {"kind": "random", "length": 6}}
EPOCH_MS = 1767225600000

# A sidecar gives up on a Lease within seconds, yet a loaded machine can still renew in time.
LEASE_SECONDS, SKEW_SECONDS = 6, 2
BRIEF = {"lease_duration": f"{LEASE_SECONDS}s", "max_clock_skew": f"{SKEW_SECONDS}s"}


def pool_file(**settings: Any) -> dict[str, Any]:
    return {"machine_ids": "0-3", "generators": GENERATORS, **settings}


def unix_ms(snowflake: str | int) -> int:
    return (int(snowflake) >> 22) + EPOCH_MS


def machine_id(snowflake: str | int) -> int:
    return int(snowflake) >> 12 & 1023


def lease_name(machine: int) -> str:
    return f"{RECORD}-{machine}"


def counter_name(generator: str) -> str:
    return f"{RECORD}.{generator}"


def holder(lease: Any) -> str | None:
    return lease["spec"].get("holderIdentity") or None


def machine_leases(namespace: Namespace) -> list[Any]:
    leases = namespace.items("leases")
    return [lease for lease in leases if lease["metadata"]["name"] != PULSE]


def holders(namespace: Namespace) -> list[str]:
    return [name for lease in machine_leases(namespace) if (name := holder(lease))]


def ceiling(namespace: Namespace, machine: int) -> int:
    lease = namespace.get("leases", lease_name(machine))
    return int(lease["metadata"]["annotations"]["sideflake/ceiling"])


def stored_next(namespace: Namespace, generator: str) -> int:
    return int(namespace.get("configmaps", counter_name(generator))["data"]["next"])


def versions(namespace: Namespace) -> dict[str, str]:
    """Differs after any write in the namespace."""
    return {
        f"{resource}/{item['metadata']['name']}": item["metadata"]["resourceVersion"]
        for resource in ("leases", "configmaps", "secrets")
        for item in namespace.items(resource)
    }


def wipe(namespace: Namespace) -> None:
    for resource in ("leases", "configmaps", "secrets"):
        namespace.delete(resource)
