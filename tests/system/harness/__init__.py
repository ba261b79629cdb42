"""Starts and drives the real binary and the servers that it talks to.

def test_example(local_pool: Pool) -> None:
    local_pool.apply({"generators": {"row": {"kind": "counter"}}})
    sidecar = local_pool.start()
    assert len(set(sidecar.ids("row", 10))) == 10
    assert sidecar.metrics().value("ids_issued_total", generator="row") == 10
"""

from .api_server import ApiServer, Namespace
from .cli import ROOT, Outcome, binary, environment, output_of, run
from .clock import Clock
from .metrics import Metrics
from .pool import Pool
from .ports import free_port
from .redis_server import RedisServer
from .sidecar import Sidecar
from .strip import Strip, StripTaker
from .unix_http import Reply, UnixConnection
from .wait import await_beat, until

__all__ = [
    "ROOT",
    "ApiServer",
    "Clock",
    "Metrics",
    "Namespace",
    "Outcome",
    "Pool",
    "RedisServer",
    "Reply",
    "Sidecar",
    "Strip",
    "StripTaker",
    "UnixConnection",
    "await_beat",
    "binary",
    "environment",
    "free_port",
    "output_of",
    "run",
    "until",
]
