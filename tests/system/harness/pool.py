"""A pool in one store: its commands and its sidecars."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

from . import cli
from .api_server import Namespace
from .clock import Clock
from .sidecar import Sidecar

LOG_TAIL = 15


@cache
def has_create_flag(program: Path) -> bool:
    """Some tests run 0.1.0, which creates a pool unasked."""
    return "--create" in cli.run("apply", "--help", program=program).stdout


class Pool:
    """`env` reaches every command and sidecar. Add to it, for example, SIDEFLAKE_REDIS_URL."""

    def __init__(self, scratch: Path, env: Mapping[str, str]) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.env = dict(env)
        # What commands and new sidecars run, if not the binary under test.
        self.program: Path | None = None
        self.sidecars: list[Sidecar] = []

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
        for sidecar in self.sidecars:
            sidecar.kill()
        # pytest shows this only for a test that failed.
        for sidecar in self.sidecars[-4:]:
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
        """Applies a pool file, given as text or as data. `create` adds --create."""
        is_stated = any(flag.startswith(("--create", "--no-create")) for flag in flags)
        if create and not is_stated and has_create_flag(self.program or cli.binary()):
            flags = ("--create", *flags)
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
