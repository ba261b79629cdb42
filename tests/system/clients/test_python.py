"""What only the Python client must withstand."""

import subprocess
import venv
from collections.abc import Callable
from pathlib import Path

import pytest

from clients.manual import python_under
from clients.packages import Command
from harness import Sidecar, binary, environment, until

# `keys` has a strip after this.
ON_A_STRIP = """
import time
keys = sideflake.Generator("snowflake")
for _ in range(5):
    time.sleep(0.02)
    keys.next()
"""


@pytest.fixture
def python(installed: Callable[[str], Command], sidecar: Sidecar) -> Callable[[str], str]:
    """Runs a script in which `ids` has a full buffer."""
    program, driver = installed("python")

    def run(script: str, before: str = "") -> str:
        start = f"{before}\nimport sideflake\nids = sideflake.Generator('row')\nids.batch(5000)\n"
        env = environment({"SIDEFLAKE_SOCKET": str(sidecar.socket)})
        command = [program, "-c", start + "ids.next()\n" + script]
        folder = Path(driver).parent
        return subprocess.check_output(command, cwd=folder, env=env, text=True, timeout=60)

    return run


def test_a_time_that_no_datetime_holds_is_left_out(python: Callable[[str], str]) -> None:
    assert python("print(sideflake.Generator('ulid').decode('7' + 'Z' * 25).time)") == "None\n"


def test_a_copy_or_a_pickle_starts_empty(python: Callable[[str], str]) -> None:
    script = """
import copy, pickle
for each in (copy.copy(ids), copy.deepcopy(ids), pickle.loads(pickle.dumps(ids)), ids):
    print(each.next())
error = pickle.loads(pickle.dumps(sideflake.Refused("no_lease", "full", True)))
assert (error.code, error.detail, error.temporary) == ("no_lease", "full", True)
"""
    *copies, own = map(int, python(script).split())
    assert len(set(copies)) == 3
    assert own == 5002 < min(copies)


def test_where_the_kernel_wipes_no_page_the_pid_tells(python: Callable[..., str]) -> None:
    script = """
import os
if os.fork():
    os.wait()
print(ids.next())
"""
    start = "import sideflake; sideflake._fork.MADV_WIPEONFORK = -1"
    child, parent = map(int, python(script, start).split())
    assert parent == 5002 < child


def test_signal_handlers_that_raise_leave_no_lock_held(python: Callable[[str], str]) -> None:
    """Celery's soft time limit is one."""
    script = """
import random, signal, threading
signal.signal(signal.SIGALRM, signal.default_int_handler)
ids, taken = sideflake.Generator("row", buffered=False, timeout=20), []
for _ in range(5000):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 5e-5))
        for _ in range(100):
            taken.append(ids.next())
    except KeyboardInterrupt:
        pass
assert taken == sorted(set(taken))
threading.Thread(target=lambda: print(ids.next())).start()
"""
    assert int(python(script)) > 5001


def test_signal_handlers_that_take_ids_or_raise_repeat_none(python: Callable[[str], str]) -> None:
    script = """
import random, signal
taken, in_handlers = [], []
def handle(*_):
    in_handlers.append(keys.next())
    if len(in_handlers) % 2:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, handle)
for calls in range(1, 2000):
    time.sleep(0.001)
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 4e-5))
        for _ in range(25):
            taken.append(keys.next())
        while len(in_handlers) < calls:
            pass
    except KeyboardInterrupt:
        pass
assert taken == sorted(set(taken))
assert len(set(taken + in_handlers)) == len(taken + in_handlers)
"""
    python(ON_A_STRIP + script)


def test_a_call_inside_any_line_of_another_repeats_no_id(python: Callable[[str], str]) -> None:
    """The tracer stands in for signals, which seldom hit the line that matters."""
    script = """
import random, sys
taken = []
def trace(*_):
    if random.random() < 0.02:
        taken.append(keys.next())
    return trace
sys.settrace(trace)
for _ in range(3000):
    taken.append(keys.next())
    time.sleep(0.0005)
sys.settrace(None)
assert len(set(taken)) == len(taken)
"""
    python(ON_A_STRIP + script)


def test_ids_rise_wherever_threads_switch(python: Callable[[str], str]) -> None:
    """The tracer lets other threads run between any two lines, as if there were no GIL."""
    script = """
import random, sys, threading
from concurrent.futures import ThreadPoolExecutor
def trace(*_):
    if random.random() < 0.02:
        time.sleep(1e-6)
    return trace
taken = [0]
def take(_):
    for _ in range(1000):
        earlier = max(taken[-20:])
        ids = [keys.next()] if random.random() < 0.9 else keys.batch(random.choice([2, 20]))
        assert ids[0] > earlier
        taken.extend(ids)
        time.sleep(random.random() / 1000)
threading.settrace(trace)
with ThreadPoolExecutor(4) as threads:
    list(threads.map(take, range(4)))
assert len(set(taken)) == len(taken)
"""
    python(ON_A_STRIP + script)


@pytest.mark.parametrize("end", ["", "del keys; import os; os._exit(0)", "keys.cycle = keys"])
def test_an_exit_or_the_collector_reports_what_was_composed(
    python: Callable[[str], str], sidecar: Sidecar, end: str
) -> None:
    python(ON_A_STRIP + end)
    until(
        "the report",
        lambda: sidecar.metrics().total("ids_issued_total", generator="snowflake") >= 5,
    )


