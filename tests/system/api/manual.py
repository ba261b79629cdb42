"""Runs the commands of recoveries and moves as they stand, so that their pages cannot drift."""

import json
import re
import subprocess
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from harness import ROOT, Pool, binary, environment, output_of
from harness.api_server import CLUSTER


class Operator:
    """Someone with a shell in an empty folder, and a kubeconfig for each named pool."""

    def __init__(self, pool: Pool, **others: Pool) -> None:
        self.folder = pool.folder / "operator"
        self.folder.mkdir()
        (self.folder / "sideflake").symlink_to(binary())
        for name, each in {"kubeconfig": pool, **others}.items():
            self._write_kubeconfig(name, each.env)
        tools = subprocess.run([CLUSTER, "path"], capture_output=True, text=True, check=True)
        self._env = {
            **{key: value for key, value in pool.env.items() if key != "SIDEFLAKE_NAMESPACE"},
            "PATH": f"{self.folder}:{tools.stdout.strip()}",
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "HOME": str(self.folder),
        }

    def write_pool_file(self, config: Mapping[str, Any]) -> None:
        (self.folder / "pool.yaml").write_text(json.dumps(config))

    def write_ids(self, generator: str, ids: Iterable[str]) -> None:
        (self.folder / f"{generator}s.txt").write_text("".join(f"{id_}\n" for id_ in ids))

    def follow(self, heading: str) -> str:
        return self.run(commands(heading))

    def run(self, script: str) -> str:
        command = ["bash", "-euo", "pipefail", "-c", script]
        return output_of(command, self.folder, environment(self._env))

    def _write_kubeconfig(self, name: str, env: Mapping[str, str]) -> None:
        with open(env["KUBECONFIG"]) as original:
            config = yaml.safe_load(original)
        config["contexts"][0]["context"]["namespace"] = env["SIDEFLAKE_NAMESPACE"]
        (self.folder / name).write_text(json.dumps(config))


def way_on(refusal: str, *, was_restored: bool) -> str:
    """One of the two commands that the refusal of a counter frozen by a doubt gives."""
    if_not, if_so = re.findall(r"`(sideflake advance .*?)`", refusal.split("was not restored")[1])
    return str(if_so if was_restored else if_not)


def commands(heading: str) -> str:
    pages = (ROOT / "docs" / name for name in ("recovery.md", "regions-and-moves.md"))
    sections = [text for page in pages for text in page.read_text().split("\n## ")]
    [section] = [text for text in sections if text.startswith(f"{heading}\n")]
    [block] = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return textwrap.dedent(block)
