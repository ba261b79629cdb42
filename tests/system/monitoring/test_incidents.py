"""Whole incidents: what fires, from when to when, and that nothing else does.

`test_troubles.py` shows that real sidecars report each fault as these pods do.
"""

import re
from pathlib import Path

import pytest

from monitoring.incident import FOREVER, Incident, Pod, during, pulse_pod
from monitoring.shipped import RUNBOOK, render

# A page resolves this long after its cause is gone.
HOLD = 6


@pytest.fixture
def incident(tmp_path: Path) -> Incident:
    return Incident(tmp_path)


def cut_off(pod: Pod, start: float, end: float, lease: float = 10, cause: str = "store") -> Pod:
    """It cannot renew its Lease, so its Snowflake IDs stop when that runs out."""
    stop = start + lease - 0.5
    pod.set("lease_duration_seconds", lease * 60)
    pod.set(
        "lease_remaining_seconds",
        lambda now: 60 * (max(0, stop - now) if start <= now < end else lease - 0.5),
    )
    pod.trouble(cause, "", start + 1, end).trouble(cause, "snowflake", stop, end, stop)
    return pod.refuse("no_lease", stop, end)


def counting(pod: Pod, start: float, end: float, lasts: float, cause: str = "store") -> Pod:
    """It issues 100 order numbers a minute, and gets no new block from `start` to `end`."""
    stop = start + lasts
    pod.set(
        "ids_issued_total",
        lambda now: 100 * (min(now, stop) + max(0, now - max(end, stop))),
        generator="order",
    )
    pod.set(
        "counter_buffered",
        lambda now: 100 * (max(0, stop - now) if start <= now < end else lasts),
        generator="order",
    )
    pod.trouble(cause, "order", start + 0.5, end, stop)
    return pod.refuse("store_unavailable", stop, end, "order")


def test_an_api_outage_pages_once_before_ids_stop_and_until_they_are_back(
    incident: Incident,
) -> None:
    pods = [counting(cut_off(Pod(number), 5, 25), 5, 25, lasts=12) for number in range(20)]
    incident.says(
        20,
        "IdsStopping",
        "store",
        summary="Sidecars cannot reach the API server.",
        description="IDs of pool default have stopped, or will, in 20 of its pods, such as "
        "shop/web-0. Generator order is affected. Generator snowflake is affected.",
        runbook_url="docs/runbook.md#store",
    )
    # The first IDs stop at 14.5.
    firing = {"IdsStopping store": (11, 25 + HOLD)}
    incident.raises([*pods, pulse_pod().trouble("store", "", 5, 25)], firing)


def test_the_runbooks_queries_give_the_deadline_the_refusals_and_the_pod_of_an_id(
    incident: Incident,
) -> None:
    lease, counters, refusals, maker = re.findall(r"```promql\n(.*?)```", RUNBOOK, re.DOTALL)
    incident.answers(4, lease, {'{pool="default"}': 570})
    incident.answers(9, lease, {'{pool="default"}': 330})
    incident.answers(9, f"round(max by (pod) ({counters}))", {'{pod="web-7"}': 480})
    refused = '{pod="web-7", generator="snowflake", reason="no_lease"}'
    incident.answers(17, refusals, {refused: 0.5})
    # Another pod had the machine ID in the second minute.
    maker = re.sub(r"@ \d+", "@ 90", maker)
    incident.answers(20, f"max by (pod) ({maker})", {'{pod="web-1"}': 7})
    pods = [Pod(1).set("machine_id", 7).lives(0, 3), pulse_pod()]
    pods.append(counting(cut_off(Pod(7), 5, 25), 5, 25, lasts=12).lives(3))
    incident.raises(pods, {"IdsStopping store": (11, FOREVER)}, length=20)


def test_a_short_outage_pages_nobody(incident: Incident) -> None:
    pods = [counting(cut_off(Pod(number), 5, 9), 5, 9, lasts=12) for number in range(2)]
    incident.raises([*pods, pulse_pod().trouble("store", "", 5, 9)], {})


