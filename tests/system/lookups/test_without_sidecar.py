"""`decode` and `bound` where no sidecar runs, as in the chart's admin pod."""

import json

import pytest

from harness import Pool


@pytest.mark.api
def test_they_read_the_store_that_the_environment_names(kube_pool: Pool) -> None:
    kube_pool.apply()
    sidecar = kube_pool.start()
    [code] = sidecar.ids("code")
    decoded = sidecar.decode("code", code)
    assert "counter" in decoded

    alone = {"SIDEFLAKE_SOCKET": str(kube_pool.folder / "absent.sock")}
    assert json.loads(kube_pool.run("decode", "code", code, env=alone).stdout) == decoded
    assert kube_pool.run("bound", "snowflake", "2026-01-01", env=alone).stdout == "0\n"

    # Beside a sidecar, they need no API server.
    beside = {"SIDEFLAKE_SOCKET": str(sidecar.socket), "KUBECONFIG": str(kube_pool.folder / "none")}
    assert json.loads(kube_pool.run("decode", "code", code, env=beside).stdout) == decoded
