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
    # The name that the pool lacks is a trouble to report.
    sidecar = any_pool.spawn("--generators=snowflake,code,absent").wait_serving()
    until("a machine ID", lambda: sidecar.ask("snowflake").status == 200)
    until("a block", lambda: sidecar.ask("code").status == 200)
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


def test_a_failing_generator_is_told_from_a_failing_sidecar(
    local_pool: Pool, redis_server: RedisServer
) -> None:
    local_pool.env["SIDEFLAKE_REDIS_URL"] = redis_server.url
    generators = {"snowflake": {"kind": "snowflake"}, "link": {"kind": "random", "length": 6}}
    local_pool.apply({"machine_ids": "0", "generators": generators})
    holder = local_pool.start()
    assert failing(holder) == (0, set())

    without_lease = local_pool.spawn().wait_serving()
    until("the full pool", lambda: failing(without_lease) == (1, set()))
    misspelt = local_pool.spawn("--generators", "lnik").wait_serving()
    until("the unknown name", lambda: failing(misspelt) == (0, {"lnik"}))

    redis_server.kill()
    assert holder.ask("link").code == "store_unavailable"
    until("the outage", lambda: failing(holder) == (0, {"link"}))


def test_every_series_names_its_pool(scrape: Metrics) -> None:
    own = [s for s in scrape.samples if not s.name.startswith("process_")]
    assert {s.name for s in own if not s.labels.keys() >= POOL_LABELS} == set()
    assert {s.labels["pool"] for s in own} == {"default"}


def test_the_manual_gives_each_metric_with_its_labels(scrape: Metrics) -> None:
    rows = re.findall(r"^\| `([a-z_]+)(?:\{(.+)\})?` \|", MANUAL, re.MULTILINE)
    documented = {f"sideflake_{name}": set(re.findall(r"\w+", labels)) for name, labels in rows}

    exported = {}
    for name, kind in re.findall(r"^# TYPE (sideflake_\w+) (\w+)$", scrape.text, re.MULTILINE):
        sample = scrape.select(f"{name}_count" if kind == "histogram" else name)[0]
        exported[name] = sample.labels.keys() - POOL_LABELS
    assert exported == documented