def test_an_outage_that_a_long_lease_rides_out_only_warns(incident: Incident) -> None:
    incident.says(
        20,
        "Trouble",
        "store",
        summary="Sidecars cannot reach the API server.",
        description="This concerns 1 of the pods of pool default, such as shop/web-0.",
        runbook_url="docs/runbook.md#store",
    )
    pods = [cut_off(Pod(0), 5, 30, lease=120), pulse_pod()]
    incident.raises(pods, {"Trouble store": (16, 30)})


def test_a_burst_that_drains_a_quiet_pod_pages_a_minute_later_and_only_once(
    incident: Incident,
) -> None:
    quiet = cut_off(Pod(0), 5, 25).trouble("store", "order", 5.5, 25, stop=6)
    quiet.refuse("store_unavailable", 5.8, 7, "order")
    incident.raises([quiet, pulse_pod()], {"IdsStopping store": (7, 25 + HOLD)})


def test_a_page_for_a_low_counter_lasts_though_the_traffic_ends(incident: Incident) -> None:
    pod = Pod(0).trouble("redis", "order", 5, 30)
    pod.count("ids_issued_total", 100, 0, 8, generator="order")
    pod.set("counter_buffered", during(5, 30, 200, 1000), generator="order")
    incident.raises([pod, pulse_pod()], {"IdsStopping redis": (6, 30 + HOLD)})


def test_a_redis_outage_pages_once_for_all_its_generators(incident: Incident) -> None:
    pods = [counting(Pod(number), 5, 25, lasts=10, cause="redis") for number in range(3)]
    pods[0].trouble("redis", "link", 5, 25, stop=5).refuse("store_unavailable", 5, 25, "link")
    incident.raises([*pods, pulse_pod()], {"IdsStopping redis": (6, 25 + HOLD)})


def test_a_generator_that_nobody_uses_only_warns(incident: Incident) -> None:
    pods = [Pod(0).trouble("key_lost", "code", 5, 30), pulse_pod()]
    incident.raises(pods, {"Trouble key_lost": (15, 30)})


@pytest.mark.parametrize("cause", ["pool_missing", "pool_copied", "counter_frozen"])
def test_what_never_heals_by_itself_pages_at_once(incident: Incident, cause: str) -> None:
    pods = [Pod(number).trouble(cause, "order", 5, 20) for number in range(3)]
    pods[0].trouble(cause, "code", 5, 20, stop=8).refuse("counter_frozen", 8, 20, "code")
    incident.raises([*pods, pulse_pod()], {f"IdsStopping {cause}": (6, 20 + HOLD)})


def test_two_causes_page_apart(incident: Incident) -> None:
    frozen = Pod(0).trouble("counter_frozen", "order", 2, FOREVER, stop=2)
    firing = {"IdsStopping counter_frozen": (3, FOREVER), "IdsStopping forbidden": (16, 25 + HOLD)}
    incident.raises([frozen, cut_off(Pod(1), 10, 25, cause="forbidden"), pulse_pod()], firing)


