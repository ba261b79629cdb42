"""The Node package: how apps load it, and the types of its IDs."""

import json

import pytest

from clients.node_app import LATEST_TSC, TOOLS, NodeApp, app, manual_blocks
from harness import Sidecar

__all__ = ["app"]
TYPES = "bigint bigint string undefined\n"
TSC = ("--strict", "--target", "es2022", "--types", "node", "--skipLibCheck", "imports.ts")


@pytest.mark.parametrize(
    ("package", "module"),
    [("commonjs", "node16"), ("module", "node16"), ("module", "preserve")],
)
def test_typescript(app: NodeApp, package: str, module: str) -> None:
    app.write("package.json", json.dumps({"type": package}))
    app.run(LATEST_TSC, "--module", module, *TSC)
    assert app.run("node", "imports.js") == TYPES


def test_typescript_5_which_ignores_exports_for_commonjs(app: NodeApp) -> None:
    app.run(TOOLS / "tsc", "--module", "commonjs", *TSC)
    assert app.run("node", "imports.js") == TYPES


@pytest.mark.parametrize(("form", "file"), [("esm", "bundle.mjs"), ("cjs", "bundle.cjs")])
def test_a_bundle_needs_no_other_file(app: NodeApp, form: str, file: str) -> None:
    flags = ("--bundle", "--minify", "--platform=node", f"--format={form}", f"--outfile={file}")
    app.run(TOOLS / "esbuild", "imports.ts", *flags)
    (app.folder / "node_modules").rename(app.folder / "removed")
    assert app.run("node", file) == TYPES


def test_import_and_require_give_the_same_classes(app: NodeApp) -> None:
    same = "(imported) => console.log(imported.RefusedError === require('sideflake').RefusedError)"
    assert app.run("node", "-e", f"import('sideflake').then({same})") == "true\n"


def test_the_manual_gets_ids_into_json(app: NodeApp, sidecar: Sidecar) -> None:
    printed = json.loads(app.run_typescript(*manual_blocks("Strings and numbers")))
    assert printed == {"key": sidecar.decode("snowflake", printed["key"])["id"], "row": 1}


def test_the_manual_starts_a_sidecar(app: NodeApp) -> None:
    app.write("pool.yaml", "generators: {row: {kind: counter, start: 7}}")
    [block] = manual_blocks("Tests")
    use = 'console.log(new (await import("sideflake")).Generator("row").nextSync()); //'
    assert app.run_typescript(block.replace("//", use)) == "7n\n"


def test_the_helper_names_a_missing_program(app: NodeApp) -> None:
    script = "require('sideflake/testing').startSidecar().catch((e) => console.log(e.message))"
    assert "/absent ENOENT" in app.run("node", "-e", script, SIDEFLAKE_BIN="/absent")


@pytest.mark.usefixtures("sidecar")
def test_every_call_gives_the_chosen_type_or_fails(app: NodeApp) -> None:
    assert "\n# pass 4\n" in app.run("node", "--test-reporter=tap", "forms.js")


@pytest.mark.usefixtures("sidecar")
def test_strips_serve_every_call(app: NodeApp) -> None:
    assert "\n# pass 5\n" in app.run("node", "--test-reporter=tap", "strips.js")
