"""docs/walkthrough.md, from an app that knows nothing of sideflake to IDs in its database."""

import json
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from harness import ROOT, until
from node import images
from node.cluster import Node
from node.manual import Shell, blocks, dated

pytestmark = pytest.mark.node

PAGE = "walkthrough.md"
APP_IMAGE = "localhost/shop:test"
APP = """\
import os, sqlite3, time

def save(db, item):
    db.execute("INSERT INTO orders (item) VALUES (?)", (item,))

db = sqlite3.connect("/data/shop.db", timeout=60, isolation_level=None)
while True:
    save(db, os.environ["HOSTNAME"])
    time.sleep(0.1)
"""


def deployment(data: Path, main: str) -> Any:
    """It runs as root. Both versions of the app are in one image, to save a build."""
    app = {
        "name": "app",
        "image": APP_IMAGE,
        "args": [str(images.PYTHON), f"/app/{main}"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    spec = {
        "containers": [app],
        "securityContext": {"runAsUser": 0},
        "terminationGracePeriodSeconds": 1,
        "volumes": [{"name": "data", "hostPath": {"path": str(data)}}],
    }
    labels = {"app": "shop"}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "shop"},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


def patched(source: str, diff: str) -> str:
    def side(left_out: str) -> str:
        return "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != left_out)

    assert side("+") in source
    return source.replace(side("+"), side("-"))


def load_app_image(node: Node, folder: Path) -> None:
    app = folder / "app"
    app.mkdir()
    [install], [diff] = (blocks(PAGE, "4. Use it in the app", kind) for kind in ("sh", "diff"))
    (app / "before.py").write_text(APP)
    (app / "after.py").write_text(patched(APP, diff))
    subprocess.run([*install.split(), "--target", app], cwd=ROOT, check=True)
    node.load(images.of_python_app(app, APP_IMAGE, folder / "app.tar"))


@pytest.fixture
def shell(node: Node, tmp_path: Path) -> Iterator[Shell]:
    yield Shell(node, tmp_path)
    print(node.attempt("kubectl", "logs", "-n", "shop", "-l", "app", "--all-containers").stdout)
    node.exec("kubectl", "delete", "namespace", "ids", "shop", "--wait=false", "--ignore-not-found")


def test_the_walkthrough_ends_in_ids_in_the_database(shell: Shell, tmp_path: Path) -> None:
    data, manifest = tmp_path / "data", tmp_path / "shop.yaml"
    data.mkdir()

    def query(sql: str) -> list[Any]:
        with closing(sqlite3.connect(data / "shop.db", timeout=60)) as database:
            return database.execute(sql).fetchall()

    query("CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT)")
    load_app_image(shell.node, tmp_path)
    manifest.write_text(json.dumps(deployment(data, "before.py")))
    shell.run("kubectl create namespace shop; kubectl apply --namespace shop -f shop.yaml")
    until("the app's first row", lambda: query("SELECT id FROM orders"), 120, 0.5)

    shell.stand_in_for_docker(*blocks(PAGE, "1. Build sideflake")[0].splitlines()[:2])

    (tmp_path / "ids.yaml").write_text(*blocks(PAGE, "2. Create a pool", "yaml"))
    shell.run(dated(*blocks(PAGE, "2. Create a pool")))
    [add] = blocks(PAGE, "3. Add the sidecar")
    first_id = int(shell.run(add).split()[-1])

    shell.run("kubectl delete --namespace shop deployment/shop --cascade=foreground")
    old_rows = query("SELECT * FROM orders")
    manifest.write_text(json.dumps(deployment(data, "after.py")))
    shell.run(add.splitlines()[0])
    writers = f"SELECT item FROM orders WHERE id > {first_id} GROUP BY item HAVING count(*) > 2"
    until("rows of both pods", lambda: len(query(writers)) == 2, 120, 0.5)

    newest = query(*blocks(PAGE, "5. Look at the result", "sql"))
    assert [number > first_id for number, _ in newest] == [True] * 3
    assert query(f"SELECT * FROM orders WHERE id < {first_id}") == old_rows
    machines = query(f"SELECT DISTINCT item, id >> 12 & 1023 FROM orders WHERE id > {first_id}")
    assert len(machines) == len({machine for _, machine in machines}) == 2
