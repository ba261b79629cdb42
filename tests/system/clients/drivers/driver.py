"""The driver for Python; see ../driver.py. With the argument `async` it uses AsyncGenerator."""

import asyncio
import ctypes
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib import import_module
from threading import Thread
from typing import Any

import sideflake
import sideflake.testing

IS_ASYNC = sys.argv[1:] == ["async"]
sidecars = ExitStack()
generator: Any = None
loop = asyncio.new_event_loop()


def done(result: Any) -> Any:
    return loop.run_until_complete(result) if IS_ASYNC else result


def race(callers: int, count: int) -> list[Any]:
    async def task() -> list[Any]:
        return [await generator.next() for _ in range(count)]

    async def tasks() -> list[Any]:
        return await asyncio.gather(*(task() for _ in range(callers)))

    if IS_ASYNC:
        # In a new event loop, as each of an app's tests may have.
        return asyncio.run(tasks())
    with ThreadPoolExecutor(callers) as threads:
        return list(threads.map(lambda _: [generator.next() for _ in range(count)], range(callers)))


def cancel(seconds: float) -> Any:
    if IS_ASYNC:
        return done(asyncio.wait_for(generator.next(), seconds))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    return generator.next()


def fork(how: str, count: int) -> None:
    global loop
    # A fork from C runs none of Python's hooks.
    if child := ctypes.PyDLL(None).fork() if how == "c" else os.fork():
        assert os.waitpid(child, 0)[1] == 0
    else:
        loop = asyncio.new_event_loop()
        print(json.dumps([done(generator.next()) for _ in range(count)]), flush=True)
        os._exit(0)


def fake_clock(tool: str, time: datetime) -> Any:
    if tool == "freezegun":
        return import_module("freezegun").freeze_time(time)
    return import_module("time_machine").travel(time, tick=False)


def answer(words: list[str]) -> Any:
    global generator
    match words:
        case ["open", name, _, millis, buffered]:
            kind = sideflake.AsyncGenerator if IS_ASYNC else sideflake.Generator
            generator = kind(name, timeout=int(millis) / 1000, buffered=buffered == "1")
        case ["next"]:
            return done(generator.next())
        case ["batch", count]:
            return done(generator.batch(int(count)))
        case ["hash", content]:
            return done(generator.hash(bytes.fromhex(content)))
        case ["bound", millis]:
            return done(generator.bound(datetime.fromtimestamp(int(millis) / 1000, UTC)))
        case ["decode", id_]:
            c = done(generator.decode(id_))
            millis = c.time and round(c.time.timestamp() * 1000)
            return [c.id, millis, c.day, c.machine_id, c.sequence, c.counter, c.tail, c.uuid]
        case ["race", callers, count]:
            return race(int(callers), int(count))
        case ["cancel", millis]:
            return cancel(int(millis) / 1000)
        case ["close"]:
            generator.close()
        case ["serve", *flags]:
            return str(sidecars.enter_context(sideflake.testing.sidecar(*flags)))
        case ["stop"]:
            sidecars.close()
        case ["fake", tool, seconds, *line]:
            with fake_clock(tool, datetime.fromtimestamp(float(seconds), UTC)):
                return answer(line)
        case ["hold"]:
            Thread(target=lambda: done(generator.next()), daemon=True).start()
    return None


sys.setswitchinterval(1e-5)
for line in sys.stdin:
    try:
        if (words := line.split())[0] == "fork":
            fork(words[1], int(words[2]))
        else:
            print(json.dumps(answer(words)), flush=True)
    except sideflake.Refused as error:
        print("! refused", error.temporary, error.code, error.detail, flush=True)
    except sideflake.Error as error:
        print("!", type(error).__name__.lower(), error.temporary, error, flush=True)
    except (KeyboardInterrupt, TimeoutError):
        print("! cancelled false -", flush=True)
    except RuntimeError as error:
        print("! other false", *str(error).split(), flush=True)
