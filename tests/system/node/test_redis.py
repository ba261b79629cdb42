"""The hook and the sidecars reach a real Redis, over TLS, by a URL from a Secret."""

import secrets
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import until
from harness.redis_server import DURABLE
from node.cluster import NODE_IP, Node
from node.space import Space

pytestmark = pytest.mark.node


@pytest.fixture
def password(node: Node, tmp_path: Path) -> Iterator[str]:
    """Runs Redis on the node, with its CA in `tmp_path`."""
    new = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2")
    ca, ca_key, certificate, key, pid = (
        tmp_path / name for name in ("ca.crt", "ca.key", "redis.crt", "redis.key", "redis.pid")
    )
    node.exec(*new, "-subj", "/CN=redis-ca", "-keyout", ca_key, "-out", ca)
    node.exec(
        *(*new, "-subj", "/CN=redis", "-keyout", key, "-out", certificate),
        *("-CA", ca, "-CAkey", ca_key, "-addext", "basicConstraints=CA:FALSE"),
        *("-addext", f"subjectAltName=IP:{NODE_IP}"),
    )
    secret = secrets.token_hex(16)
    node.exec(
        *("redis-server", "-", "--daemonize", "yes", "--dir", tmp_path, "--pidfile", pid, *DURABLE),
        *("--bind", NODE_IP, "--port", "0", "--tls-port", "6379", "--tls-auth-clients", "no"),
        *("--tls-cert-file", certificate, "--tls-key-file", key),
        stdin=f"requirepass {secret}\n",
    )
    number = until("redis-server", lambda: pid.exists() and pid.read_text().strip())
    yield secret
    node.exec("kill", str(number))


def test_the_redis_url_comes_from_a_secret(space: Space, password: str, tmp_path: Path) -> None:
    data = {
        "url": f"rediss://:{password}@{NODE_IP}:6379",
        "ca.crt": (tmp_path / "ca.crt").read_text(),
    }
    space.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "redis"}, "stringData": data}
    )
    generators = {
        "row": {"kind": "counter", "store": "redis"},
        "link": {"kind": "random", "length": 6},
    }
    space.deploy(
        {
            "demo": {"enabled": True, "replicas": 2},
            "pool": {"generators": generators},
            "redis": {"urlSecret": {"name": "redis"}, "caSecret": {"name": "redis"}},
        }
    )
    pods = space.await_pods(2)
    for generator in generators:
        assert len({each for pod in pods for each in space.ids(pod, generator, 200)}) == 400
    shown = space.kubectl("get", "pods,configmaps", "-o", "yaml")
    logs = space.kubectl("logs", pods[0], "-c", "sideflake")
    leaked = password in shown + logs
    assert not leaked

    # Sidecars note the marks as they end.
    space.kubectl("delete", "pod", *pods)
    assert int(space.get("configmap", "sideflake-default.row")["data"]["reached"]) >= 400
    assert int(space.get("configmap", "sideflake-default.link")["data"]["total"]) >= 400