def test_a_pool_warns_as_it_fills_and_pages_once_for_pods_that_keep_trying(
    incident: Incident,
) -> None:
    pods = [Pod(number).set("pool_size", 5) for number in range(5)]
    # Its startup probe gives up after 2 minutes, and the kubelet then waits for 5.
    waiting = Pod(5).without_machine_id().set("pool_size", 5).lives(21)
    waiting.trouble("pool_full", "snowflake", 21, FOREVER, stop=21)
    waiting.set("process_start_time_seconds", lambda now: now // 7)
    waiting.answers = lambda now: now % 7 < 2
    firing = {"PoolFilling": (15, FOREVER), "IdsStopping pool_full": (22, FOREVER)}
    incident.raises([*pods, waiting, pulse_pod().set("pool_size", 5)], firing, length=60)


def test_killed_pods_fill_a_pool_but_a_few_unlucky_probes_do_not(incident: Incident) -> None:
    pod = Pod(0).count("pool_probes_total", 20, 0, FOREVER, state="held")
    unlucky = Pod(0, pool="small").count("pool_probes_total", 0.2, 0, FOREVER, state="held")
    pods = [pod, unlucky, pulse_pod(), pulse_pod(pool="small")]
    incident.raises(pods, {"PoolFilling": (16.5, FOREVER)})


def test_a_space_warns_and_then_pages_once_from_before_its_end(incident: Incident) -> None:
    pod = Pod(0).set("space_used_ratio", lambda now: min(1, (now + 75.2) / 100), generator="code")
    pod.refuse("exhausted", 23, FOREVER, "code").trouble("exhausted", "code", 30, FOREVER, stop=30)
    firing = {"SpaceFilling": (15, 20), "IdsStopping exhausted": (21, FOREVER)}
    incident.raises([pod, pulse_pod()], firing)


def test_lasting_overload_pages_and_a_burst_does_not(incident: Incident) -> None:
    pods = [Pod(0).refuse("overloaded", 5, 5.5), Pod(1).refuse("overloaded", 15, 25), pulse_pod()]
    incident.raises(pods, {"IdsStopping refusing": (18.5, 27 + HOLD)})


def test_a_sidecar_that_restarts_every_two_minutes_pages(incident: Incident) -> None:
    pods = [
        Pod(number).set("process_start_time_seconds", lambda now: min(now, 20) // 2)
        for number in range(3)
    ]
    incident.says(
        10,
        "Restarting",
        description="The sidecar restarted three times in 30 minutes in 3 of the pods of pool "
        "default, such as shop/web-0.",
    )
    incident.raises([*pods, pulse_pod()], {"Restarting": (6, 30 + HOLD)})


def test_a_crash_loop_keeps_paging_once_it_no_longer_answers(incident: Incident) -> None:
    pod = Pod(0).set("process_start_time_seconds", lambda now: now // 2).lives(0, 50)
    pod.answers = lambda now: now < 9
    incident.raises([pod, pulse_pod()], {"Restarting": (6, 50 + HOLD)}, length=60)


def test_a_sidecar_out_of_reach_warns_under_the_pool_that_it_reported(incident: Incident) -> None:
    hidden, never_seen, foreign = Pod(0), Pod(1).lives(20), Pod(2, pool_namespace="")
    hidden.answers = lambda now: not 5 <= now < 20
    never_seen.answers = foreign.answers = lambda _: False
    incident.says(
        30,
        "Down",
        description="The sidecar is down or out of reach in 1 of the pods of pool default, "
        "such as shop/web-1.",
    )
    incident.raises([hidden, never_seen, foreign, pulse_pod()], {"Down": (11, FOREVER)})


@pytest.mark.parametrize("goes_stale", [True, False])
def test_a_rollout_raises_nothing(incident: Incident, goes_stale: bool) -> None:
    """Each pod takes its predecessor's machine ID, after a short wait and some refusals."""
    pods = [pulse_pod().lives(0, 11), pulse_pod(instance="next").lives(12)]
    for number, start in enumerate(range(0, 40, 8)):
        pod = Pod(number).set("machine_id", 0).lives(start, start + 8)
        pod.trouble("pool_full", "snowflake", start, start + 0.5, stop=start)
        pod.refuse("store_unavailable", start + 7, start + 7.5)
        pod.set("process_start_time_seconds", during(0, start + 3, 1, 2))
        pod.goes_stale = goes_stale
        pods.append(pod)
    incident.raises(pods, {})


def test_machine_ids_in_use_twice_page_once(incident: Incident) -> None:
    twins = [Pod(number + 2).set("machine_id", number).lives(5, 20) for number in range(2)]
    incident.says(
        10,
        "DuplicateMachineId",
        description="In pool default, these machine IDs are used twice: 0 1.",
    )
    incident.raises([Pod(0), Pod(1), *twins, pulse_pod()], {"DuplicateMachineId": (7, 20)})


def test_one_machine_id_elsewhere_or_scraped_twice_is_no_duplicate(incident: Incident) -> None:
    places: list[dict[str, str]] = [{}, {"pool": "b"}, {"pool_namespace": "b"}, {"cluster": "b"}]
    pods = [Pod(n, **place).set("machine_id", 0) for n, place in enumerate(places)]
    ended = Pod(9).set("machine_id", 0).set("lease_remaining_seconds", 0)
    pulses = [pulse_pod(**place) for place in places]
    incident.raises([*pods, Pod(0, job="other"), ended, *pulses], {}, length=15)


def test_a_drifting_clock_warns_and_then_pages_once(incident: Incident) -> None:
    pods = [Pod(number).set("clock_skew_seconds", lambda now: -2 * now) for number in range(2)]
    for pod in pods:
        pod.trouble("clock", "", 15.5, FOREVER).trouble("clock", "snowflake", 30, FOREVER, stop=30)
    incident.says(
        20,
        "ClockWrong",
        description="This concerns 2 of the pods of pool default, such as shop/web-0.",
    )
    firing = {"ClockWrong": (13, 30), "IdsStopping clock": (31, FOREVER)}
    incident.raises([*pods, pulse_pod()], firing)


@pytest.mark.parametrize("way", ["backward", "forward"])
def test_a_clock_that_jumped_warns_and_a_second_of_skew_does_not(
    incident: Incident, way: str
) -> None:
    jumped = Pod(0).set(f"clock_{way}_jumps_total", during(5, FOREVER, 1, 0))
    strict = Pod(1).set("max_clock_skew_seconds", 1).set("clock_skew_seconds", 1)
    incident.raises([jumped, strict, pulse_pod()], {"ClockWrong": (10, 25)})


def test_an_etcd_restore_warns_once(incident: Incident) -> None:
    pods = [Pod(0), Pod(1), pulse_pod()]
    for pod in pods:
        pod.trouble("store", "", 4, 5)
        pod.set("last_doubt_timestamp_seconds", during(5, FOREVER, 300, 0))
    incident.raises(pods, {"StoreDoubted": (5, 35)})


def test_mistakes_of_apps_and_tools_only_warn(incident: Incident) -> None:
    misspelt = Pod(0).trouble("unknown_generator", "lnik", 5, 30, stop=5)
    pods = [misspelt, Pod(1).refuse("unknown_generator", 5, 20, ""), pulse_pod()]
    pods.append(Pod(2).refuse("bad_request", 5, 20))
    pods.append(
        Pod(3).count("lease_operations_total", 2, 4.5, 5, operation="recreate", result="ok")
    )
    firing = {
        "Trouble unknown_generator": (15, 30),
        "Trouble bad_request": (15.5, 25),
        "Trouble lease_changed": (15, 35),
    }
    incident.raises(pods, firing)


@pytest.mark.parametrize("apps", [0, 1])
def test_a_pool_without_its_pulse_pod_warns(incident: Incident, apps: int) -> None:
    pods = [*map(Pod, range(apps)), pulse_pod().lives(0, 5), pulse_pod(instance="next").lives(30)]
    pods += [Pod(0, pool="other"), pulse_pod(pool="other")]
    incident.raises(pods, {"PulsePodMissing": (15, 30)})


def test_the_pulse_pod_is_no_app_pod(incident: Incident) -> None:
    crashing = pulse_pod().set("process_start_time_seconds", lambda now: now // 2)
    crashing.answers = lambda now: now < 15
    incident.raises([Pod(0), crashing], {"PulsePodMissing": (25, FOREVER)})


def test_a_pool_that_comes_to_ignore_restores_needs_no_pulse_pod(incident: Incident) -> None:
    incident.raises(
        [Pod(0).lives(0, 5), pulse_pod().lives(0, 5), Pod(1).set("pulse_needed", 0)], {}
    )


def test_the_charts_rules_miss_a_pool_never_seen_and_link_to_the_users_runbook(
    incident: Incident,
) -> None:
    monitoring = {"rules": {"enabled": True}, "runbookUrl": "https://wiki.example/ids"}
    incident.rules = render({"monitoring": monitoring}, "ids")["PrometheusRule"]["spec"]
    incident.says(
        12,
        "PulsePodMissing",
        description="While no app runs, pool default cannot tell a quiet time from a restore "
        "of etcd.",
        runbook_url="https://wiki.example/ids#pulse_pod",
    )
    pods = [cut_off(Pod(0), 15, 35).lives(15), pulse_pod().lives(15)]
    pods.append(cut_off(Pod(1, pool="other"), 0, 40))
    incident.raises(pods, {"PulsePodMissing": (10, 15), "IdsStopping store": (21, FOREVER)})
