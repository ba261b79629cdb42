"""The Role names what the binary makes of a pool file, however it is spelt. Or the render fails."""

import json
from pathlib import Path
from typing import Any

import pytest

from chart.helm import allowed, pool_file, render, template
from harness import run

ROW = "generators:\n  row: {kind: counter}\n"
SMALL = "machine_ids: 0-1\n"
NAMES = "on off yes no y n true false 7 007 010 09 0x1f 0b11 0o17 1e3 1e-3 2020-01-01 1-2 2fa inf"

UNDERSTOOD = [
    *(
        f"machine_ids: {ids}\n{ROW}"
        for ids in [
            "7",
            "'7'",
            "+7",
            "+010",
            "[+010, 3]",
            "+1-+3",
            "0\N{EN DASH}5",
            "0 - 5",
            "0\N{NO-BREAK SPACE}\N{EN DASH}\N{NO-BREAK SPACE}5",
            "0-3,8-9",
            "0-3, 8 ,",
            "1,2",
            "0-3,2-5",
            "[0-3, 8]",
            '["0-3,6", "8"]',
            "\n  - 1\n  - 3-4",
            ">\n  0-3,\n  8-9",
            "0-3,\n  8-9",
            "!!str 5",
            "0-3 # and 8-9, on: later",
            "",
            "~",
            "NULL",
            "1000000",
        ]
    ),
    *(
        f"{SMALL}generators:\n  row: {settings}\n"
        for settings in [
            "{kind: Counter}",
            "{kind: ' COUNTER '}",
            "\n    kind: |\n      counter",
            "{kind: Dated, prefix: 'a'}",
            "{<<: {kind: counter}}",
            "{kind: counter, <<: {kind: uuid4}}",
            "&row {kind: code}\n  other: *row",
            "{kind: counter, start: '1,000'}",
            "{kind: counter}\n  id: {kind: snowflake, epoch: 2020-01-01 00:00:00+01:00}",
        ]
    ),
    SMALL + "generators:\n" + "".join(f"  {name}: {{kind: counter}}\n" for name in NAMES.split()),
    SMALL + "generators: {" + ",".join(f"'{n}' : {{kind: counter}}" for n in NAMES.split()) + "}",
    f"{SMALL}generators:\n  ? on\n  : {{kind: counter}}\n",
    f"{SMALL}generators:\n  <<: {{row: {{kind: counter}}}}\n  other: {{kind: code}}\n",
    f"{SMALL}generators:\n",
    "# Only the defaults.\n",
    '{"machine_ids":"0-1","generators":{"010":{"kind":"counter"}}}',
    f"\N{BYTE ORDER MARK}{SMALL}{ROW}",
    f"{SMALL}{ROW}".replace("\n", "\r\n"),
    f"{SMALL}{ROW}".replace("\n", "\r"),
    f"# A title.\n---\n{SMALL}{ROW}...\n",
]

# The binary takes these, and Helm reads them another way.
AMBIGUOUS = [
    f"{SMALL}{ROW}".encode("utf-16"),
    f"# Zürich\n{SMALL}{ROW}".encode("latin-1"),
    f"# note\N{LINE SEPARATOR}machine_ids: 5\n{ROW}".encode(),
    f"machine_ids: 0-1\n<<: {{machine_ids: 5}}\n{ROW}".encode(),
    f"{SMALL}{ROW}<<: {{generators: {{other: {{kind: code}}}}}}\n".encode(),
    f"{SMALL}generators:\n  code: {{kind: code, deny: [&a on]}}\n  *a : {{kind: code}}\n".encode(),
]


def stored(file: Path, folder: Path) -> tuple[set[str], set[str]]:
    """The Leases and the counters that `apply` makes of a file, by their names in a cluster."""
    run("apply", "--config", file, "--store", folder)

    def names(kind: str, separator: str) -> set[str]:
        files = (folder / "default").glob(f"{kind}-*.json")
        return {f"sideflake-default{separator}{each.stem.partition('-')[2]}" for each in files}

    return names("lease", "-"), names("counter", ".")


def with_file(file: Path) -> tuple[str, str]:
    return "--set-file", f"poolFile={file}"


@pytest.mark.parametrize("text", UNDERSTOOD)
def test_the_role_names_what_the_binary_stores(text: str, tmp_path: Path) -> None:
    given, passed_on = tmp_path / "given.yaml", tmp_path / "passed-on.yaml"
    given.write_bytes(text.encode())
    leases, counters = stored(given, tmp_path / "given")
    objects = render({}, *with_file(given))
    assert set(allowed(objects, "leases", "update")) == leases | {"sideflake-default-pulse"}
    assert set(allowed(objects, "configmaps", "update")) >= counters

    passed_on.write_text(pool_file(objects))
    assert stored(passed_on, tmp_path / "passed-on") == (leases, counters)


@pytest.mark.parametrize("content", AMBIGUOUS)
def test_a_file_that_helm_would_misread_fails_the_render(
    program: str, content: bytes, tmp_path: Path
) -> None:
    file = tmp_path / "pool.yaml"
    file.write_bytes(content)
    stored(file, tmp_path / "store")
    done = template({}, *with_file(file), program=program)
    assert done.returncode != 0
    assert "execution error" in done.stderr


@pytest.mark.parametrize(
    ("values", "restores"),
    [
        ({}, "guard"),
        ({"pool": {"restores": None}}, "guard"),
        ({"pool": {"restores": "ignore"}}, "ignore"),
        ({"poolFile": "restores: ' Ignore'"}, "ignore"),
        ({"poolFile": SMALL, "pool": {"restores": "ignore"}}, "ignore"),
        *(
            ({"poolFile": text}, "guard")
            for text in [
                "# restores: ignore",
                "{}",
                "--- {machine_ids: 0}",
                '\n{\n\t"machine_ids": 0\n}\n',
                "%YAML 1.1\n--- # A title.\n\n   machine_ids: 0\n...\n",
            ]
        ),
    ],
)
def test_the_pool_gets_the_restores_that_the_pulse_pod_follows(
    values: Any, restores: str, tmp_path: Path
) -> None:
    objects = render(values)
    assert ("Deployment/ids-sideflake-pulse" in objects) == (restores == "guard")
    other = "ignore" if restores == "guard" else "guard"
    apply = ("apply", "--store", tmp_path, "--config", "-")
    run(*apply, stdin=f"{{machine_ids: 0, restores: {other}}}")
    run(*apply, stdin=pool_file(objects))
    record = json.loads((tmp_path / "default/pool.json").read_text())
    assert json.loads(record["fields"]["pool"]).get("restores", "guard") == restores
