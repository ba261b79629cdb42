"""What release/build makes, installed as a user without Rust would."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from clients.packages import VERSION
from harness import ROOT, binary, environment

PROCESSOR = platform.machine()
NPM_CPU = {"x86_64": "x64", "aarch64": "arm64"}[PROCESSOR]
PROGRAM = f"sideflake-{VERSION}-linux-{PROCESSOR}"
POOL = "generators: {row: {kind: counter, start: 7}}"

PYTHON_APP = "import sideflake; print(sideflake.Generator('row').next())"
PYTHON_TEST = f"""
import sideflake.testing
with sideflake.testing.sidecar("--config", "pool.yaml"):
    {PYTHON_APP}
"""
NODE_APP = "console.log(new (require('sideflake').Generator)('row', { as: String }).nextSync())"
NODE_TEST = f"""
require("sideflake/testing").startSidecar("--config", "pool.yaml").then((sidecar) => {{
  {NODE_APP};
  return sidecar.stop();
}});
"""


class Image:
    """The archive of an image that has one layer."""

    def __init__(self, archive: Path, folder: Path) -> None:
        with tarfile.open(archive) as outer:
            outer.extractall(folder, filter="data")
        [self.manifest] = json.loads((folder / "manifest.json").read_text())
        self.config = json.loads((folder / self.manifest["Config"]).read_text())
        [name] = self.manifest["Layers"]
        with tarfile.open(folder / name) as layer:
            self.files = {each.name: (each.mode, each.uid, each.gid) for each in layer}
            layer.extract("sideflake", folder, filter="data")
        self.program = folder / "sideflake"


class User:
    """Works in an empty folder, with a PATH that has only Node and a shell."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        programs = folder / "programs"
        programs.mkdir()
        for name in ("node", "npm", "sh"):
            (programs / name).symlink_to(shutil.which(name) or name)
        self.env = {"PATH": str(programs), "HOME": str(folder), "TMPDIR": str(folder)}
        (folder / "pool.yaml").write_text(POOL)

    def run(self, *command: str | Path) -> str:
        env = environment(self.env)
        return subprocess.check_output(command, cwd=self.folder, env=env, text=True, timeout=180)


def build(folder: Path, program: Path) -> subprocess.CompletedProcess[str]:
    env = os.environ | {"SIDEFLAKE_DIST": str(folder)}
    command = [ROOT / "release/build", program]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def image(image_archive: Path, tmp_path_factory: pytest.TempPathFactory) -> Image:
    """As the Dockerfile builds it. Taking its binary spares a second compilation."""
    return Image(image_archive, tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module")
def dist(image: Image, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("dist")
    done = build(folder, image.program)
    assert done.returncode == 0, done.stderr
    return folder


def test_a_virtual_environment_gets_ids(dist: Path, scratch: Path) -> None:
    user, python = User(scratch), "venv/bin/python"
    user.run(sys.executable, "-m", "venv", "venv")
    user.run("venv/bin/pip", "install", "--no-index", "-f", dist, "sideflake", "sideflake-bin")
    run = ("venv/bin/sideflake", "run", "--config", "pool.yaml", "--")
    assert user.run(*run, python, "-c", PYTHON_APP) == "7\n"
    assert user.run(python, "-c", PYTHON_TEST) == "7\n"


def test_an_npm_project_gets_ids(dist: Path, scratch: Path) -> None:
    user = User(scratch)
    user.run("npm", "init", "--yes")
    packages = (f"sideflake-{VERSION}.tgz", f"sideflake-bin-linux-{NPM_CPU}-{VERSION}.tgz")
    user.run("npm", "install", "--offline", "--ignore-scripts", *(dist / each for each in packages))
    run = ("npm", "exec", "--offline", "--", "sideflake", "run", "--config", "pool.yaml", "--")
    assert user.run(*run, "node", "-e", NODE_APP) == "7\n"
    assert user.run("node", "-e", NODE_TEST) == "7\n"


def test_it_holds_what_the_manual_lists_with_checksums(dist: Path) -> None:
    table = (ROOT / "docs/releases.md").read_text().split("\n| `")[1:]
    names = [row.split("`")[0].replace("VERSION", VERSION) for row in table]
    patterns = [name.replace("x86_64", PROCESSOR).replace("x64", NPM_CPU) for name in names]
    files = sorted(dist.iterdir())
    assert sorted(file for pattern in patterns for file in dist.glob(pattern)) == files
    assert len(patterns) == len(files)
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, text=True)
    assert checked.count(": OK\n") == len(files) - 1
    printed = subprocess.check_output([dist / PROGRAM, "--version"], text=True)
    assert printed == f"sideflake {VERSION}\n"


def test_its_image_equals_the_dockerfiles(dist: Path, image: Image, tmp_path: Path) -> None:
    packed = Image(dist / f"{PROGRAM}.image.tar", tmp_path)
    assert packed.manifest["RepoTags"] == [f"localhost/sideflake:{VERSION}"]
    assert packed.files == image.files
    assert packed.program.read_bytes() == image.program.read_bytes()
    for part in ("architecture", "os", "config"):
        assert packed.config[part] == image.config[part]


def test_the_pom_names_the_jar(dist: Path) -> None:
    pom = ElementTree.parse(dist / f"sideflake-{VERSION}.pom")
    name, version, form = (
        pom.findtext(f"{{*}}{t}") for t in ("artifactId", "version", "packaging")
    )
    command = ["jar", "--describe-module", "--file", f"{name}-{version}.{form}"]
    assert "exports sideflake" in subprocess.check_output(command, cwd=dist, text=True)


def test_the_sbom_lists_the_linked_crates(dist: Path) -> None:
    sbom: Any = json.loads((dist / f"{PROGRAM}.cdx.json").read_text())
    assert sbom["metadata"]["component"]["version"] == VERSION
    names = {each["name"] for each in sbom["components"] if each["licenses"]}
    assert {"tokio", "kube", "ring"} <= names
    assert not {"proptest", "serde_derive", "windows-sys", "sideflake"} & names


def test_it_refuses_a_dynamic_binary_and_a_folder_in_use(image: Image, tmp_path: Path) -> None:
    assert "linked dynamically" in build(tmp_path, binary()).stderr
    (tmp_path / "older").touch()
    assert "not empty" in build(tmp_path, image.program).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["older"]
