"""Builds each client's package, and a program against it in a folder outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

from harness import ROOT

CLIENTS = ROOT / "clients"
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
GO_MODULE = "sideflake.invalid/sideflake"
Command = list[str | Path]


def python(source: Path, folder: Path) -> Command:
    pip: Command = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run(folder, *pip, "wheel", "--no-build-isolation", "--no-index", CLIENTS / "python")
    (wheel,) = folder.glob("sideflake-*.whl")
    run(folder, *pip, "install", "--no-index", "--target", ".", wheel)
    return [sys.executable, shutil.copy(source, folder)]


def node(source: Path, folder: Path) -> Command:
    run(CLIENTS / "node", "npm", "pack", "--pack-destination", folder)
    (folder / "package.json").write_text("{}")
    run(folder, "npm", "install", "--offline", "--no-audit", *folder.glob("sideflake-*.tgz"))
    return ["node", shutil.copy(source, folder)]


def go(source: Path, folder: Path) -> Command:
    version, module = f"v{VERSION}", CLIENTS / "go"
    proxy = folder / "proxy" / GO_MODULE / "@v"
    proxy.mkdir(parents=True)
    (proxy / f"{version}.info").write_text(json.dumps({"Version": version}))
    shutil.copy(module / "go.mod", proxy / f"{version}.mod")
    with zipfile.ZipFile(proxy / f"{version}.zip", "w") as archive:
        for file in filter(Path.is_file, module.rglob("*")):
            archive.write(file, f"{GO_MODULE}@{version}/{file.relative_to(module)}")
    app = folder / "app"
    app.mkdir()
    shutil.copy(source, app)
    env = {
        "GOPROXY": (folder / "proxy").as_uri(),
        "GOSUMDB": "off",
        "GOMODCACHE": str(folder / "modules"),
        "GOFLAGS": "-modcacherw",
        "CGO_ENABLED": "0",
        # Go would otherwise remember the files of an earlier module at this path.
        "GODEBUG": "goindex=0",
    }
    run(app, "go", "mod", "init", "app", **env)
    run(app, "go", "get", f"{GO_MODULE}@{version}", **env)
    run(app, "go", "build", **env)
    return [app / "app"]


def java(source: Path, folder: Path) -> Command:
    run(folder, CLIENTS / "java/build", folder)
    (jar,) = folder.glob("sideflake-*.jar")
    path = f"{jar}:{folder}"
    run(folder, "javac", "-Xlint:all", "-Werror", "-cp", path, "-d", folder, source)
    return ["java", "-cp", path, source.stem]


def rust(source: Path, folder: Path, profile: str = "dev", dependencies: str = "") -> Command:
    package = ("cargo", "package", "--locked", "--no-verify", "--allow-dirty")
    run(ROOT, *package, "--target-dir", folder)
    with tarfile.open(folder / f"package/sideflake-{VERSION}.crate") as archive:
        archive.extractall(folder, filter="data")
    # A packaged file has a fixed time, so cargo would keep its build of an earlier package.
    (folder / f"sideflake-{VERSION}/src/lib.rs").touch()
    (folder / "Cargo.toml").write_text(f"""
        package = {{ name = "app", edition = "2024" }}
        bin = [{{ name = "app", path = "{source.name}" }}]
        lints.rust.warnings = "deny"
        profile.dev.debug = false
        [dependencies]
        sideflake = {{ path = "sideflake-{VERSION}", default-features = false }}
        tokio = {{ version = "1", features = ["rt-multi-thread"] }}
        {dependencies}
    """)
    shutil.copy(source, folder)
    shutil.copy(ROOT / "Cargo.lock", folder)
    target = ROOT / "target/clients"
    run(folder, "cargo", "build", "--profile", profile, "--target-dir", target)
    return [shutil.copy(target / ("debug" if profile == "dev" else profile) / "app", folder)]


def run(folder: Path, /, *command: str | Path, **env: str) -> None:
    done = subprocess.run(
        command, cwd=folder, env=os.environ | env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
