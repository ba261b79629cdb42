"""A service account with the permissions that a test gives it."""

from pathlib import Path

from api.proxy import kubeconfig
from harness import Namespace


def account(namespace: Namespace, folder: Path) -> dict[str, str]:
    """The environment of a service account `app` without any permission."""
    namespace.create("serviceaccounts", {"metadata": {"name": "app"}})
    grant = namespace.server.call("POST", namespace.path("serviceaccounts", "app/token"), {})
    cluster = {
        "server": f"https://127.0.0.1:{namespace.server.port}",
        "certificate-authority": str(namespace.server.folder / "ca.crt"),
    }
    (folder / "app").write_text(kubeconfig(cluster, {"token": grant["status"]["token"]}))
    return {"KUBECONFIG": str(folder / "app")}


def allow(namespace: Namespace, resource: str, names: list[str], *verbs: str) -> None:
    name = f"app-{len(namespace.items('roles'))}"
    group = "coordination.k8s.io" if resource == "leases" else ""
    rule = {"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs}
    namespace.create("roles", {"metadata": {"name": name}, "rules": [rule]})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": namespace.name}],
    }
    namespace.create("rolebindings", binding)
