"""`sideflake.django` on a real PostgreSQL, with the manual's lines in django_site/."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg
import pytest

from clients.kinds import GENERATORS
from clients.manual import python_under
from clients.packages import Command
from harness import binary, environment

[MODELS] = python_under("django.md", "Fields")
POOL = {"generators": {name: GENERATORS[name] for name in ("snowflake", "code", "row", "pin")}}


class Site:
    def __init__(self, folder: Path, packages: Path, database: str) -> None:
        self.folder = shutil.copytree(Path(__file__).parent / "django_site", folder)
        self.database = database
        self.env = {
            "DJANGO_SETTINGS_MODULE": "settings",
            "PGHOST": database,
            "PYTHONPATH": str(packages),
            "HOME": str(folder),
            "SIDEFLAKE_SOCKET": str(folder / "absent.sock"),
        }
        (folder / "pool.yaml").write_text(json.dumps(POOL))
        (folder / "shop").mkdir()
        self.write("staff/__init__.py", "")
        self.write("shop/__init__.py", "")

    def write(self, path: str, text: str) -> None:
        (self.folder / path).write_text(text)

    def manage(self, *arguments: str, sidecar: bool = False) -> str:
        run: Command = [binary(), "run", "--config", "pool.yaml", "--"] if sidecar else []
        # Python would miss a change to a file within one second of its bytecode.
        command = [*run, sys.executable, "-B", "-m", "django", *arguments]
        options: dict[str, Any] = {"cwd": self.folder, "env": environment(self.env), "timeout": 120}
        done = subprocess.run(command, input="", capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return str(done.stdout + done.stderr)

    def query(self, sql: Any) -> list[Any]:
        with psycopg.connect(host=self.database, user="postgres") as connection:
            return connection.execute(sql).fetchall()


@pytest.fixture
def site(installed: Callable[[str], Command], database: str, scratch: Path) -> Site:
    return Site(scratch / "site", Path(installed("python")[1]).parent, database)


def test_a_new_project(site: Site) -> None:
    views = python_under("django.md", "Send an ID to a browser")
    site.write("shop/models.py", MODELS)
    site.write("shop/views.py", "\n".join(["from shop.models import Order", *views]))
    site.manage("check", "--fail-level", "WARNING", "--database", "default")
    site.manage("makemigrations", "shop", "staff")
    site.manage("migrate")
    assert "No changes" in site.manage("makemigrations")
    assert site.query("""
        SELECT column_name, data_type, collation_name, column_default
        FROM information_schema.columns WHERE table_name IN ('shop_order', 'staff_giftvoucher')
        ORDER BY column_name
    """) == [
        ("code", "character varying", "C", None),
        ("id", "bigint", None, None),
        ("note", "text", None, None),
        ("voucher_ptr_id", "character varying", "C", None),
    ]
    assert "Ran 9 tests" in site.manage("test", sidecar=True)


def test_a_table_that_has_rows(site: Site) -> None:
    [fill_codes] = python_under("django.md", "Add a field to a table that has rows")
    site.write("shop/models.py", "\n".join(x for x in MODELS.split("\n") if "IdField(" not in x))
    site.manage("makemigrations", "shop", "staff")
    site.manage("migrate")
    site.query("INSERT INTO shop_order (note) SELECT 'old' FROM generate_series(1, 50) RETURNING 1")
    site.query("INSERT INTO staff_line (id, order_id, item) VALUES (1, 50, 'tea') RETURNING 1")

    site.write("shop/models.py", MODELS.replace("unique=True", "unique=True, null=True"))
    site.manage("makemigrations")
    site.manage("makemigrations", "--empty", "shop", "--name", "fill")
    empty = (site.folder / "shop/migrations/0003_fill.py").read_text()
    filled = empty.replace("operations = [", "operations = [migrations.RunPython(fill_codes)")
    site.write("shop/migrations/0003_fill.py", fill_codes + filled)
    site.write("shop/models.py", MODELS)
    site.manage("makemigrations", "--noinput")
    site.manage("migrate", sidecar=True)
    site.manage("shell", "--command", "Order.objects.create()", sidecar=True)

    *old, new = site.query("SELECT id, code FROM shop_order ORDER BY id")
    assert [id_ for id_, _ in old] == list(range(1, 51))
    assert new[0] > 2**53
    assert len({code for _, code in [*old, new] if len(code) == 7}) == 51
    assert site.query("SELECT order_id FROM staff_line") == [(50,)]
