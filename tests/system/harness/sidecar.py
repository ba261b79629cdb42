"""One `sideflake serve` process."""

import json
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self

from .cli import binary, environment
from .metrics import Metrics
from .unix_http import Reply, UnixConnection, exchange
from .wait import until


class Sidecar:
    """Starts at once, without waiting. `wrapper` is a command that execs it, such as prlimit."""

    def __init__(
        self,
        socket: Path,
        log_file: Path,
        env: Mapping[str, str],
        args: Sequence[str | Path] = (),
        wrapper: Sequence[str] = (),
        program: Path | None = None,
    ) -> None:
        self.socket = socket
        self.log_file = log_file
        self.env = {
            "SIDEFLAKE_SOCKET": str(socket),
            "SIDEFLAKE_METRICS_ADDR": "127.0.0.1:0",
            "SIDEFLAKE_LOG_FORMAT": "json",
            **env,
        }
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, program or binary(), "serve", *args],
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )

    def wait_serving(self) -> Self:
        until("the sidecar to listen", lambda: self._running() and self.events("serving"))
        return self

    def wait_ready(self, timeout: float = 60) -> Self:
        self.wait_serving()
        until("/readyz", lambda: self._running() and self.probe("/readyz").status == 200, timeout)
        return self

    def stop(self, timeout: float = 30) -> int:
        """Sends SIGTERM and returns the exit code."""
        self.process.terminate()
        return self.process.wait(timeout)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def request(
        self,
        target: str,
        method: str = "GET",
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """One request on a new connection to the socket."""
        with closing(UnixConnection(self.socket)) as connection:
            return connection.ask(target, method, body, headers)

    def ask(self, generator: str, count: int = 1) -> Reply:
        return self.request(f"/v1/ids/{generator}?count={count}")

    def ids(self, generator: str, count: int = 1) -> list[str]:
        """IDs from a request that must succeed."""
        reply = self.ask(generator, count)
        assert reply.status == 200, reply.text
        return reply.text.split()

    def decode(self, generator: str, id_: str) -> Any:
        reply = self.request(f"/v1/decode/{generator}/{id_}")
        assert reply.status == 200, reply.text
        return reply.json()

    def status(self) -> Any:
        return self.request("/v1/status").json()

    @property
    def metrics_address(self) -> str:
        return str(self.wait_serving().events("serving")[0]["metrics"])

    def probe(self, target: str) -> Reply:
        """A GET on the TCP port."""
        with closing(HTTPConnection(self.metrics_address, timeout=30)) as connection:
            return exchange(connection, "GET", target)

    def metrics(self) -> Metrics:
        return Metrics(self.probe("/metrics").text)

    def log(self) -> str:
        return self.log_file.read_text()

    def events(self, containing: str = "") -> list[dict[str, Any]]:
        """The JSON log lines whose message holds `containing`."""
        whole_lines = self.log().split("\n")[:-1]
        lines = (json.loads(line) for line in whole_lines if line.startswith("{"))
        events = ({**line, **line.get("fields", {})} for line in lines)
        return [event for event in events if containing in event.get("message", "")]

    def _running(self) -> bool:
        assert self.process.poll() is None, f"the sidecar ended:\n{self.log()}"
        return True
