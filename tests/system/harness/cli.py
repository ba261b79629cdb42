"""Runs the binary under test, and other programs."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .clock import Clock

ROOT = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str


def binary() -> Path:
    path = Path(os.environ.get("SIDEFLAKE_BIN", ROOT / "target/release/sideflake")).resolve()
    assert path.is_file(), f"{path} is missing: start the tests with tests/system/run"
    return path


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Inherits only PATH, so that no test meets the user's kubeconfig, pool or proxy."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": "/nonexistent",
        **Clock.shared_env(),
        **(extra or {}),
    }


def output_of(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str],
    timeout: float = 180,
    stdin: str = "",
) -> str:
    """Runs any program, which must succeed."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=env,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def run(
    *args: str | Path,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    expect: int | None = 0,
    timeout: float = 120,
    program: Path | None = None,
) -> Outcome:
    """Runs `sideflake ARGS` and checks its exit code, unless `expect` is None."""
    done = subprocess.run(
        [program or binary(), *args],
        env=environment(env),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert expect in (None, done.returncode), (
        f"sideflake {args} ended with {done.returncode}, not {expect}:\n{done.stderr}"
    )
    return Outcome(done.returncode, done.stdout, done.stderr)
