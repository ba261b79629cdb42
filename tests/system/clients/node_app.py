"""A Node app that has the client's package, and sees the tools and libraries of the tests."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from clients.packages import CLIENTS, Command
from harness import ROOT, binary, environment, output_of

HERE = Path(__file__).parent
TOOLS = HERE / "node_modules/.bin"
LATEST_TSC = CLIENTS / "node/node_modules/.bin/tsc"


class NodeApp:
    def __init__(self, driver: Command, scratch: Path, socket: Path) -> None:
        self.folder = scratch / "app"
        self.env = {"SIDEFLAKE_SOCKET": str(socket), "SIDEFLAKE_BIN": str(binary())}
        self.env["TMPDIR"] = str(scratch)
        shutil.copytree(Path(driver[1]).parent, self.folder)
        shutil.copytree(HERE / "node_apps", self.folder, dirs_exist_ok=True)
        (scratch / "node_modules").symlink_to(HERE / "node_modules")

    def write(self, name: str, *parts: str) -> None:
        (self.folder / name).write_text("\n".join(parts))

    def run(self, *command: str | Path, **env: str) -> str:
        return output_of(command, self.folder, environment(self.env | env))

    def run_typescript(self, *parts: str, **env: str) -> str:
        """Checks the types first."""
        self.write("main.mts", *parts)
        flags = ("--strict", "--skipLibCheck", "--experimentalDecorators", "--module", "nodenext")
        self.run(LATEST_TSC, *flags, "--types", "node", "main.mts")
        return self.run("node", "main.mjs", **env)


@pytest.fixture
def app(installed: Callable[[str], Command], scratch: Path, socket: Path) -> NodeApp:
    return NodeApp(installed("node"), scratch, socket)


def manual_blocks(heading: str) -> list[str]:
    """The code under one heading of docs/node.md."""
    section = (ROOT / "docs/node.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
