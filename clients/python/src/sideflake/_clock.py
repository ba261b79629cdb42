"""The real clocks, whatever an app's tests do to `time`."""

import sys
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, ModuleSpec
from importlib.util import module_from_spec
from time import CLOCK_REALTIME

Clock = Callable[[], float]

# freezegun replaces the functions of `time` wherever it finds them, perhaps before this import.
# It does not know those of a second copy.
_time = module_from_spec(ModuleSpec("time", BuiltinImporter()))


def real_wall_clock() -> Clock:
    """time-machine rewrites the method table that all copies of `time.time` share.

    So this makes the same C function a table entry of its own, through Python's stable ABI.
    """
    from ctypes import PyDLL, Structure, byref, c_char_p, c_int, c_long, c_void_p, py_object

    process = PyDLL(None)

    def from_libc() -> float:
        process.clock_gettime(CLOCK_REALTIME, time := (c_long * 2)())
        return float(time[0] + time[1] / 1e9)

    # The table may be rewritten already. This is slower, but only tests get here.
    if "_time_machine" in sys.modules:
        return from_libc

    class Entry(Structure):
        _fields_ = (("name", c_char_p), ("code", c_void_p), ("flags", c_int), ("doc", c_char_p))

    process.PyCFunction_GetFunction.restype = c_void_p
    process.PyCFunction_NewEx.restype = py_object
    time = py_object(_time.time)
    entry = Entry(
        b"time", process.PyCFunction_GetFunction(time), process.PyCFunction_GetFlags(time)
    )
    # It must outlive the function, also at exit.
    process.Py_IncRef(py_object(entry))
    clock: Clock = process.PyCFunction_NewEx(byref(entry), py_object(_time), None)
    return clock


# Seconds on the monotonic clock. time-machine 2 patches `monotonic` in every copy, but not this.
monotonic: Clock = _time.perf_counter

# Unix time in seconds.
try:
    wall = real_wall_clock()
except (ImportError, AttributeError, OSError):
    # This Python has no ctypes, or is not CPython.
    wall = _time.time
