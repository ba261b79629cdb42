//! `advance` cannot be undone, so it looks first.

use std::fs;

use crate::harness::{Outcome, Sandbox, assert_says};

const POOL: &str = "
machine_ids: 0
generators:
  link: {kind: counter, encoding: base62}
  row: {kind: counter}
  order: {kind: dated, digits: 6}
  pin: {kind: code, alphabet: digits, length: 6}
  voucher: {kind: code}
";

fn past(sandbox: &Sandbox, generator: &str, list: &str, flags: &[&str]) -> Outcome {
    sandbox.write("ids", list);
    sandbox.run(&[&["advance", generator, "--past-ids", "ids"], flags].concat())
}

fn stored(sandbox: &Sandbox) -> Vec<Vec<u8>> {
    let records = ["pool", "counter-link", "counter-row", "counter-order", "counter-pin", "counter-voucher"];
    records.map(|name| fs::read(sandbox.record(name)).unwrap()).into()
}

#[test]
fn a_dry_run_shows_both_values_and_changes_nothing() {
    let sandbox = Sandbox::with_pool(POOL);
    let before = stored(&sandbox);
    assert_eq!(sandbox.run(&["advance", "row", "--to", "70", "--dry-run"]).success(), "row: next would be 70 (is 1)\n");
    assert_eq!(stored(&sandbox), before);
    assert_eq!(sandbox.run(&["advance", "row", "--to", "70"]).success(), "row: next is 70 (was 1)\n");
}

#[test]
fn a_few_values_far_from_the_rest_are_refused_by_their_line() {
    let sandbox = Sandbox::with_pool(POOL);
    let before = stored(&sandbox);
    let promotions: String = (10..40).map(|number| format!("promo{number}\n")).collect();
    let counted: String = (1000..1100).map(|number| format!("{number}\n")).collect();
    for (generator, list, line) in [
        ("link", "3\nmyblogpost\n", "line 2: \"myblogpost\""),
        ("link", "shortcode\n1a\n1b\n2Z\n", "line 1: \"shortcode\""),
        ("link", "code\n1ab\n2Zx\n", "line 1: \"code\""),
        ("link", "id\n1a\n2Z\n", "line 1: \"id\""),
        ("link", "shortcode\n", "line 1: \"shortcode\""),
        ("link", "1a\nNULL\n2Z\n", "line 2: \"NULL\""),
        ("link", "Ab3x\nNULL\n", "line 2: \"NULL\""),
        ("link", "1\n2\nfaq\nblog\nabout\nsignup\n", "line 6: \"signup\""),
        ("link", &format!("{counted}{promotions}"), "line 130: \"promo39\""),
        ("row", &format!("{counted}48601234567\n"), "line 101: \"48601234567\""),
    ] {
        past(&sandbox, generator, list, &[]).assert_fails(4, &[line, "--force"]);
    }
    assert_eq!(stored(&sandbox), before);
    let forced = past(&sandbox, "link", "3\nmyblogpost\n", &["--force"]);
    assert_says(&forced.stderr, &["warning", "myblogpost"]);
    assert_says(&forced.success(), &["link: next is 305279420402961726"]);
}

#[test]
fn foreign_codes_are_refused_by_a_line() {
    let sandbox = Sandbox::with_pool(POOL);
    let pins: String = (0..12_000).map(|number| format!("{:06}\n", number * 83)).collect();
    past(&sandbox, "pin", &pins, &[]).assert_fails(4, &["line ", "probably not made by"]);
    past(&sandbox, "voucher", "voucher\n", &[]).assert_fails(4, &["line 1: \"voucher\"", "header"]);
}

