"""Tells a forked child from its parent.

Python's fork hooks miss a fork from C, as uWSGI makes. So the kernel does the telling: it zeroes a
marked page in every child. Reading that page is much cheaper than asking for the process's ID.
"""

import mmap
import os
import sys
from contextlib import suppress

# Linux 4.14 and later have it, but `mmap` has no name for it.
MADV_WIPEONFORK = 18
NONSENSE = -1


class PidMark:
    def __init__(self) -> None:
        self._pid = os.getpid()

    def __bool__(self) -> bool:
        return os.getpid() == self._pid


def new_mark() -> object:
    """It is true only in the process that made it."""
    if sys.platform == "linux":
        with suppress(OSError, ImportError):
            from ctypes import c_bool

            page = mmap.mmap(-1, 1, flags=mmap.MAP_PRIVATE)
            # An emulator such as qemu-user may accept any advice, and follow none.
            if accepts(page, MADV_WIPEONFORK) and not accepts(page, NONSENSE):
                page[0] = 1
                # Quicker to test than `page[0]`.
                return c_bool.from_buffer(page)
    return PidMark()


def accepts(page: mmap.mmap, advice: int) -> bool:
    try:
        page.madvise(advice)
    except OSError:
        return False
    return True
