"""A real etcd and kube-apiserver on loopback, and an administrator's access to them."""

import json
import os
import secrets
import ssl
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any, Self

import yaml

from .cli import ROOT, output_of
from .ports import free_port
from .unix_http import Reply, exchange

CLUSTER = ROOT / "tests/cluster/cluster"
GROUPS = {
    "leases": "apis/coordination.k8s.io/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "apis/rbac.authorization.k8s.io/v1",
}


class ApiServer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        # etcd takes the next two.
        self.port = free_port(3)

    def __enter__(self) -> Self:
        try:
            self._cluster("api", str(self.port))
        except BaseException:
            self._cluster("down")
            raise
        self.token: str = yaml.safe_load(self.kubeconfig.read_text())["users"][0]["user"]["token"]
        self.tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        return self

    def __exit__(self, *_: object) -> None:
        self._cluster("down")

    def exec(self, *command: str | Path, stdin: str = "") -> str:
        """Runs kubectl, helm or etcdctl against this server."""
        return self._cluster("exec", *command, stdin=stdin)

    def connect(self) -> HTTPSConnection:
        return HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)

    def request(self, method: str, path: str, document: Any = None) -> Reply:
        """A PATCH is a JSON merge patch."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        body = None if document is None else json.dumps(document).encode()
        with closing(self.connect()) as connection:
            return exchange(connection, method, path, body, headers)

    def call(self, method: str, path: str, document: Any = None) -> Any:
        """A request that must succeed."""
        reply = self.request(method, path, document)
        assert reply.status < 300, reply.text
        return reply.json()

    def new_namespace(self) -> "Namespace":
        name = f"test-{secrets.token_hex(4)}"
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return Namespace(self, name)

    def _cluster(self, verb: str, *args: str | Path, stdin: str = "") -> str:
        return output_of([CLUSTER, verb, self.folder, *args], ROOT, os.environ, stdin=stdin)


@dataclass(frozen=True)
class Namespace:
    """`resource` is a plural, such as `leases` or `configmaps`."""

    server: ApiServer
    name: str

    def path(self, resource: str, name: str = "") -> str:
        group = GROUPS.get(resource, "api/v1")
        return f"/{group}/namespaces/{self.name}/{resource}/{name}".rstrip("/")

    def get(self, resource: str, name: str) -> Any:
        return self.server.call("GET", self.path(resource, name))

    def items(self, resource: str) -> list[Any]:
        return list(self.server.call("GET", self.path(resource))["items"])

    def create(self, resource: str, document: Any) -> Any:
        return self.server.call("POST", self.path(resource), document)

    def patch(self, resource: str, name: str, changes: Any) -> Any:
        return self.server.call("PATCH", self.path(resource, name), changes)

    def delete(self, resource: str, name: str = "") -> None:
        """Without a name, deletes them all."""
        self.server.call("DELETE", self.path(resource, name))
