//! The pool file as people type and save it.

use std::time::Duration;

use sideflake::id::pattern::Part;
use sideflake::pool::PoolFile;
use sideflake::time::UnixMs;

use crate::given::{NOW, file_with, kind, pool};

pub const SAMPLE: &str = "\
machine_ids: 0-3
lease_duration: 10m
generators:
  voucher:
    kind: code
    deny: [free]
  row: {kind: counter, start: 1000}  # zażółć
";

/// Empty if the file makes a new pool.
fn problems(text: &str) -> String {
    match PoolFile::parse(text) {
        Ok(file) => file.resolve(None, NOW).err().map(|error| error.to_string()).unwrap_or_default(),
        Err(problems) => problems.to_string(),
    }
}

fn assert_refused(text: &str, naming: &[&str]) {
    let problems = problems(text);
    assert!(naming.iter().all(|part| problems.contains(part)), "{text}\nshould name {naming:?}: {problems}");
}

fn warnings(text: &str) -> String {
    PoolFile::parse(text).unwrap().resolve(None, NOW).unwrap().warnings.join("\n")
}

#[test]
fn without_settings_a_pool_has_the_defaults() {
    let defaults = pool(
        "{machine_ids: 0-255, lease_duration: 10m, max_clock_skew: 30s, shard: 0/1, generators: {
          snowflake: {kind: snowflake, epoch: 2026-01-01}, code: {kind: code, length: 7, alphabet: base62}}}",
    );
    for text in ["", "{}", "# nothing yet\n", "---\n", "machine_ids:\ngenerators:\n"] {
        assert_eq!(pool(text), defaults, "{text:?}");
    }
    assert_eq!(warnings(""), "");
}

#[test]
fn the_ways_to_save_a_file_mean_the_same() {
    for text in [
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        format!("---\n{SAMPLE}...\n"),
        SAMPLE.replace("1000", "\"1000\"").replace("code", "Code").replace("[free]", "FREE, free,"),
        r#"{"machine_ids": [0, "1-3"], "generators": {"row": {"kind": "counter", "start": 1e+03},
            "voucher": {"kind": "code", "deny": ["free"], "length": null}}}"#
            .into(),
    ] {
        assert_eq!(pool(&text), pool(SAMPLE), "{text}");
    }
    let merged = pool("generators: {a: &short {kind: code, length: 6}, b: {<<: *short, block: 5}}");
    assert_eq!(merged.generators["b"].kind, kind("kind: code, length: 6, block: 5"));
}

#[test]
fn numbers() {
    for typed in ["1500000", "'1500000'", "1_500_000", "'1,500,000'", "1 500 000", "1.5e+06", "1500000.0", "0x16E360"] {
        assert_eq!(kind(&format!("kind: counter, start: {typed}")).blocks().unwrap().start, 1_500_000, "{typed}");
    }
    let exact = kind("kind: counter, start: 9007199254740993");
    assert_eq!(exact.blocks().unwrap().start, (1 << 53) + 1);
    for typed in ["1.000", "1000.000", "1,5", "10,00"] {
        assert_refused(&file_with(&format!("kind: counter, start: '{typed}'")), &["id.start", typed, "ambiguous"]);
    }
    for typed in ["-1", "1.5", "1.000.000", "1e19", "1e999", "true", ".nan", "10k", "9223372036854775808"] {
        assert_refused(&file_with(&format!("kind: counter, start: {typed}")), &["id.start", typed, "whole number"]);
    }
    assert_refused(&file_with("kind: counter, start: 1,000"), &["quote a value with commas"]);
}

#[test]
fn text_that_looks_like_another_type_stays_as_typed() {
    for typed in ["0x1F", "1e3", "0o17", "007", "1_000", "1.50", "no", "True", ".inf", "12345678901234567890123"] {
        let deny = kind(&format!("kind: code, deny: [{typed}]")).shape_and_deny().unwrap().1.to_vec();
        assert_eq!(deny, [typed.to_lowercase()]);
        assert_eq!(
            kind(&format!("kind: dated, prefix: {typed}")).calendar().unwrap().parts[0],
            Part::Text(format!("{typed}_"))
        );
    }
    for typed in ["0x12", "1e3", "0123456789", "01"] {
        let random = kind(&format!("kind: random, alphabet: {typed}"));
        assert_eq!(random.checked_shape().unwrap().alphabet.digits(), typed);
    }
    assert!(pool("generators: {1e3: {kind: ulid}}").generators.contains_key("1e3"));
    assert_refused(&file_with("kind: code, deny: [null]"), &["id.deny", "quotes"]);
}

#[test]
fn durations() {
    for typed in ["90s", "1m30s", "1m 30s", "1.5m", "90 seconds", "1 Min 30 Sec", "90000ms", "PT1M30S", "00:01:30"] {
        assert_eq!(pool(&format!("lease_duration: {typed}")).lease_duration, Duration::from_secs(90), "{typed}");
    }
    for (typed, cause) in [("600", "no unit"), ("2,500s", "ambiguous"), ("1s", "between 2s"), ("-5m", "duration")] {
        assert_refused(&format!("lease_duration: {typed}"), &["lease_duration", typed, cause]);
    }
    assert_refused("max_clock_skew: 1500ms", &["max_clock_skew", "whole seconds"]);
}

