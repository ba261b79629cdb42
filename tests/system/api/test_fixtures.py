"""Pools and exports that earlier versions stored open whole."""

import json
import shutil
import subprocess
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pytest

from api.proxy import Proxy
from api.traffic import refused, served
from harness import ROOT, Clock, Namespace, Pool, Sidecar

FIXTURES = ROOT / "tests/fixtures"
STORED = FIXTURES / "0.2.0"
COUNTED = ("code", "row", "order")


def stored(path: str) -> Any:
    return json.loads((STORED / path).read_text())


def an_hour_later(pool: Pool, clock: Clock) -> None:
    clock.jump_to(datetime.fromisoformat(stored("local/status.json")["store_time"]))
    clock.step(timedelta(hours=1).total_seconds())
    pool.env |= clock.env


def load_folder(pool: Pool) -> None:
    """The files name their folder. Here they get this one's name, or they would be a copy."""
    folder = Path(pool.env["SIDEFLAKE_STORE"], "default")
    folder.mkdir(parents=True)
    stat = subprocess.run(["stat", "-c", "%i-%.9W", folder], capture_output=True, check=True)
    was = stored("local/default/pool.json")["fields"]["incarnation"]
    for file in (STORED / "local/default").iterdir():
        text = file.read_text().replace(was, stat.stdout.decode().strip().replace(".", ""))
        (folder / file.name).write_text(text)


def load_objects(namespace: Namespace) -> None:
    """Likewise, the objects name their own uids and the pulse's."""

    def write(method: str, item: Any, name: str = "") -> Any:
        path = namespace.path(f"{item['kind'].lower()}s", name)
        return namespace.server.call(method, f"{path}?fieldManager=sideflake", item)

    items, uids = stored("kubernetes/objects.json"), {}
    for item in items:
        was = item["metadata"].pop("uid")
        del item["metadata"]["resourceVersion"], item["metadata"]["namespace"]
        made = write("POST", item)["metadata"]
        uids[was], item["metadata"]["resourceVersion"] = made["uid"], made["resourceVersion"]
    for item in items:
        if "data" in item:
            item["data"] = {key: uids.get(value, value) for key, value in item["data"].items()}
            write("PUT", item, item["metadata"]["name"])


@pytest.fixture(params=["local", pytest.param("kubernetes", marks=pytest.mark.api)])
def opened(request: pytest.FixtureRequest, clock: Clock) -> tuple[Pool, str]:
    """A stored pool, and the folder of its fixtures."""
    pool: Pool = request.getfixturevalue("local_pool" if request.param == "local" else "kube_pool")
    an_hour_later(pool, clock)
    if request.param == "local":
        load_folder(pool)
    else:
        proxy: Proxy = request.getfixturevalue("proxy")
        proxy.date_offset = clock.offset
        pool.env |= proxy.env
        load_objects(request.getfixturevalue("namespace"))
    return pool, request.param


def assert_holds(actual: Any, expected: Any) -> None:
    """Later versions may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_holds(*pair)
    else:
        assert actual == expected


def assert_status_is_as_stored(pool: Pool, place: str) -> None:
    expected = stored(f"{place}/status.json")
    del expected["store_time"]
    for lease in expected["leases"]:
        del lease["state"]
    assert_holds(pool.status(), expected)


def assert_knows_its_past(pool: Pool) -> None:
    """Of the cluster that it came from, of its retired generator, and of `advance`."""
    assert "0-3" in pool.apply({"machine_ids": "0-7"}, expect=4).stderr
    assert "shard" in pool.apply({"shard": "0/1"}, expect=4).stderr
    assert pool.status()["settings"]["generators"]["old"]["retired"]
    assert json.loads(pool.run("export").stdout)["record"]["floor.row"] >= "5000"


def assert_decodes_and_passes(sidecar: Sidecar, place: str) -> dict[str, int]:
    """Gives the value of each counter's next ID."""
    values = {}
    for name, last in stored(f"{place}/ids.json").items():
        assert_holds(sidecar.decode(name, last["id"]) | {"id": last["id"]}, last)
        field = "counter" if name in COUNTED else "unix_ms"
        values[name] = int(sidecar.decode(name, served(sidecar, name)[0])[field])
        assert values[name] > int(last[field])
    return values


def test_a_stored_pool_shows_the_same_before_and_after_it_is_rewritten(
    opened: tuple[Pool, str],
) -> None:
    pool, place = opened
    assert_status_is_as_stored(pool, place)
    assert_knows_its_past(pool)
    for lease_duration in ("4m", "5m"):
        pool.apply({"lease_duration": lease_duration}, "--no-create")
    assert_status_is_as_stored(pool, place)
    assert_knows_its_past(pool)


def test_a_stored_pool_goes_on_where_it_was(opened: tuple[Pool, str]) -> None:
    pool, place = opened
    sidecar, status = pool.start(), stored(f"{place}/status.json")
    values = assert_decodes_and_passes(sidecar, place)

    counters = {counter["generator"]: counter for counter in status["counters"]}
    # This cluster counts the odd values.
    assert values["row"] == int(counters["row"]["next"]) | 1
    assert values["order"] == int(*counters["order"]["days"].values()) | 1
    assert sidecar.metrics().total("skips_total") == 0
    assert (pool.status()["pulse"] or {}).get("last_doubt") == (status["pulse"] or {}).get(
        "last_doubt"
    )


@pytest.mark.parametrize(
    ("export", "place"), [("export.json", "kubernetes"), ("export-of-a-copy.json", "local")]
)
def test_a_stored_export_brings_its_pool_back(
    local_pool: Pool, clock: Clock, export: str, place: str
) -> None:
    pool, status = local_pool, stored(f"{place}/status.json")
    an_hour_later(pool, clock)
    assert "code resumes" in pool.run("recover", STORED / export).stdout
    assert_holds(pool.status(), {key: status[key] for key in ("settings", "key_fingerprint")})

    clock.step(60)
    sidecar = pool.spawn().wait_serving()
    refused(sidecar, "row", "counter_frozen")
    # So the values come from the export alone.
    for name in ("row", "order", "old"):
        pool.run("advance", name, "--to", "0")
    assert_decodes_and_passes(sidecar, place)
    assert_knows_its_past(pool)


def test_a_folder_of_the_first_release_goes_on_where_it_was(local_pool: Pool, clock: Clock) -> None:
    an_hour_later(local_pool, clock)
    store = Path(local_pool.env["SIDEFLAKE_STORE"])
    shutil.copytree(FIXTURES / "format-1/local/default", store / "default")
    assert served(local_pool.spawn().wait_serving(), "row") == ["6000"]
