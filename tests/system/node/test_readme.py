"""The README's Helm route, as it stands."""

import re
from pathlib import Path

import pytest

from harness import until
from harness.readme import blocks_under
from node.manual import Shell, dated
from node.space import Space

pytestmark = pytest.mark.node


@pytest.mark.parametrize("forgetful", ["", "helm3", "helm4"])
def test_the_helm_route_ends_in_ids(space: Space, tmp_path: Path, forgetful: str) -> None:
    """With `forgetful`, that Helm first runs without `apply.create`."""
    build, push, install, logs, ask = blocks_under("Install with Helm")[0]
    shell = Shell(space.node, tmp_path, space.name)
    shell.stand_in_for_docker(build, push)

    if forgetful:
        bare = forgetful + install.removeprefix("helm").partition(" --set apply.create=")[0]
        refusal = shell.attempt(bare)
        assert refusal.returncode != 0
        assert space.get("leases")["items"] == []
        [flag] = re.findall(r"--set apply\.create=[\d-]+", refusal.stderr)
        shell.run(f"{bare} {flag}")
    else:
        assert "write the day of the first install" in shell.attempt(install).stderr
        shell.run(dated(install))
    assert until("an ID in the log", lambda: shell.run(logs).split())[0].isdigit()
    assert [len(code) for code in set(shell.run(ask).split())] == [7, 7, 7]


def test_the_install_line_does_not_start_a_wiped_pool_over(space: Space, tmp_path: Path) -> None:
    """The node's clock cannot be set, so the dates in the line move in its place."""
    build, push, install, *_ = blocks_under("Install with Helm")[0]
    shell = Shell(space.node, tmp_path, space.name)
    shell.stand_in_for_docker(build, push)
    first_day = dated("YYYY-MM-DD")
    saved = install.replace("YYYY-MM-DD", first_day) + " --set demo.replicas=0"
    shell.run(saved)

    on_its_second_day = shell.attempt(saved.replace(first_day, "$(date -u -d tomorrow +%F)"))
    assert on_its_second_day.returncode != 0
    assert f"--set apply.create={first_day}" in on_its_second_day.stderr
    shell.run(saved)

    space.node.exec("kubectl", "delete", "namespace", space.name)
    space.node.new_namespace(space.name)
    two_days_later = shell.attempt(dated(install, days_ago=2))
    assert two_days_later.returncode != 0
    assert "sideflake recover" in two_days_later.stderr
    assert space.get("leases,configmaps,secrets", "-l", "sideflake/pool")["items"] == []
