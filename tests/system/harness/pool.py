"""A pool in one store: its commands and its sidecars."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

from . import cli, released
from .api_server import Namespace
from .clock import Clock
from .sidecar import Sidecar

LOG_TAIL = 15


@cache
def leave_to_create(program: Path) -> str:
    """A flag that holds on any day. 0.2.0, which some tests run, spells it without a value."""
    is_released = released.VERSION in cli.run("--version", program=program).stdout.split()
    return "--create" if is_released else "--create=always"


class Pool:
    """`env` reaches every command and sidecar. Add to it, for example, SIDEFLAKE_REDIS_URL."""

    def __init__(self, scratch: Path, env: Mapping[str, str]) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.env = dict(env)
        # What commands and new sidecars run, if not the binary under test.
        self.program: Path | None = None
        self.sidecars: list[Sidecar] = []
        self.pulse_pods: list[Sidecar] = []

    @classmethod
    def local(cls, scratch: Path) -> Self:
        pool = cls(scratch, {})
        pool.env["SIDEFLAKE_STORE"] = str(pool.folder / "store")
        return pool

    @classmethod
    def kubernetes(cls, scratch: Path, namespace: Namespace) -> Self:
        env = {
            "SIDEFLAKE_STORE": "kubernetes",
            "SIDEFLAKE_NAMESPACE": namespace.name,
            "KUBECONFIG": str(namespace.server.kubeconfig),
        }
        return cls(scratch, env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for sidecar in self.sidecars + self.pulse_pods:
            sidecar.kill()
        # pytest shows this only for a test that failed.
        for sidecar in self.pulse_pods[-1:] + self.sidecars[-4:]:
            print(f"--- {sidecar.log_file.name}", *sidecar.log().splitlines()[-LOG_TAIL:], sep="\n")

    def run(
        self,
        *args: str | Path,
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        expect: int | None = 0,
    ) -> cli.Outcome:
        env = {**self.env, **(env or {})}
        return cli.run(*args, env=env, stdin=stdin, expect=expect, program=self.program)

    def apply(
        self,
        config: Mapping[str, Any] | str | None = None,
        *flags: str,
        env: Mapping[str, str] | None = None,
        expect: int | None = 0,
        create: bool = True,
    ) -> cli.Outcome:
        """Applies a pool file, given as text or as data. `create` gives leave to create."""
        is_stated = any(flag.startswith(("--create", "--no-create")) for flag in flags)
        if create and not is_stated:
            flags = (leave_to_create(self.program or cli.binary()), *flags)
        if config is None:
            return self.run("apply", *flags, env=env, expect=expect)
        text = config if isinstance(config, str) else json.dumps(config)
        return self.run("apply", "--config", "-", *flags, env=env, stdin=text, expect=expect)

    def status(self) -> Any:
        return json.loads(self.run("status", "--json").stdout)

    def spawn(
        self,
        *args: str | Path,
        clock: Clock | None = None,
        env: Mapping[str, str] | None = None,
        socket: Path | None = None,
        wrapper: Sequence[str] = (),
    ) -> Sidecar:
        """Starts a sidecar without waiting for it."""
        name = f"pod-{len(self.sidecars)}"
        sidecar = Sidecar(
            socket or self.folder / f"{name}.sock",
            self.folder / f"{name}.log",
            {"POD_NAME": name, **self.env, **(clock.env if clock else {}), **(env or {})},
            args,
            wrapper,
            self.program,
        )
        self.sidecars.append(sidecar)
        return sidecar

    def start(
        self,
        *args: str | Path,
        clock: Clock | None = None,
        env: Mapping[str, str] | None = None,
        socket: Path | None = None,
        wrapper: Sequence[str] = (),
    ) -> Sidecar:
        """Starts a sidecar and waits until every generator can issue."""
        return self.spawn(*args, clock=clock, env=env, socket=socket, wrapper=wrapper).wait_ready()

    def spawn_pulse_pod(
        self, clock: Clock | None = None, env: Mapping[str, str] | None = None
    ) -> Sidecar:
        """Starts what the chart runs beside a pool on Kubernetes, without waiting for it.

        Without it, three rounds with no sidecar (6 s with the shortest lease) raise a doubt.
        """
        name = f"pulse-{len(self.pulse_pods)}"
        pod = Sidecar(
            self.folder / f"{name}.sock",
            self.folder / f"{name}.log",
            {"POD_NAME": name, **self.env, **(clock.env if clock else {}), **(env or {})},
            ["--pulse-only"],
        )
        self.pulse_pods.append(pod)
        return pod

    def start_pulse_pod(
        self, clock: Clock | None = None, env: Mapping[str, str] | None = None
    ) -> Sidecar:
        """Starts the pulse pod, and waits until it beats."""
        return self.spawn_pulse_pod(clock, env).wait_ready()
