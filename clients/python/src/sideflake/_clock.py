"""The real clock, whatever an app's tests do to `time`."""

from collections.abc import Callable
from importlib.machinery import BuiltinImporter, ModuleSpec
from importlib.util import module_from_spec

# freezegun replaces the functions of `time` wherever it finds them, perhaps before this import.
# It does not know those of a second copy.
_time = module_from_spec(ModuleSpec("time", BuiltinImporter()))

# Seconds on the monotonic clock. time-machine 2 patches `monotonic` in every copy, but not this.
now: Callable[[], float] = _time.perf_counter
