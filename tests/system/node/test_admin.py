"""The manual's line that runs commands in the cluster, under Pod Security `restricted`."""

import json
from pathlib import Path

import pytest

from node.manual import Shell, blocks
from node.space import PULSE, Space, merged

pytestmark = pytest.mark.node

HEADING = "Run commands in the cluster"
VALUES = {
    "admin": {"enabled": True},
    "demo": {"enabled": True, "replicas": 1},
    "pool": {
        "machine_ids": "0-1",
        "max_clock_skew": "5s",
        "generators": {"row": {"kind": "counter"}},
    },
}


def test_each_command_runs_with_only_kubectl(space: Space, tmp_path: Path) -> None:
    shell = Shell(space.node, tmp_path, space.name)
    (tmp_path / "bin/sideflake").unlink()
    [status] = blocks("helm.md", HEADING)
    line = status.strip().removesuffix("status")
    decode, advance, export, recover, retire = (
        line + command for command in blocks("helm.md", HEADING, "text")[0].splitlines()
    )

    space.deploy(VALUES)
    [pod] = space.pods()
    assert pod in shell.run(status)
    [code] = space.ids(pod, "code", 1)
    by_the_sidecar = space.kubectl(
        "exec", pod, "-c", "app", "--", "/sideflake", "decode", "code", code
    )
    assert "counter" in json.loads(by_the_sidecar)
    assert shell.run(decode.replace("2AcMfBg", code)) == by_the_sidecar
    (tmp_path / "row-ids.txt").write_text("4999999\n5000000\n")
    shell.run(advance)
    shell.run(export)
    key = space.get("secret", "sideflake-default")["data"]
    assert json.loads((tmp_path / "backup.json").read_text())["key"]
    assert space.kubectl("logs", "deployment/ids-sideflake-admin") == ""
    assert shell.attempt(f"{line}advance absent --to 1").returncode == 2

    space.helm("uninstall", "ids", "--wait", "--cascade=foreground")
    space.kubectl("delete", "leases,configmaps,secrets", "-l", "sideflake/pool")
    space.deploy_without_a_pool(VALUES)
    assert "is recovered" in shell.run(recover)
    assert space.get("secret", "sideflake-default")["data"] == key
    shell.run(advance)
    [pod] = space.await_pods(1)
    assert int(space.ids(pod, "row", 1)[0]) > 5_000_000

    shell.run(retire)
    assert "retired" in shell.run(status)


def test_two_admin_pods_split_a_pool(space: Space, other_space: Space) -> None:
    def admin(of: Space, *args: str, stdin: str = "") -> str:
        inside = ("exec", "-i", "deployment/ids-sideflake-admin", "--", "/sideflake")
        return of.kubectl(*inside, *args, stdin=stdin)

    blue = merged(VALUES, {"pool": {"shard": "0/2"}})
    green = merged(VALUES, {"pool": {"shard": "1/2", "machine_ids": "2-3"}})
    space.deploy(blue)
    other_space.deploy_without_a_pool(green)
    request = admin(other_space, "import", "--request", "--config", "/etc/sideflake/pool/pool.yaml")
    export = admin(space, "export", "--for", "-", stdin=request)
    assert "is imported" in admin(other_space, "import", "-", stdin=export)
    other_space.deploy(green | {"apply": {"create": ""}})

    assert other_space.pods(PULSE)[0] in other_space.status()["pulse"]["holder"]
    pods = [(each, each.await_pods(1)[0]) for each in (space, other_space)]
    for generator in ("snowflake", "code", "row"):
        assert len({id_ for each, pod in pods for id_ in each.ids(pod, generator)}) == 2000
