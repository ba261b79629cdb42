"""The Node client under each tool's fake clock. The checks are in node_apps/clock_checks.js."""

import json
import re
from collections.abc import Iterator

import pytest

from clients.node_app import TOOLS, NodeApp, app
from clients.scripted import Scripted

__all__ = ["app"]
CHECKS = 16
pytestmark = [
    pytest.mark.parametrize("load", ["first", "under the fake clock"]),
    pytest.mark.usefixtures("sidecar", "silent"),
]


@pytest.fixture
def silent(app: NodeApp) -> Iterator[None]:
    """A server that never answers."""
    app.env["SILENT_SOCKET"] = str(app.folder / "silent.sock")
    with Scripted(app.folder / "silent.sock"):
        yield


@pytest.mark.parametrize("environment", ["node", "jsdom"])
def test_jest(app: NodeApp, load: str, environment: str) -> None:
    flags = (f"--env={environment}", "--transform={}", "--testTimeout=60000", "--json")
    assert json.loads(app.run(TOOLS / "jest", *flags, LOAD=load))["numPassedTests"] == CHECKS


@pytest.mark.parametrize("tool", ["sinon", "node_test"])
def test_a_clock_that_patches_node_itself(app: NodeApp, load: str, tool: str) -> None:
    report = app.run("node", "--test-reporter=tap", f"clock_{tool}.js", LOAD=load)
    assert len(re.findall("^ok ", report, re.MULTILINE)) == CHECKS