#[test]
fn dates() {
    for typed in [
        "2020-01-31",
        "2020/01/31",
        "31 January 2020",
        "Jan 31, 2020",
        "2020-01-31T00:00:00Z",
        "2020-01-31 00:00:00 UTC",
        "2020-01-31T01:00:00+01:00",
        "2020-01-31T01:00[Europe/Warsaw]",
        "1580428800000",
        "1.5804288e+12",
    ] {
        let epoch = kind(&format!("kind: snowflake, epoch: '{typed}'")).grid().unwrap().epoch;
        assert_eq!(epoch, UnixMs(1_580_428_800_000), "{typed}");
    }
    for typed in ["01/02/2020", "01.02.2020", "20-01-02", "2020-02-30"] {
        assert_refused(&file_with(&format!("kind: snowflake, epoch: {typed}")), &["id.epoch", typed, "ambiguous"]);
    }
}

#[test]
fn an_epoch_in_another_unit_or_in_the_future_is_named() {
    for (typed, naming) in [
        ("1401277473", ["seconds", "1401277473000"]),
        ("1401277473000000", ["milliseconds", "1401277473000000"]),
        ("2030-01-01", ["future", "2030-01-01"]),
        ("1960-01-01", ["before 1970", "1960-01-01"]),
    ] {
        assert_refused(&file_with(&format!("kind: snowflake, epoch: {typed}")), &naming);
    }
}

#[test]
fn machine_ids() {
    for typed in ["0-2,8", "[0-2, 8]", "8, 0 - 2", "0\u{2013}2, 1, 8,"] {
        assert_eq!(pool(&format!("machine_ids: {typed}")).machine_ids.to_string(), "0-2,8", "{typed}");
    }
    for (typed, cause) in [
        ("1,024", "ambiguous"),
        ("9-3", "write 3-9"),
        ("0..255", "not a range"),
        ("[]", "not a range"),
        ("0-4294967295", "at most 4096"),
        ("0-1024", "room for 0-1023"),
    ] {
        assert_refused(&format!("machine_ids: {typed}"), &["machine_ids", cause]);
    }
}

#[test]
fn settings_that_cannot_work_are_named() {
    for (settings, naming) in [
        ("length: 7", ["id.kind", "required"]),
        ("kind: snowflak", ["id.kind", "snowflake, code"]),
        ("kind: code, lenght: 7", ["id.lenght", "length"]),
        ("kind: code, length: 3", ["id.length", "a million"]),
        ("kind: code, length: 21", ["id.length", "1 to 20"]),
        ("kind: code, alphabet: base32", ["id.alphabet", "crockford32"]),
        ("kind: code, alphabet: a-z", ["id.alphabet", "characters themselves"]),
        ("kind: code, alphabet: xyzx", ["id.alphabet", "twice"]),
        ("kind: code, alphabet: 'xy/'", ["id.alphabet", "cannot be a digit"]),
        ("kind: code, deny: free gratis", ["id.deny", "[free, gratis]"]),
        ("kind: code, scramble: multiply", ["id.multiplier", "required"]),
        ("kind: code, scramble: multiply, multiplier: 93", ["id.multiplier", "coprime"]),
        ("kind: code, length: 11, scramble: multiply, multiplier: 3", ["id.length", "2^63"]),
        ("kind: dated, timezone: Warsaw", ["id.timezone", "Europe/Warsaw"]),
        ("kind: dated, digits: 3, start: 1000", ["id.start", "999"]),
        ("kind: snowflake, layout: {time_bits: 30, machine_bits: 10, sequence_bits: 12}", ["ran out", "2026-01-13"]),
    ] {
        assert_refused(&file_with(settings), &naming);
    }
    assert_refused("generators: {Order_ID: {kind: counter}}", &["Order_ID", "lower-case"]);
    assert_refused("shard: 0/1\nshard: 0/2", &["shard", "line 2"]);
    assert_refused("shard: 0/1\n---\nshard: 0/2", &["not valid YAML"]);
    assert_refused("- kind: code", &["machine_ids: 0-255"]);
    assert_refused(&"#".repeat(256 * 1024 + 1), &["256 KiB"]);
}

#[test]
fn all_problems_are_reported_together() {
    let text = "{machine_ids: x, lease_duration: 600, shard: 2/2, colour: red,
        generators: {a: {kind: code, length: 0, block: 0}, b: {kind: dated, timezone: Mars}}}";
    let problems = PoolFile::parse(text).unwrap().check().unwrap_err().0;
    let fields: Vec<_> = problems.iter().map(|problem| problem.split(':').next().unwrap()).collect();
    assert_eq!(
        fields.join(" "),
        "machine_ids lease_duration shard generators.a.length generators.a.block generators.b.timezone colour"
    );
}

#[test]
fn likely_slips_get_a_warning() {
    let short_lived = "kind: snowflake, layout: {time_bits: 35, machine_bits: 10, sequence_bits: 12}";
    for (text, warning) in [
        ("machine_ids: 256".into(), "write 0-255"),
        ("lease_duration: 59s".into(), "more than half"),
        (file_with(short_lived), "runs out at 2027-02-02"),
        (file_with("kind: code, length: 8, alphabet: bsae62"), "these 6 characters"),
        (file_with("kind: code, length: 12, alphabet: digits, deny: [00, 11, 22, 33, 44]"), "hold a denied word"),
    ] {
        assert!(warnings(&text).contains(warning), "{text}: {}", warnings(&text));
    }
    assert_eq!(warnings(SAMPLE), "");
}

#[test]
fn the_examples_of_the_manual_are_valid() {
    for page in [include_str!("../../docs/pool-file.md"), include_str!("../../docs/migrating.md")] {
        let examples: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("yaml\n")).collect();
        assert!(!examples.is_empty());
        examples.iter().for_each(|example| assert_eq!(warnings(example), ""));
    }
}