#[test]
fn an_honest_list_passes_with_gaps_or_as_its_highest_id() {
    let sandbox = Sandbox::with_pool(POOL);
    let after_a_jump: String = (1..500).chain(90_000_000..90_000_020).map(|number| format!("{number}\n")).collect();
    for (generator, list, next) in [
        ("row", "17\n40123\n900\n", 40_124),
        ("row", "1\n2\n3\n900000\n", 900_001),
        ("row", "73000000000\n", 73_000_000_001_u64),
        ("row", &after_a_jump, 90_000_020),
        ("link", "1a\n1b\n2Z\n", 186),
        ("link", "3\nZ\n1x\nzz\n", 2206),
        ("link", "ab9\nabc\n", 39_135),
        ("link", "abc\n", 39_135),
    ] {
        assert_says(&past(&sandbox, generator, list, &["--dry-run"]).success(), &[&format!("next would be {next} ")]);
    }
}

#[test]
fn exports_of_databases_read_as_a_clean_list_does() {
    let sandbox = Sandbox::with_pool(POOL);
    let (psql, border) = (" shortcode \n-----------\n 1a\n \n 2Z\n(3 rows)\n\n", "+-----------+\n");
    for list in [
        psql,
        &format!(" shortcode \n-----------\n(0 rows)\n\n{psql}"),
        &format!("{border}| shortcode |\n{border}| 1a        |\n| 2Z        |\n{border}2 rows in set (0.00 sec)\n"),
        &format!("{border}| shortcode |\n{border}| 2Z        |\n{border}1 row in set (0.00 sec)\n"),
        &format!("{border}| 2Z        |\n{border}{border}| 1a        |\n{border}"),
        "sep=;\r\n1a;\r\n2Z;\r\n",
        "short_code\r\n\"1a\"\r\n\\N\r\n\u{feff}=\"2Z\"\t\r\n",
    ] {
        assert_eq!(
            past(&sandbox, "link", list, &["--dry-run"]).success(),
            "link: next would be 186 (is 1)\n",
            "{list}"
        );
    }
    let headed = past(&sandbox, "row", "id\n7\nNULL\n", &[]);
    assert_says(&headed.stderr, &["2 lines cannot collide", "line 1: \"id\""]);
    assert_eq!(headed.success(), "row: next is 8 (was 1)\n");
    for list in ["id,url\n1,a\n", "id\turl\n", " id | url\n----+----\n"] {
        past(&sandbox, "row", list, &[]).assert_fails(2, &["line 1", "several columns"]);
    }
    past(&sandbox, "row", &"7 ".repeat(100_000), &[]).assert_fails(2, &["line 1", "too long"]);
}

#[test]
fn a_target_with_digits_to_spare_is_refused() {
    let sandbox = Sandbox::with_pool(POOL);
    sandbox.run(&["advance", "row", "--to", "5000001"]).success();
    let before = stored(&sandbox);
    for (generator, value) in
        [("row", "5000001000"), ("link", "50000010000000000"), ("pin", "900000"), ("order", "999999")]
    {
        sandbox.run(&["advance", generator, "--to", value]).assert_fails(4, &[value, "check its digits", "--force"]);
    }
    assert_eq!(stored(&sandbox), before);
    sandbox.run(&["advance", "row", "--to", "5000001000", "--force"]).success();
}

#[test]
fn a_counter_that_an_export_froze_thaws_only_by_force() {
    let sandbox = Sandbox::with_pool(POOL);
    sandbox.run(&["export", "--freeze"]).success();
    let before = stored(&sandbox);
    sandbox.run(&["advance", "voucher", "--to", "0"]).assert_fails(4, &["export", "--force"]);
    assert_eq!(stored(&sandbox), before);
    assert_says(&sandbox.run(&["advance", "voucher", "--to", "0", "--force"]).success(), &["frozen"]);
    assert_eq!(sandbox.run(&["status"]).success().matches("frozen (exported)").count(), 4);

    // The pool record remembers the freeze when a counter no longer does, and after a forced thaw too.
    fs::remove_file(sandbox.record("counter-row")).unwrap();
    assert_says(&sandbox.run(&["advance", "row", "--to", "5"]).success(), &["was lost"]);
    assert_eq!(sandbox.run(&["status"]).success().matches("frozen (exported)").count(), 4);
    sandbox.run(&["advance", "row", "--to", "5"]).assert_fails(4, &["export", "--force"]);
}
