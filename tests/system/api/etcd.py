"""Snapshots of a test's own etcd."""

import shutil
import subprocess
import time
from pathlib import Path

from harness import ApiServer
from harness.api_server import CLUSTER


def save(server: ApiServer, snapshot: Path) -> None:
    server.exec("etcdctl", "snapshot", "save", snapshot)


def restore(server: ApiServer, snapshot: Path, least_seconds: float = 0) -> None:
    def cluster(verb: str, part: str) -> None:
        subprocess.run([CLUSTER, verb, server.folder, part], check=True)

    cluster("stop", "apiserver")
    cluster("stop", "etcd")
    stopped = time.monotonic()
    data = server.folder / "etcd"
    shutil.rmtree(data)
    # etcd 3.5 moved the command to etcdutl.
    tool = server.exec("sh", "-c", "command -v etcdutl || command -v etcdctl").strip()
    server.exec(tool, "snapshot", "restore", snapshot, "--data-dir", data)
    cluster("start", "etcd")
    time.sleep(max(0, stopped + least_seconds - time.monotonic()))
    cluster("start", "apiserver")
