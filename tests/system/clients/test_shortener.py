"""examples/shortener, on gunicorn with --preload and a real PostgreSQL."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Event

import psycopg
import pytest

from clients.packages import Command
from harness import ROOT, Pool, Reply, Sidecar, UnixConnection, environment, until
from harness.postgres import running

# The master takes IDs before each fork, as an app that seeds its database does.
GUNICORN_SETTINGS = """
def pre_fork(server, worker):
    from shortener import codes, keys
    for generator in (codes, keys):
        generator.batch(1000)
        generator.next()
"""


@pytest.fixture
def sidecar(local_pool: Pool, socket: Path) -> Sidecar:
    return local_pool.start(socket=socket)


@pytest.fixture
def ask(
    installed: Callable[[str], Command], database: str, sidecar: Sidecar, scratch: Path
) -> Iterator[Callable[..., Reply]]:
    web, settings = scratch / "web.sock", scratch / "settings.py"
    settings.write_text(GUNICORN_SETTINGS)
    env = {
        "PYTHONPATH": f"{Path(installed('python')[1]).parent}:{ROOT}/examples/shortener",
        "HOME": str(scratch),
        "SIDEFLAKE_SOCKET": str(sidecar.socket),
        "DATABASE_URL": f"postgresql+psycopg://postgres@/postgres?host={database}",
    }

    def ask(target: str, url: str | None = None) -> Reply:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        request = ("POST", f"url={url}".encode(), form) if url else ()
        with closing(UnixConnection(web)) as connection:
            return connection.ask(target, *request)

    flags = ["--preload", "--workers=4", f"--bind=unix:{web}", f"--config={settings}"]
    command: Command = [sys.executable, "-m", "gunicorn", *flags, "shortener:app"]
    with running(command, env=environment(env), cwd=scratch) as gunicorn:
        until("gunicorn", lambda: web.exists() or gunicorn.poll() is not None)
        yield ask


def test_no_insert_fails_while_the_sidecar_restarts(
    ask: Callable[..., Reply], database: str, local_pool: Pool, sidecar: Sidecar
) -> None:
    links: list[tuple[int, str, str]] = []
    numbers, is_over = count(), Event()

    def insert() -> None:
        while not is_over.is_set():
            url = f"https://example.com/{next(numbers)}"
            reply = ask("/links", url)
            assert reply.status == 201, reply.text
            links.append((int(reply.json()["id"]), reply.json()["code"], url))

    def wait_for_inserts() -> None:
        goal = len(links) + 200
        until("inserts", lambda: len(links) > goal or any(each.done() for each in inserters))

    with ThreadPoolExecutor(8) as threads:
        inserters = [threads.submit(insert) for _ in range(8)]
        try:
            for end in (Sidecar.stop, Sidecar.kill):
                wait_for_inserts()
                end(sidecar)
                sidecar = local_pool.start(socket=sidecar.socket)
            wait_for_inserts()
        finally:
            is_over.set()
    for inserter in inserters:
        inserter.result()

    with psycopg.connect(host=database, user="postgres") as connection:
        assert connection.execute("SELECT * FROM links ORDER BY id").fetchall() == sorted(links)
    _, code, url = links[-1]
    assert ask(f"/{code}").headers["Location"] == url
    assert ask("/links/recent").json() == {"last_hour": len(links)}
    assert [ask("/absent").status, ask("/%00").status, ask("/links", "x").status] == [404, 404, 400]
