"""Images made of this machine's programs: the node has no registry."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PYTHON = Path(sys.executable).resolve()
UNUSED = ("test", "site-packages", "dist-packages", "config-*", "idlelib", "ensurepip", "*.pyc")
# As in the Dockerfile.
SIDEFLAKE = ("--user=65532:65532", "--env=SIDEFLAKE_CONTAINER=true", '--entrypoint=["/sideflake"]')


def of_python_app(app: Path, tag: str, archive: Path) -> Path:
    """An image with `PYTHON`, and with the folder `app` at /app."""
    library = Path(sysconfig.get_path("stdlib"))
    with _new_image(tag, archive) as root:
        unused = shutil.ignore_patterns(*UNUSED)
        shutil.copytree(library, root / library.relative_to("/"), ignore=unused)
        _copy({PYTHON, *_libraries(PYTHON, *library.glob("lib-dynload/_sqlite3*"))}, root)
        shutil.copytree(app, root / "app")
    return archive


def of_sideflake(program: Path, tag: str, archive: Path) -> Path:
    """An image of a dynamically linked build."""
    with _new_image(tag, archive, *SIDEFLAKE) as root:
        subprocess.run(["strip", "-o", root / "sideflake", program], check=True)
        _copy(_libraries(program), root)
    return archive


@contextmanager
def _new_image(tag: str, archive: Path, *settings: str) -> Iterator[Path]:
    """Gives its root folder to fill."""

    def buildah(*args: str | Path) -> str:
        storage = (f"--root={archive}.root", f"--runroot={archive}.run", "--storage-driver=vfs")
        return subprocess.check_output(["buildah", *storage, *args], text=True).strip()

    box = buildah("from", "scratch")
    yield Path(buildah("mount", box))
    buildah("config", *settings, box)
    buildah("commit", "--quiet", "--rm", box, f"docker-archive:{archive}:{tag}")


def _libraries(*programs: Path) -> set[Path]:
    linked = subprocess.check_output(["ldd", *programs], text=True)
    return set(map(Path, re.findall(r"(/\S+) \(0x", linked)))


def _copy(files: set[Path], root: Path) -> None:
    for file in files:
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
