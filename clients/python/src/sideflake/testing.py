"""A real sidecar for an app's unit tests."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from ._clock import monotonic

START_TIMEOUT = 30


@contextmanager
def sidecar(*flags: str | os.PathLike[str]) -> Iterator[Path]:
    """Runs `sideflake serve FLAGS` on a new pool in a temporary folder, and gives its socket.

    Meanwhile SIDEFLAKE_SOCKET names that socket.
    """
    program = os.environ.get("SIDEFLAKE_BIN") or installed_program()
    with tempfile.TemporaryDirectory(prefix="sideflake-") as folder:
        socket, log = Path(folder, "socket"), Path(folder, "log")
        # Nothing else is inherited, so that no setting leads it to a real pool.
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "SIDEFLAKE_STORE": os.path.join(folder, "store"),
            "SIDEFLAKE_SOCKET": str(socket),
            "SIDEFLAKE_METRICS_ADDR": "127.0.0.1:0",
        }
        with log.open("wb") as output:
            process = subprocess.Popen([program, "serve", *flags], env=env, stderr=output)
        try:
            deadline = monotonic() + START_TIMEOUT
            while subprocess.call([program, "ready"], env=env, stderr=subprocess.DEVNULL):
                if process.poll() is not None or monotonic() > deadline:
                    raise RuntimeError(f"the sidecar did not start:\n{log.read_text()}")
                time.sleep(0.01)
            with mock.patch.dict(os.environ, SIDEFLAKE_SOCKET=str(socket)):
                yield socket
        finally:
            process.kill()
            process.wait()


def installed_program() -> str:
    """The wheel `sideflake-bin` puts it in a scripts folder, which may not be on PATH."""
    of_user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path(), of_user]
    if program := shutil.which("sideflake", path=os.pathsep.join(folders)):
        return program
    raise FileNotFoundError(
        "cannot find `sideflake`: install the wheel sideflake-bin, or set SIDEFLAKE_BIN or PATH"
    )
