"""The ways in which a real Redis goes back in time."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness import RedisServer, until


def back_up(redis: RedisServer) -> Callable[[], None]:
    """Copies the append-only files. Returns the function that restores them."""
    live, copy = redis.folder / "appendonlydir", redis.folder / "backup"
    shutil.copytree(live, copy)

    def restore() -> None:
        redis.kill()
        shutil.rmtree(live)
        shutil.copytree(copy, live)
        redis.start()

    return restore


def online_replicas(primary: RedisServer) -> int:
    return primary.cli("info", "replication").count("state=online")


@contextmanager
def replica_of(primary: RedisServer) -> Iterator[RedisServer]:
    """A replica that has caught up."""
    primary.cli("config", "set", "repl-diskless-sync-delay", "0")
    flags = ("--replicaof", "127.0.0.1", str(primary.port))
    others = online_replicas(primary)
    with RedisServer(primary.folder / f"replica-{others}", *flags) as replica:
        until("the replica", lambda: "master_link_status:up" in replica.cli("info", "replication"))
        until("the primary to count it", lambda: online_replicas(primary) > others)
        yield replica


@contextmanager
def restored(redis: RedisServer) -> Iterator[None]:
    """What is written meanwhile is lost to a restore from a backup."""
    restore = back_up(redis)
    yield
    restore()


@contextmanager
def failed_over(primary: RedisServer) -> Iterator[None]:
    """What is written meanwhile is lost: a replica that was cut off takes the address."""
    with replica_of(primary) as replica:
        replica.cli("replicaof", "no", "one")
        yield
        primary.kill()
        assert replica.cli("config", "set", "port", str(primary.port)) == "OK"
        # The fixture now stops the promoted server, and this block the dead one.
        primary.process, replica.process = replica.process, primary.process
