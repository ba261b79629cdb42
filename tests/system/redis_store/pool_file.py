"""Pool files with generators in Redis."""

from typing import Any

BLOCKS = {
    "row": {"kind": "counter", "store": "redis", "block": 10},
    "voucher": {"kind": "code", "store": "redis", "block": 10},
    "order": {"kind": "dated", "store": "redis", "block": 10},
}
CLAIMS = {"link": {"kind": "random", "length": 6}, "digest": {"kind": "hash", "length": 6}}
# A lease_duration that makes renewals, at which sidecars look at Redis unasked, too rare to matter.
SELDOM = "1h"


def pool_file(generators: dict[str, Any], **settings: Any) -> dict[str, Any]:
    usual = {"machine_ids": "0-7", "lease_duration": "10s", "max_clock_skew": "5s"}
    return {**usual, "generators": generators, **settings}


def key(generator: str) -> str:
    return f"sideflake:local:default:{generator}"
