"""What the chart renders, under Helm 3 and 4."""

import functools
import json
import subprocess
from pathlib import Path
from typing import Any

import pytest
import yaml

from chart.helm import CHART, allowed, example_chart, offline, pool_file, render, template
from harness import ROOT

EVERYTHING = {
    "image": {"pullSecrets": ["registry"]},
    "admin": {"enabled": True},
    "demo": {"enabled": True},
    "injection": {"enabled": True},
    "clients": [
        {"namespace": "shop", "serviceAccount": "web"},
        {"namespace": "mall", "serviceAccount": "*", "generators": ["snowflake"]},
    ],
    "redis": {"urlSecret": {"name": "redis"}, "caSecret": {"name": "redis"}},
    "monitoring": {"scrapeAnnotations": True}
    | {part: {"enabled": True} for part in ("podMonitor", "rules", "dashboard")},
}


@functools.cache
def defaults(program: str) -> dict[str, Any]:
    return render({}, program=program)


def test_the_chart_lints(program: str) -> None:
    command: list[str | Path] = [program, "lint", "--strict", CHART, "-f", "-"]
    subprocess.run(command, input=json.dumps(EVERYTHING), text=True, env=offline(), check=True)


def test_two_renders_are_identical_and_hold_no_pool_state(program: str) -> None:
    first, second = (template(EVERYTHING, program=program).stdout for _ in range(2))
    assert first == second
    kinds = {each["kind"] for each in render(EVERYTHING, program=program).values()}
    assert "Job" in kinds
    assert not kinds & {"Secret", "Lease"}


def test_the_manifests_match_the_chart(tmp_path: Path) -> None:
    subprocess.run([ROOT / "manifests/render", tmp_path], env=offline(), check=True)
    fresh, kept = (
        {file.name: file.read_text() for file in folder.glob("*.yaml")}
        for folder in (tmp_path, ROOT / "manifests")
    )
    assert fresh == kept, "run manifests/render"


def test_the_values_file_shows_every_value() -> None:
    """It is the manual's reference. A value without a default is in a comment."""

    def names(schema: Any) -> list[str]:
        inner = schema.get("properties", {})
        return [*inner, *(name for each in inner.values() for name in names(each))]

    text = (CHART / "values.yaml").read_text()
    known = names(json.loads((CHART / "values.schema.json").read_text()))
    assert [name for name in known if f"{name}:" not in text] == ["global"]


@pytest.mark.parametrize(
    ("machine_ids", "numbers"),
    [
        (0, [0]),
        ("0-2", [0, 1, 2]),
        ("8-10, 1023", [8, 9, 10, 1023]),
        ([3, "5-6"], [3, 5, 6]),
        (None, range(256)),
    ],
)
def test_both_roles_name_each_lease(program: str, machine_ids: Any, numbers: list[int]) -> None:
    objects = render({"poolName": "p", "pool": {"machine_ids": machine_ids}}, program=program)
    assert allowed(objects, "leases", "update") == [f"sideflake-p-{n}" for n in ("pulse", *numbers)]
    assert objects["Role/ids-sideflake-latest"]["rules"] == objects["Role/ids-sideflake"]["rules"]


def test_the_role_names_a_counter_for_each_generator(program: str) -> None:
    generators = {"code": None, "row": {"kind": "counter"}, "pin": {"kind": "random"}}
    objects = render({"pool": {"generators": generators}}, program=program)
    counters = [f"sideflake-default.{name}" for name in ("pin", "row", "snowflake")]
    assert allowed(objects, "configmaps", "update") == counters
    assert "code" not in json.loads(pool_file(objects))["generators"]


@pytest.mark.parametrize(
    "change",
    [
        {"pool": {"lease_duration": "5m"}},
        {"pool": {"generators": {"code": {"deny": ["free"]}}}},
        {"poolFile": "shard: 0/2"},
        {"apply": {"create": "2027-03-04"}},
        {"redis": {"durable": True}},
    ],
)
def test_a_change_for_the_hook_changes_what_argo_cd_compares(change: Any) -> None:
    assert render(change, "--no-hooks") != render({}, "--no-hooks")


@pytest.mark.parametrize(
    "path",
    [
        "clients",
        "commonLabels",
        "pulse",
        "image.pullSecrets",
        "apply.tolerations",
        "apply.podAnnotations",
        "sidecar.env",
        "redis.urlSecret",
        "injection.serviceAccounts",
    ],
)
def test_a_key_with_no_entry_counts_as_empty(program: str, path: str, tmp_path: Path) -> None:
    file, (*outer, key) = tmp_path / "values.yaml", path.split(".")
    file.write_text("".join(f"{name}:\n  " for name in outer) + f"{key}:\n")
    assert render({}, "-f", str(file), program=program) == defaults(program)


