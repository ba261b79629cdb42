"""Builds each client's package, and a program against it in a folder outside the checkout.

`tree` is where the clients' sources are, if not in the checkout.
"""

import json
import os
import shutil
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

from harness import ROOT, output_of

CLIENTS = ROOT / "clients"
GO_MODULE = "sideflake.invalid/sideflake"
Command = list[str | Path]


def version_of(tree: Path) -> str:
    return str(tomllib.loads((tree / "Cargo.toml").read_text())["package"]["version"])


VERSION = version_of(ROOT)


def python(source: Path, folder: Path, tree: Path = ROOT) -> Command:
    pip: Command = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run(folder, *pip, "wheel", "--no-build-isolation", "--no-index", tree / "clients/python")
    (wheel,) = folder.glob("sideflake-*.whl")
    run(folder, *pip, "install", "--no-index", "--target", ".", wheel)
    return [sys.executable, shutil.copy(source, folder)]


def node(source: Path, folder: Path, tree: Path = ROOT) -> Command:
    run(tree / "clients/node", "npm", "pack", "--pack-destination", folder)
    (folder / "package.json").write_text("{}")
    run(folder, "npm", "install", "--offline", "--no-audit", *folder.glob("sideflake-*.tgz"))
    return ["node", shutil.copy(source, folder)]


def go(source: Path, folder: Path, tree: Path = ROOT) -> Command:
    version, module = f"v{VERSION}", tree / "clients/go"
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


def go_on_a_test_clock(source: Path, folder: Path, tree: Path = ROOT) -> Command:
    """libfaketime does not reach a Go program, so this one reads the file of a `Clock` itself."""
    module = shutil.copytree(tree / "clients/go", folder / "tree/clients/go")
    wall = module / "internal/clock/wall.go"
    assert wall.exists()
    shutil.copy(Path(__file__).with_name("wall.go"), wall)
    return go(source, folder, folder / "tree")


def java(source: Path, folder: Path, tree: Path = ROOT) -> Command:
    run(folder, tree / "clients/java/build", folder)
    (jar,) = folder.glob("sideflake-*.jar")
    path = f"{jar}:{folder}"
    run(folder, "javac", "-Xlint:all", "-Werror", "-cp", path, "-d", folder, source)
    return ["java", "-cp", path, source.stem]


def rust(
    source: Path, folder: Path, profile: str = "dev", dependencies: str = "", tree: Path = ROOT
) -> Command:
    crate = f"sideflake-{version_of(tree)}"
    package = ("cargo", "package", "--locked", "--no-verify", "--allow-dirty")
    run(tree, *package, "--target-dir", folder)
    with tarfile.open(folder / f"package/{crate}.crate") as archive:
        archive.extractall(folder, filter="data")
    # A packaged file has a fixed time, so cargo would keep its build of an earlier package.
    (folder / crate / "src/lib.rs").touch()
    (folder / "Cargo.toml").write_text(f"""
        package = {{ name = "app", edition = "2024" }}
        bin = [{{ name = "app", path = "{source.name}" }}]
        lints.rust.warnings = "deny"
        profile.dev.debug = false
        [dependencies]
        sideflake = {{ path = "{crate}", default-features = false }}
        tokio = {{ version = "1", features = ["rt-multi-thread"] }}
        {dependencies}
    """)
    shutil.copy(source, folder)
    shutil.copy(tree / "Cargo.lock", folder)
    target = ROOT / "target/clients"
    run(folder, "cargo", "build", "--profile", profile, "--target-dir", target)
    return [shutil.copy(target / ("debug" if profile == "dev" else profile) / "app", folder)]


def run(folder: Path, /, *command: str | Path, **env: str) -> None:
    output_of(command, folder, os.environ | env, timeout=1800)
