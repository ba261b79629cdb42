"""docs/walkthrough.md, from an app that knows nothing of sideflake to IDs in its database."""

import json
import re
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


def assert_shown(step: str, output: str) -> None:
    """Each line that the step shows was printed, but for its IDs."""
    [shown] = blocks(PAGE, step, "text")
    wanted, printed = (re.sub(r"\d{16,}", "ID", text).splitlines() for text in (shown, output))
    assert [line for line in wanted if line not in printed] == [], output


def follow(shell: Shell, step: str, commands: str) -> str:
    output = shell.run(f"exec 2>&1\n{commands}")
    assert_shown(step, output)
    return output


def load_app_image(node: Node, folder: Path) -> None:
    app = folder / "app"
    app.mkdir()
    [install], [diff] = (blocks(PAGE, "4. Use it in the app", kind) for kind in ("sh", "diff"))
    (app / "before.py").write_text(APP)
    (app / "after.py").write_text(patched(APP, diff))
    output = subprocess.check_output([*install.split(), "--target", app], cwd=ROOT, text=True)
    assert_shown("4. Use it in the app", output)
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

    build, push, _, version = blocks(PAGE, "1. Build sideflake")[0].splitlines()
    shell.stand_in_for_docker(build, push)
    follow(shell, "1. Build sideflake", version)

    (tmp_path / "ids.yaml").write_text(*blocks(PAGE, "2. Create a pool", "yaml"))
    follow(shell, "2. Create a pool", dated(*blocks(PAGE, "2. Create a pool")))
    [add] = blocks(PAGE, "3. Add the sidecar")
    first_id = int(follow(shell, "3. Add the sidecar", add).split()[-1])
    as_the_app = "kubectl auth can-i --namespace ids --as=system:serviceaccount:shop:default"
    for request in ("get secret/sideflake-default", "update configmap/sideflake-default.code"):
        assert shell.attempt(f"{as_the_app} {request}").stdout == "no\n"
    assert "permission" not in shell.run("kubectl logs -n shop -l sideflake/pool -c sideflake")

    shell.run("kubectl delete --namespace shop deployment/shop --cascade=foreground")
    old_rows = query("SELECT * FROM orders")
    manifest.write_text(json.dumps(deployment(data, "after.py")))
    shell.run(add.splitlines()[0])
    writers = f"SELECT item FROM orders WHERE id > {first_id} GROUP BY item HAVING count(*) > 2"
    until("rows of both pods", lambda: len(query(writers)) == 2, 120, 0.5)

    [(oldest, newest)] = query(*blocks(PAGE, "5. Look at the result", "sql"))
    assert oldest == 1 < first_id < newest
    assert_shown("5. Look at the result", f"{oldest}|{newest}")
    assert query(f"SELECT * FROM orders WHERE id < {first_id}") == old_rows
    machines = query(f"SELECT DISTINCT item, id >> 12 & 1023 FROM orders WHERE id > {first_id}")
    assert len(machines) == len({machine for _, machine in machines}) == 2
