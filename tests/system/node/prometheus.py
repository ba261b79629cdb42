"""A real Prometheus on the node, set up as the manual says."""

import copy
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

import yaml

from harness import until
from monitoring.shipped import MANUAL, all_rules
from node.cluster import Node

# In the node's own network namespace, where the port is free.
ADDRESS = "127.0.0.1:9090"


def program() -> Path:
    """Debian's build has no Kubernetes discovery, so this is conda-forge's, or $PROMETHEUS_BIN."""
    if given := os.environ.get("PROMETHEUS_BIN"):
        return Path(given).resolve(strict=True)
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    prefix = cache / "sideflake-test-prometheus"
    if not (prefix / "bin/prometheus").exists():
        assert shutil.which("micromamba"), "install micromamba, or set PROMETHEUS_BIN"
        create = ("micromamba", "create", "-q", "-y", "-p", prefix)
        subprocess.run([*create, "-c", "conda-forge", "prometheus"], check=True)
    return prefix / "bin/prometheus"


class Prometheus:
    def __init__(self, node: Node, folder: Path, namespaces: list[str], rules: list[Any]) -> None:
        self.node = node
        self.folder = folder
        (block,) = re.findall(r"```yaml\n(scrape_configs:.*?)```", MANUAL, re.DOTALL)
        (job,) = yaml.safe_load(block)["scrape_configs"]
        job["scrape_interval"] = "2s"
        job["kubernetes_sd_configs"][0] |= {
            "kubeconfig_file": str(node.folder / "kubeconfig"),
            "namespaces": {"names": namespaces},
        }
        config = {
            "global": {"evaluation_interval": "2s"},
            "scrape_configs": [job],
            "rule_files": ["rules-*.yaml"],
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        for number, spec in enumerate(copy.deepcopy(rules)):
            # conda-forge's build is too old for this wait. promtool's cases cover it.
            for rule in all_rules(spec):
                rule.pop("keep_firing_for", None)
            (folder / f"rules-{number}.yaml").write_text(yaml.safe_dump(spec))

    def __enter__(self) -> Self:
        command = self.node.command(
            program(),
            f"--config.file={self.folder}/config.yaml",
            f"--storage.tsdb.path={self.folder}/data",
            f"--web.listen-address={ADDRESS}",
        )
        with (self.folder / "prometheus.log").open("wb") as log:
            # A group of its own, because nsenter passes no signal on to its child.
            self.process = subprocess.Popen(command, stderr=log, start_new_session=True)
        until(
            f"Prometheus, whose log is in {self.folder}",
            lambda: self.node.attempt("curl", "-f", f"{ADDRESS}/-/ready").returncode == 0,
            interval=0.5,
        )
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def get(self, path: str, parameter: str = "") -> Any:
        url = f"{ADDRESS}/api/v1/{path}"
        reply = json.loads(self.node.exec("curl", "-sSG", url, "--data-urlencode", parameter))
        assert reply["status"] == "success", f"{parameter}: {reply}"
        return reply["data"]

    def values(self, query: str) -> list[float]:
        return [float(found["value"][1]) for found in self.get("query", f"query={query}")["result"]]

    def labels(self, query: str, label: str) -> set[str]:
        return {found["metric"][label] for found in self.get("query", f"query={query}")["result"]}
