"""A real PostgreSQL on a Unix socket."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .cli import environment
from .wait import until


@contextmanager
def server() -> Iterator[str]:
    """The folder of a new server's socket. PostgreSQL refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    with tempfile.TemporaryDirectory(prefix="sf-", dir="/tmp") as folder:
        options: dict[str, Any] = {"env": environment(), "cwd": folder}
        if os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        initdb: list[str | Path] = [
            programs / "initdb",
            "--no-sync",
            "--encoding=UTF8",
            "--username=postgres",
            "data",
        ]
        subprocess.run(initdb, check=True, **options)
        with running(
            [programs / "postgres", "-F", "-D", "data", "-h", "", "-k", folder], **options
        ):
            is_ready = [f"{programs}/pg_isready", "-q", "--host", folder, "--username=postgres"]
            until("PostgreSQL", lambda: subprocess.call(is_ready, env=environment()) == 0)
            yield folder


@contextmanager
def running(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            # PostgreSQL and gunicorn take this as the signal for a fast stop.
            process.send_signal(signal.SIGINT)
