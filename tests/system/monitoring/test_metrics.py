"""What the binary exports, against promtool and the manual."""

import re
import subprocess

import pytest

from harness import Metrics, Pool, RedisServer, Sidecar, until
from monitoring.shipped import MANUAL

POOL_LABELS = {"pool", "pool_namespace"}
# promtool takes the `counter` in these names for a metric type. It is the kind of record.
KNOWN_LINT = {
    f"sideflake_counter_{name} metric name should not include type 'counter'"
    for name in ("buffered", "frozen", "lead_seconds", "reservations_total")
}
LINT_EXIT_CODE = 3


@pytest.fixture
def scrape(any_pool: Pool) -> Metrics:
    any_pool.apply()
    sidecar = any_pool.start()
    sidecar.ids("snowflake")
    sidecar.ids("code")
    assert sidecar.ask("absent").code == "unknown_generator"
    return sidecar.metrics()


def test_promtool_objects_only_to_the_word_counter(scrape: Metrics) -> None:
    done = subprocess.run(
        ["promtool", "check", "metrics"],
        input=scrape.text,
        capture_output=True,
        text=True,
        check=False,
    )
    assert scrape.samples
    assert set((done.stdout + done.stderr).splitlines()) <= KNOWN_LINT
    assert done.returncode in (0, LINT_EXIT_CODE)


def failing(sidecar: Sidecar) -> tuple[float, set[str]]:
    metrics = sidecar.metrics()
    generators = {s.labels["generator"] for s in metrics.select("generator_failing") if s.value}
    return metrics.value("sidecar_failing"), generators


def troubles(sidecar: Sidecar) -> set[tuple[str, str, str]]:
    found = (sample.labels for sample in sidecar.metrics().select("trouble"))
    return {(each["cause"], each["generator"], each["stopped"]) for each in found}


def test_a_failing_generator_is_told_from_a_failing_sidecar(
    local_pool: Pool, redis_server: RedisServer
) -> None:
    local_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    generators = {"snowflake": {"kind": "snowflake"}, "link": {"kind": "random", "length": 6}}
    local_pool.apply({"machine_ids": "0", "generators": generators})
    holder = local_pool.start()
    assert failing(holder) == (0, set())
    assert troubles(holder) == set()

    without_lease = local_pool.spawn().wait_serving()
    until("the full pool", lambda: failing(without_lease) == (1, set()))
    assert troubles(without_lease) == {("pool_full", "", "false"), ("pool_full", "snowflake", "true")}
    misspelt = local_pool.spawn("--generators", "lnik").wait_serving()
    until("the unknown name", lambda: failing(misspelt) == (0, {"lnik"}))
    assert troubles(misspelt) == {("unknown_generator", "lnik", "true")}

    holder.ids("link")
    redis_server.kill()
    assert holder.ask("link").code == "store_unavailable"
    until("the outage", lambda: failing(holder) == (0, {"link"}))
    assert troubles(holder) == {("redis", "link", "true")}


def test_every_series_names_its_pool(scrape: Metrics) -> None:
    own = [s for s in scrape.samples if not s.name.startswith("process_")]
    assert {s.name for s in own if not s.labels.keys() >= POOL_LABELS} == set()
    assert {s.labels["pool"] for s in own} == {"default"}


def test_the_manual_gives_each_metric_with_its_type_and_labels(scrape: Metrics) -> None:
    rows = re.findall(r"^\| `(sideflake_\w+)` \| (\w+) \|([^|]*)\|", MANUAL, re.MULTILINE)
    documented = {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}

    exported = {}
    for name, kind in re.findall(r"^# TYPE (sideflake_\w+) (\w+)$", scrape.text, re.MULTILINE):
        sample = scrape.select(f"{name}_count" if kind == "histogram" else name)[0]
        exported[name] = (kind, sample.labels.keys() - POOL_LABELS)
    assert exported == documented