@pytest.mark.parametrize("is_imported_first", [False, True])
def test_time_machine_cannot_hold_a_batch_or_a_tick(
    python: Callable[..., str], is_imported_first: bool
) -> None:
    """It stops the clock just where they are good, and then later in the strip."""
    start = "import time_machine\nwith time_machine.travel(0, tick=False): import sideflake"
    script = """
import time_machine
for count, ahead in [(3000, 0), (1, 0), (1, 0.2)] * 3:
    for _ in range(count):
        keys.next()
    began = time.time()
    with time_machine.travel(began + ahead, tick=False):
        time.sleep(0.05)
        key = keys.next()
    ended = time.time()
    assert began + 0.039 < keys.decode(key).time.timestamp() <= ended
"""
    python(ON_A_STRIP + script, start if is_imported_first else "")


def test_it_works_without_ctypes(python: Callable[..., str]) -> None:
    start = "import sys; sys.modules['ctypes'] = None"
    assert int(python(ON_A_STRIP + "print(keys.next())", start)) > 0


@pytest.mark.parametrize(
    ("first_use", "threads"), [("", True), ("keys.next()", True), ("keys.next()", False)]
)
def test_gevent_may_patch_after_the_generator_is_made(
    python: Callable[[str], str], sidecar: Sidecar, first_use: str, threads: bool
) -> None:
    script = f"""
import gevent.monkey, os, signal
keys = sideflake.Generator("huge")
{first_use}
gevent.monkey.patch_all(thread={threads})
gevent.sleep(0.01)
# All greenlets come while the first one waits for its reply.
os.kill({sidecar.process.pid}, signal.SIGSTOP)
files = len(os.listdir("/dev/fd"))
greenlets = [gevent.spawn(lambda: [keys.next() for _ in range(300)]) for _ in range(50)]
gevent.sleep(0.05)
print(len(os.listdir("/dev/fd")) - files)
os.kill({sidecar.process.pid}, signal.SIGCONT)
print(len({{key for greenlet in greenlets for key in greenlet.get()}}))
"""
    connections, keys = map(int, python(script).split())
    assert (connections <= 1, keys) == (True, 15_000)
    # A last batch and one that was asked for ahead may be left over.
    assert sidecar.metrics().total("ids_issued_total", generator="huge") <= 15_001 + 2 * 3840


def test_it_may_be_imported_while_the_clock_is_frozen(python: Callable[[str], str]) -> None:
    script = """
import freezegun, sys, time
for name in [name for name in sys.modules if name.startswith("sideflake")]:
    del sys.modules[name]
with freezegun.freeze_time("2001-01-01"):
    import sideflake
    keys = sideflake.Generator("snowflake")
    keys.batch(5000)
    made = keys.decode(keys.next()).time
    time.sleep(0.1)
    print((keys.decode(keys.next()).time - made).total_seconds())
"""
    assert float(python(script)) > 0.08


def test_a_clock_that_jumps_during_an_async_call_ends_nothing(
    python: Callable[[str], str], sidecar: Sidecar
) -> None:
    script = f"""
import asyncio, freezegun, os, signal
async def main():
    os.kill({sidecar.process.pid}, signal.SIGSTOP)
    call = asyncio.create_task(sideflake.AsyncGenerator("huge", timeout=50).next())
    await asyncio.sleep(0.05)
    with freezegun.freeze_time("2200-01-01"):
        for _ in range(10):
            await asyncio.sleep(0)
        os.kill({sidecar.process.pid}, signal.SIGCONT)
        print(await call)
asyncio.run(main())
"""
    assert int(python(script)) == 2**53 + 1


def test_the_manuals_fixture_runs(installed: Callable[[str], Command], scratch: Path) -> None:
    [fixture] = python_under("clients.md", "Unit tests")
    (scratch / "conftest.py").write_text(f"import pytest\nimport sideflake\n{fixture}")
    (scratch / "pool.yaml").write_text("generators: {row: {kind: counter, start: 7}}")
    (scratch / "test_app.py").write_text("""
import sideflake
rows = sideflake.Generator("row")
def test_a_row():
    assert rows.next() == 7
""")
    program, driver = installed("python")
    env = environment({"PYTHONPATH": str(Path(driver).parent), "SIDEFLAKE_BIN": str(binary())})
    subprocess.run([program, "-m", "pytest"], cwd=scratch, env=env, check=True, timeout=60)


def test_the_helper_finds_a_program_in_the_scripts_folder(
    installed: Callable[[str], Command], scratch: Path
) -> None:
    venv.create(scratch, symlinks=True)
    script = """
import sideflake.testing
with sideflake.testing.sidecar():
    print(sideflake.Generator("snowflake").next())
"""
    env = environment({"PYTHONPATH": str(Path(installed("python")[1]).parent), "PATH": "/absent"})
    command: Command = [scratch / "bin/python", "-c", script]
    assert b"sideflake-bin" in subprocess.run(command, env=env, capture_output=True).stderr
    (scratch / "bin/sideflake").symlink_to(binary())
    assert int(subprocess.check_output(command, env=env, timeout=60)) > 0
