"""`sideflake run`, with shell scripts as its commands."""

import json
import os
import pty
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from clients.dialogue import Dialogue
from clients.kinds import SMALL_POOL
from harness import Pool, binary, until

Start = Callable[..., Dialogue]
PASSED_ON = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2"]
# It names each signal that it gets, and ends with the code that it is told. A Python handler
# would sleep through a signal that comes just before `input` blocks.
LISTENER = f"""
import os, signal, sys, threading
say = lambda line: os.write(1, line.encode() + b"\\n")
wanted = [signal.Signals["SIG" + name] for name in {PASSED_ON}]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
def listen():
    while True:
        say(signal.sigwait(wanted).name.removeprefix("SIG"))
threading.Thread(target=listen, daemon=True).start()
say(os.environ["SIDEFLAKE_SOCKET"])
sys.exit(int(input()))
"""


@pytest.fixture
def start(scratch: Path) -> Iterator[Start]:
    def start(pool: Pool, *arguments: str | Path, wrapper: tuple[str, ...] = ()) -> Dialogue:
        env = {**pool.env, "TMPDIR": str(scratch), "SIDEFLAKE": str(binary())}
        # A shell ignores some signals if it runs these tests in the background.
        command: list[str | Path] = ["env", "--default-signal", *wrapper, binary(), "run"]
        return runs.enter_context(Dialogue([*command, *arguments], env))

    with ExitStack() as runs:
        yield start


def holders(pool: Pool) -> list[str]:
    return [lease["holder"] for lease in pool.status()["leases"] if lease.get("holder")]


def test_several_run_at_once_and_leave_nothing_behind(any_pool: Pool, start: Start) -> None:
    # On a local store, they also race to create the pool.
    if any_pool.env["SIDEFLAKE_STORE"] == "kubernetes":
        any_pool.apply()
    any_pool.env["SIDEFLAKE_SOCKET"] = str(any_pool.folder / "inherited.sock")
    script = """
        echo $SIDEFLAKE_SOCKET $($SIDEFLAKE next snowflake --count 50) $($SIDEFLAKE next code)
        read end
    """
    runs = [start(any_pool, "--", "sh", "-c", script) for _ in range(3)]
    lines = [run.receive().split() for run in runs]
    assert len({word for line in lines for word in line}) == 3 * 52
    assert len(holders(any_pool)) == 3
    folders = [Path(line[0]).parent for line in lines]
    assert {folder.stat().st_mode & 0o777 for folder in folders} == {0o700}
    for run in runs:
        run.send("end")
        assert run.finish()[:2] == (0, "")
    assert holders(any_pool) == []
    assert not any(folder.exists() for folder in folders)


def test_the_command_has_the_streams_to_itself(local_pool: Pool) -> None:
    script = 'cat; echo "$@" >&2'
    arguments = ["sh", "-c", script, "-", "--store", "a b", "--"]
    outcome = local_pool.run("run", "--", *arguments, stdin="input")
    assert (outcome.stdout, outcome.stderr) == ("input", "--store a b --\n")


def test_only_the_commands_arguments_may_hold_a_password(local_pool: Pool) -> None:
    url = "postgres://app:sesame@localhost/shop"
    assert local_pool.run("run", "--", "echo", url).stdout == f"{url}\n"
    for arguments in (["--config", url, "--", "true"], ["--", url]):
        assert "sesame" not in local_pool.run("run", *arguments, expect=2).stderr


def test_it_takes_the_flags_of_serve(local_pool: Pool, scratch: Path) -> None:
    socket, pool_file = scratch / "named.sock", scratch / "pool.yaml"
    pool_file.write_text(json.dumps(SMALL_POOL))
    script = f"echo $SIDEFLAKE_SOCKET; {binary()} next row"
    flags: list[str | Path] = ["--socket", socket, "--config", pool_file]
    assert local_pool.run("run", *flags, "--", "sh", "-c", script).stdout == f"{socket}\n1\n"

    local_pool.spawn(socket=socket).wait_serving()
    refused = local_pool.run("run", *flags, "--", "echo", "ran", expect=1)
    assert (refused.stdout, "already serving" in refused.stderr) == ("", True)


def test_exit_codes_are_a_shells(local_pool: Pool, scratch: Path) -> None:
    local_pool.run("run", "--", "sh", "-c", "exit 42", expect=42)
    local_pool.run("run", "--", "sh", "-c", "kill -KILL $$", expect=137)
    assert "absent" in local_pool.run("run", "--", scratch / "absent", expect=127).stderr
    local_pool.run("run", "--", scratch, expect=126)
    local_pool.run("run", expect=2)
    assert holders(local_pool) == []


def test_the_command_waits_until_the_sidecar_is_ready(
    local_pool: Pool, start: Start, scratch: Path
) -> None:
    local_pool.apply(SMALL_POOL)
    rival = local_pool.start()
    late = local_pool.run("run", "--ready-timeout", "1s", "--", "echo", "ran", expect=3)
    assert (late.stdout, "not ready" in late.stderr) == ("", True)

    stopped = start(local_pool, "--", "echo", "ran")
    until("its socket", lambda: list(scratch.glob("sideflake-*/socket")))
    stopped.process.terminate()
    assert stopped.finish()[:2] == (128 + signal.SIGTERM, "")

    patient = start(local_pool, "--", binary(), "next", "snowflake")
    assert not patient.has_spoken(within=0.3)
    rival.stop()
    assert int(patient.receive()) > 0


def test_signals_reach_the_command_and_the_sidecar_outlasts_it(
    local_pool: Pool, start: Start
) -> None:
    run = start(local_pool, "--", sys.executable, "-c", LISTENER)
    socket = run.receive()
    for name in PASSED_ON:
        run.process.send_signal(signal.Signals[f"SIG{name}"])
        assert run.receive() == name
    assert int(local_pool.run("next", "snowflake", "--socket", socket).stdout) > 0
    run.send("7")
    assert run.finish() == (7, "", "")


def test_under_nohup_a_hang_up_ends_nothing(local_pool: Pool, start: Start) -> None:
    run = start(local_pool, "--", "sh", "-c", "echo $$; exec sleep 60", wrapper=("nohup",))
    os.kill(int(run.receive()), signal.SIGHUP)
    run.process.send_signal(signal.SIGHUP)
    run.process.terminate()
    assert run.finish()[0] == 128 + signal.SIGTERM


@pytest.mark.parametrize("has_own_group", [False, True])
def test_ctrl_c_arrives_once(local_pool: Pool, start: Start, has_own_group: bool) -> None:
    keyboard, terminal = pty.openpty()
    # A new session takes the first terminal that it opens.
    wrapper = ("setsid", "sh", "-c", f'exec "$@" 3<{os.ttyname(terminal)}', "-")
    listener = "import os; os.setpgrp()" * has_own_group + LISTENER
    run = start(local_pool, "--", sys.executable, "-c", listener, wrapper=wrapper)
    run.receive()
    # Two signals that come together would count as one.
    run.process.send_signal(signal.SIGSTOP)
    os.write(keyboard, b"\x03")
    heard = [] if has_own_group else [run.receive()]
    run.process.send_signal(signal.SIGCONT)
    heard += [run.receive()] if has_own_group else []
    run.process.send_signal(signal.SIGUSR1)
    assert [*heard, run.receive()] == ["INT", "USR1"]
    run.send("0")
    assert run.finish() == (0, "", "")
    os.close(keyboard)
    os.close(terminal)
