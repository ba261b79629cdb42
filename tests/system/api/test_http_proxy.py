"""An operator whose machine reaches the API server only through an HTTP proxy."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from api.pools import machine_leases, pool_file
from harness import Namespace, Pool

pytestmark = pytest.mark.api


class Tunnel(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = ("127.0.0.1", upstream_port)
        self.asked_for: set[str] = set()
        self.env = {"HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}"}


class _Handler(BaseHTTPRequestHandler):
    server: Tunnel

    def do_CONNECT(self) -> None:
        self.server.asked_for.add(self.path)
        with socket.create_connection(self.server.upstream) as upstream, suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peer = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(peer, [], [])[0][0]).recv(65536):
                peer[ready].sendall(data)


@pytest.fixture
def tunnel(namespace: Namespace) -> Iterator[Tunnel]:
    with Tunnel(namespace.server.port) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_commands_go_through_https_proxy(
    kube_pool: Pool, namespace: Namespace, tunnel: Tunnel
) -> None:
    kube_pool.apply(pool_file(), env=tunnel.env)
    assert tunnel.asked_for == {f"127.0.0.1:{namespace.server.port}"}
    assert len(machine_leases(namespace)) == 4


def test_no_proxy_exempts_the_api_server(
    kube_pool: Pool, namespace: Namespace, tunnel: Tunnel
) -> None:
    kube_pool.apply(pool_file(), env={**tunnel.env, "NO_PROXY": "localhost,127.0.0.1"})
    assert tunnel.asked_for == set()
    assert len(machine_leases(namespace)) == 4
