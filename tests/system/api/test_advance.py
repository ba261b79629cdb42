"""`advance` on sound counters, and what it refuses."""

import pytest

from api.pools import BRIEF, WITH_DATED, counter_name, pool_file, stored_next, versions
from api.traffic import served
from harness import Clock, Namespace, Pool, until

pytestmark = pytest.mark.api


def test_running_sidecars_drop_what_they_hold_below_the_new_floor(kube_pool: Pool) -> None:
    kube_pool.apply(pool_file(generators={"row": {"kind": "counter", "block": 10**6}}, **BRIEF))
    sidecar = kube_pool.start()
    assert int(sidecar.ids("row")[0]) < 10**6

    kube_pool.run("advance", "row", "--to", "5000000")
    until("the floor", lambda: int(served(sidecar, "row")[0]) >= 5_000_000)
    assert min(map(int, sidecar.ids("row", 1000))) > 5_000_000


def test_commands_name_the_cluster_and_the_namespace(kube_pool: Pool, namespace: Namespace) -> None:
    place = f"in namespace {namespace.name} of the cluster "
    assert place in kube_pool.run("advance", "row", "--to", "5", expect=1).stderr
    assert place in kube_pool.apply(pool_file()).stdout
    assert place in kube_pool.run("advance", "row", "--to", "5").stderr
    assert " at 127.0.0.1:" in kube_pool.status()["store"]


def test_advance_never_lowers(kube_pool: Pool, namespace: Namespace) -> None:
    kube_pool.apply(pool_file())
    kube_pool.run("advance", "row", "--to", "9000")
    kube_pool.run("advance", "row", "--to", "10")
    assert stored_next(namespace, "row") == 9000
    assert kube_pool.start().ids("row") == ["9000"]


def test_past_ids_continues_after_the_highest_of_a_list(kube_pool: Pool) -> None:
    kube_pool.apply(pool_file())
    listed = kube_pool.folder / "ids.txt"
    listed.write_text("17\r\n40123\r\n\r\n900\r\n")
    kube_pool.run("advance", "row", "--past-ids", listed)
    assert kube_pool.start().ids("row") == ["40124"]


def test_day_raises_only_that_day(noon: Clock, kube_pool: Pool, namespace: Namespace) -> None:
    kube_pool.apply(pool_file(generators=WITH_DATED))
    day = noon.day(2)
    kube_pool.run("advance", "order", "--to", "7000", "--day", day)
    assert namespace.get("configmaps", counter_name("order"))["data"][f"next.{day}"] == "7000"
    assert int(kube_pool.start().ids("order")[0].split("_")[2]) < 7000


@pytest.mark.parametrize("days", [-2, 2])
def test_mending_a_dated_counter_needs_a_value_for_today(
    noon: Clock, kube_pool: Pool, namespace: Namespace, days: int
) -> None:
    kube_pool.apply(pool_file(generators=WITH_DATED))
    namespace.delete("configmaps", counter_name("order"))
    day = noon.day(days)
    assert "today" in kube_pool.run("advance", "order", "--to", "5", "--day", day, expect=4).stderr


def test_wrong_input_is_named_and_changes_nothing(kube_pool: Pool, namespace: Namespace) -> None:
    kube_pool.apply(pool_file())
    before, listed = versions(namespace), kube_pool.folder / "ids.txt"
    listed.write_text("17\nnot-a-number\n")

    assert "line 2" in kube_pool.run("advance", "row", "--past-ids", listed, expect=2).stderr
    assert "row" in kube_pool.run("advance", "snowflake", "--to", "1", expect=2).stderr
    assert "end" in kube_pool.run("advance", "code", "--to", str(62**7 + 1), expect=2).stderr
    assert versions(namespace) == before


def test_codes_of_another_scheme_do_not_use_up_the_space(kube_pool: Pool) -> None:
    kube_pool.apply(pool_file())
    listed = kube_pool.folder / "ids.txt"
    listed.write_text("".join(f"abc{n:04}\n" for n in range(200)))
    assert "length" in kube_pool.run("advance", "code", "--past-ids", listed, expect=4).stderr
