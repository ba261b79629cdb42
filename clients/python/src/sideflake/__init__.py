"""Unique IDs from the sideflake sidecar."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._connection import POD_SOCKET
from ._errors import Error, Refused, Unexpected, Unreachable
from ._generator import AsyncGenerator, Generator
from ._protocol import Contents

__all__ = [
    "POD_SOCKET",
    "AsyncGenerator",
    "Contents",
    "Error",
    "Generator",
    "Refused",
    "Unexpected",
    "Unreachable",
]

if TYPE_CHECKING:
    from . import django as django
    from . import testing as testing
else:

    def __getattr__(name: str) -> object:
        """Loads these two on first use, since most apps need neither."""
        if name in ("django", "testing"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