@pytest.mark.parametrize("durable", [False, True])
def test_the_hook_is_told_that_redis_is_durable_only_if_asked(durable: bool) -> None:
    job = render({"redis": {"durable": durable}})["Job/ids-sideflake-apply"]
    env = job["spec"]["template"]["spec"]["containers"][0]["env"]
    assert ({"name": "SIDEFLAKE_REDIS_DURABLE", "value": "true"} in env) == durable


def test_large_numbers_keep_their_digits(program: str) -> None:
    row = {"kind": "counter", "start": 2**53 - 1, "block": 1000000}
    values = {"pool": {"generators": {"row": row}}, "image": {"tag": 20260101}}
    objects = render(values, program=program)
    assert '"start": 9007199254740991' in pool_file(objects)
    assert '"block": 1000000' in pool_file(objects)
    pod = objects["Job/ids-sideflake-apply"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "sideflake:20260101"


def test_every_setting_of_a_generator_reaches_the_hook(program: str) -> None:
    layout = {"time_bits": 26, "machine_bits": 32, "sequence_bits": 6, "tick": "1s"}
    generators = {
        "snowflake": {
            "kind": "snowflake",
            "encoding": "crockford32",
            "layout": layout | {"order": ["time", "sequence", "machine"]},
        },
        "code": {"kind": "code", "length": 7, "check": True, "prefix": "cus_"},
        "user": {"kind": "typeid", "prefix": "user"},
        "invoice": {"kind": "dated", "pattern": "INV/{yyyy}/{MM}/{n}", "digits": 6},
        "link": {"kind": "counter", "encoding": "base36", "digits": 8, "deny": ["free"]},
    }
    pool = {"machine_ids": 2**32 - 1, "generators": generators}
    objects = render({"pool": pool}, program=program)
    assert json.loads(pool_file(objects)) == pool | {"restores": "guard"}
    assert allowed(objects, "leases", "update")[1:] == ["sideflake-default-4294967295"]


def test_a_pool_file_is_passed_on_as_it_is(program: str) -> None:
    row = "row: {kind: counter, start: 9007199254740993}"
    text = f"  # Indented.\n  restores: guard\n  generators:\n    {row}\n"
    objects = render({"poolFile": text}, program=program)
    assert pool_file(objects) == text
    assert allowed(objects, "configmaps", "update") == ["sideflake-default.row"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"demo": {"enable": True}}, "enable"),
        ({"poolName": "Shop"}, "poolName"),
        ({"pool": {"machineIds": "0-3"}}, "machineIds"),
        ({"pool": {"machine_ids": "9-3"}}, "runs backwards"),
        ({"pool": {"machine_ids": "0-65535"}}, "room for 4096"),
        ({"pool": {"generators": {"row": {"kind": "count"}}}}, "kind"),
        ({"pool": {"generators": {"row": {"kind": "counter", "start": 2**53 + 1}}}}, "in quotes"),
        ({"pool": {"generators": {"code": None, "snowflake": None}}}, "at least one generator"),
        ({"apply": {"create": "today"}}, "create"),
        ({"apply": {"create": True}}, "create"),
        ({"apply": {"create": "YYYY-MM-DD"}}, "write the day of the first install"),
        ({"pool": {"restores": "off"}}, "restores"),
        ({"poolFile": "restores:"}, "guard or ignore"),
        ({"poolFile": "restores: ignore", "pool": {"restores": "guard"}}, "poolFile says ignore"),
        ({"poolFile": "- 1"}, "not a YAML mapping"),
        ({"poolFile": "machine_ids: 0..3"}, "not a range"),
        ({"poolFile": "generators: {Row: {kind: counter}}"}, "lower-case"),
        ({"poolFile": "generators: {row: counter}"}, "generators.row"),
        ({"poolNamespace": "ids", "admin": {"enabled": True}}, "admin.enabled"),
        ({"clients": [{"namespace": "shop"}]}, "serviceAccount"),
        ({"clients": [{"serviceAccount": "web", "generators": []}]}, "generators"),
        ({"clients": [{"serviceAccount": "web", "generators": ["row"]}]}, "only code, snowflake"),
        ({"redis": None}, "missing property"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
    ],
)
def test_bad_values_are_named(program: str, values: Any, words: str) -> None:
    done = template(values, program=program)
    assert done.returncode != 0
    assert words in done.stderr


