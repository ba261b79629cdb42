"""The alerts as a set, and their steps in the runbook."""

import re

from harness import ROOT
from monitoring.incident import promtool
from monitoring.shipped import MANUAL, RULES_FILE, RUNBOOK, alerts


def test_the_rules_are_well_formed() -> None:
    promtool("check", "rules", "--lint-fatal", RULES_FILE)


def test_there_are_at_most_ten_and_the_manual_gives_each_with_its_severity() -> None:
    rows = dict(re.findall(r"^\| `(Sideflake\w+)` \| (\w+) \|", MANUAL, re.MULTILINE))
    assert rows == {name: rule["labels"]["severity"] for name, rule in alerts().items()}
    assert len(rows) <= 10


def test_each_cause_has_its_sentence_and_each_link_its_steps() -> None:
    of_the_sidecar = re.findall(r'=> "(\w+)"', (ROOT / "src/engine/fault.rs").read_text())
    of_the_rules = re.findall(r'"cause", "(\w+)"', RULES_FILE.read_text())
    causes = {*of_the_sidecar, *of_the_rules, "bad_request"}
    summary = alerts()["SideflakeIdsStopping"]["annotations"]["summary"]
    assert set(re.findall(r'eq \$cause "(\w+)"', summary)) == causes

    linked = {rule["annotations"]["runbook_url"].split("#")[1] for rule in alerts().values()}
    anchors = re.findall(r'<a id="(\w+)"></a>', RUNBOOK)
    assert sorted(anchors) == sorted(linked - {"{{ $labels.cause }}"} | causes)


def test_the_runbooks_links_lead_to_headings() -> None:
    links = re.findall(r"\]\(([\w-]+\.md)#([\w-]+)\)", RUNBOOK)
    assert links
    for page, anchor in links:
        headings = re.findall(r"^#+ (.+)", (ROOT / "docs" / page).read_text(), re.MULTILINE)
        assert anchor in {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}
