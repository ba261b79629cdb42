"""The last release, from the repository's history."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .cli import ROOT

VERSION = "0.2.0"
COMMIT = "2e82c11"


def source(folder: Path) -> Path:
    """Unpacks its files into `folder`."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, (
        f"this test needs {VERSION}, commit {COMMIT}, from the repository's history; "
        f"in a shallow clone, run `git fetch --unshallow`: {archive.stderr.decode()}"
    )
    # With the commit's dates on the files, Cargo would keep any later build of the same version.
    subprocess.run(["tar", "-x", "--touch", "-C", folder], input=archive.stdout, check=True)
    return folder


def binary() -> Path:
    """Built once, and kept in the user's cache folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sideflake-released"
    cache.mkdir(parents=True, exist_ok=True)
    kept = cache / f"sideflake-{COMMIT}"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            Path(shutil.copy(_build(kept.name), cache / "draft")).replace(kept)
    return kept


def _build(name: str) -> Path:
    """Shares the dependencies that `cargo test` compiled. The name spares today's debug binary."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
    with tempfile.TemporaryDirectory() as folder:
        tree = source(Path(folder))
        # An example is built with the same features of the dependencies as the tests are.
        shutil.copy(tree / "src/main.rs", tree / f"examples/{name}.rs")
        command = ["cargo", "build", "--locked", "--example", name, "--target-dir", str(target)]
        subprocess.run(command, cwd=tree, check=True)
    return target / "debug/examples" / name
