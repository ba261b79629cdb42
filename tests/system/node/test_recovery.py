"""A release whose namespace is deleted, and installed again from the same values."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness import binary
from node.space import Space

pytestmark = pytest.mark.node

GENERATORS = ("snowflake", "code", "row")
VALUES = {
    "demo": {"enabled": True, "replicas": 1},
    "pool": {"machine_ids": 0, "max_clock_skew": "5s", "generators": {"row": {"kind": "counter"}}},
}


def test_a_wiped_pool_is_not_installed_over_and_repeats_nothing_once_recovered(
    space: Space, tmp_path: Path
) -> None:
    def issue() -> dict[str, list[str]]:
        [pod] = space.await_pods(1)
        return {generator: space.ids(pod, generator, 10_000) for generator in GENERATORS}

    today = datetime.now(UTC)
    space.deploy(VALUES | {"apply": {"create": f"{today:%F}"}})
    backup = tmp_path / "backup.json"
    space.sideflake("export", "--output", backup)
    before = issue()

    space.node.exec("kubectl", "delete", "namespace", space.name)
    space.node.new_namespace(space.name)
    expired = VALUES | {"apply": {"create": f"{today - timedelta(days=2):%F}"}}
    refusal = space.try_deploy(expired)
    assert refusal.returncode != 0
    assert "sideflake recover" in refusal.stderr
    assert space.get("leases,configmaps,secrets", "-l", "sideflake/pool")["items"] == []

    printed = space.sideflake("recover", backup)
    [advance] = re.findall(r"^ *sideflake (advance row .*)", printed, re.MULTILINE)
    (tmp_path / "row-ids.txt").write_text("\n".join(before["row"]))
    space.node.exec("env", "-C", tmp_path, binary(), *shlex.split(advance, comments=True))
    space.deploy(expired)

    after = issue()
    for generator in GENERATORS:
        assert len({*before[generator], *after[generator]}) == 20_000