@pytest.mark.parametrize(
    ("written", "flags"),
    [
        ('""', []),
        ("null", []),
        ("auto", []),
        ("always", ["--create", "always"]),
        ("never", ["--no-create"]),
        ("2027-03-04", ["--create", "2027-03-04"]),
        ("2027-03-04T00:00:00Z", ["--create", "2027-03-04"]),
    ],
)
def test_the_hook_gets_leave_to_create_only_from_the_values(
    program: str, written: str, flags: list[str], tmp_path: Path
) -> None:
    file = tmp_path / "values.yaml"
    file.write_text(f"apply:\n  create: {written}\n")
    job = render({}, "-f", str(file), program=program)["Job/ids-sideflake-apply"]
    assert job["spec"]["template"]["spec"]["containers"][0]["args"][3:] == flags


def test_generators_in_the_sidecars_variables_replace_the_annotation() -> None:
    own = {"name": "SIDEFLAKE_GENERATORS", "value": "code"}
    objects = render({"demo": {"enabled": True}, "sidecar": {"env": [own]}})
    pod = objects["Deployment/ids-sideflake-demo"]["spec"]["template"]["spec"]
    assert [each for each in pod["initContainers"][0]["env"] if each["name"] == own["name"]] == [
        own
    ]


def test_the_pulse_pod_has_only_the_pulse() -> None:
    env = [{"name": name, "value": "x"} for name in ("SIDEFLAKE_GENERATORS", "HTTPS_PROXY")]
    anywhere = {"apply": {"tolerations": [{"operator": "Exists"}]}, "sidecar": {"env": env}}
    objects = render(EVERYTHING | anywhere)
    rules = objects["Role/ids-sideflake-pulse"]["rules"]
    assert [(rule["resourceNames"], rule["verbs"]) for rule in rules] == [
        (["sideflake-default"], ["get"]),
        (["sideflake-default-pulse"], ["get", "update", "create"]),
    ]
    pod = objects["Deployment/ids-sideflake-pulse"]["spec"]["template"]
    assert pod["metadata"]["annotations"]["prometheus.io/port"] == "9463"
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["sideflake-token"]
    assert "secretKeyRef" not in json.dumps(pod)
    assert [each for each in env if each in pod["spec"]["containers"][0]["env"]] == env[1:]
    assert [each.get("tolerationSeconds") for each in pod["spec"]["tolerations"]] == [20, 20, None]


def test_the_manifests_can_be_rendered_without_the_pulse_pod(tmp_path: Path) -> None:
    ignoring: list[str | Path] = [ROOT / "manifests/render", tmp_path, "--set=pool.restores=ignore"]
    subprocess.run(ignoring, env=offline(), check=True)
    built = subprocess.check_output(["kubectl", "kustomize", tmp_path], env=offline(), text=True)
    deployments = [each for each in yaml.safe_load_all(built) if each["kind"] == "Deployment"]
    assert [each["metadata"]["name"] for each in deployments] == ["sideflake-demo"]


def test_joining_another_namespace_makes_no_pool() -> None:
    objects = render({"poolNamespace": "ids"}, "--skip-tests")
    assert list(objects) == ["ServiceAccount/ids-sideflake", "ConfigMap/sidecar.ids-sideflake"]


def test_the_sidecar_has_requests_and_no_readiness_probe() -> None:
    pod = render(EVERYTHING)["Deployment/ids-sideflake-demo"]["spec"]["template"]
    [sidecar] = pod["spec"]["initContainers"]
    assert sidecar["resources"]["requests"].keys() == {"cpu", "memory"}
    assert {key for key in sidecar if "Probe" in key} == {"startupProbe", "livenessProbe"}
    assert sidecar["startupProbe"]["exec"]["command"] == ["/sideflake", "ready"]
    assert sidecar["livenessProbe"]["httpGet"]["path"] == "/livez"
    assert pod["metadata"]["annotations"]["prometheus.io/port"] == "9463"


def test_a_dependency_with_an_alias_is_reached_through_subcharts(
    program: str, tmp_path: Path
) -> None:
    chart = example_chart(tmp_path, alias="numbers")
    assert ".Subcharts.<alias>" in template({}, program=program, chart=chart).stderr

    deployment = chart / "templates/deployment.yaml"
    text = deployment.read_text().replace('" . |', '" .Subcharts.numbers |')
    deployment.write_text(text.replace(".Subcharts.sideflake", ".Subcharts.numbers"))
    objects = render({"numbers": {"poolName": "aliased"}}, program=program, chart=chart)
    [sidecar] = objects["Deployment/ids"]["spec"]["template"]["spec"]["initContainers"]
    assert {"name": "SIDEFLAKE_POOL", "value": "aliased"} in sidecar["env"]
    assert "Job/ids-numbers-apply" in objects
