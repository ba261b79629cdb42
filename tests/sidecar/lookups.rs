//! `decode` and `bound`, through the sidecar and without one.

use serde_json::{Value, json};

use crate::harness::{Sandbox, assert_says};

const POOL: &str = "
machine_ids: 0
generators:
  tweet: {kind: snowflake, layout: twitter}
  user: {kind: typeid, prefix: user}
  voucher: {kind: code, length: 8, alphabet: crockford32, check: true}
  invoice: {kind: dated, pattern: 'INV/{yyyy}/{MM}/#{n}', digits: 6}
  row: {kind: counter, start: 9007199254740993}
";
const NEW_YEAR_2022: &str = "1477067041797046272";

#[test]
fn every_interface_gives_the_same_bound() {
    let sandbox = Sandbox::with_pool(POOL);
    for flags in [["--config", "pool.yaml"], ["--store", "./store"]] {
        assert_eq!(
            sandbox.run(&[&["bound", "tweet", "2022-01-01"], &flags[..]].concat()).success().trim(),
            NEW_YEAR_2022
        );
    }
    sandbox.run(&["bound", "tweet", "2022-01-01"]).assert_fails(3, &["cannot reach"]);

    let sidecar = sandbox.start();
    for time in
        ["2022-01-01", "1640995200000", "2022-01-01T02:00:00+02:00", "2022-01-01T02:00:00%2B02:00", "2022-01-01+00:00"]
    {
        assert_eq!(sidecar.get(&format!("/v1/bound/tweet?time={time}")).body.trim(), NEW_YEAR_2022, "{time}");
    }
    let as_json = sidecar.http().ask("GET", "/v1/bound/tweet?time=2022-01-01", &["Accept: application/json"], "");
    assert_eq!(as_json.json(), json!({"bound": NEW_YEAR_2022}));
    assert_eq!(sandbox.run(&["bound", "tweet", "2022-01-01T01:00+01:00"]).success().trim(), NEW_YEAR_2022);
    let mut redis = sidecar.redis();
    assert_eq!(redis.ask(&["BOUND", "tweet", "1640995200000"]).text(), format!("integer {NEW_YEAR_2022}"));
    assert_eq!(redis.ask(&["BOUND", "invoice", "2027-03-18"]).text(), "text INV/2027/03/#000000");
    assert_eq!(redis.ask(&["BOUND", "tweet", "2000-01-01"]).text(), "integer 0");
}

#[test]
fn a_bound_that_does_not_exist_is_refused_with_its_cause() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    for (target, cause) in [
        ("voucher?time=2027-01-01", "do not sort by time"),
        ("tweet?time=2090-01-01", "end before 2090"),
        ("tweet?time=1640995200", "looks like seconds"),
        ("tweet?time=01/02/2022", "ambiguous"),
        ("tweet", "give a time"),
        ("tweet?date=2022-01-01", "the only one is time"),
    ] {
        sidecar.get(&format!("/v1/bound/{target}")).assert_problem(400, "bad_request", &[cause]);
    }
    sidecar.get("/v1/bound/other?time=2022-01-01").assert_problem(404, "unknown_generator", &[]);
    sandbox
        .run(&["bound", "other", "2022-01-01", "--config", "pool.yaml"])
        .assert_fails(2, &["use one of invoice, row"]);
}

#[test]
fn decode_needs_no_sidecar_and_only_a_store_knows_the_counter_of_a_code() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    let ids = ["tweet", "user", "voucher", "invoice"].map(|generator| (generator, sidecar.id(generator)));
    let asked = ids.clone().map(|(generator, id)| sandbox.run(&["decode", generator, &id]).success());
    let words = sidecar.redis().ask(&["DECODE", "invoice", &ids[3].1]).text();
    assert!(words.starts_with(&format!("id {} time ", ids[3].1)) && words.ends_with(" counter 1"), "{words}");
    drop(sidecar);

    for ((generator, id), asked) in ids.iter().zip(asked) {
        assert_eq!(sandbox.run(&["decode", generator, &id.to_lowercase(), "--store", "./store"]).success(), asked);
        let from_file = sandbox.run(&["decode", generator, id, "--config", "pool.yaml"]);
        if *generator == "voucher" {
            assert_says(&from_file.stderr, &["use --store"]);
            assert_eq!(serde_json::from_str::<Value>(&from_file.success()).unwrap(), json!({"id": id}));
        } else {
            assert_eq!(from_file.success(), asked);
        }
    }
    sandbox.run(&["decode", "voucher", "000000001", "--config", "pool.yaml"]).assert_fails(2, &["check character"]);
}

#[test]
fn a_time_past_the_year_9999_is_given_only_as_a_number() {
    let sandbox = Sandbox::with_pool(
        "
        machine_ids: 0
        generators:
          ulid: {kind: ulid}
          long: {kind: snowflake, layout: {time_bits: 55, machine_bits: 1, sequence_bits: 7, tick: 1s}}",
    );
    let sidecar = sandbox.start();
    let times = |generator: &str, id: &str| {
        let decoded = sidecar.decode(generator, id);
        (decoded["time"].clone(), decoded["unix_ms"].clone())
    };
    let ulid_at = |millis: u64| ulid::Ulid::from_parts(millis, 0).to_string();
    let last = 253_402_300_799_999;
    assert_eq!(times("ulid", &ulid_at(last)), (json!("9999-12-31T23:59:59.999Z"), json!(last)));
    for millis in [last + 1, (1 << 48) - 1] {
        assert_eq!(times("ulid", &ulid_at(millis)), (Value::Null, json!(millis)));
    }
    assert_eq!(times("long", &i64::MAX.to_string()), (Value::Null, Value::Null));
}

#[test]
fn the_status_shows_settings_that_a_pool_file_takes() {
    let sandbox = Sandbox::with_pool(POOL);
    let status = sandbox.start().status();
    let generators = status["generators"].as_object().unwrap();
    assert_eq!(generators["user"]["settings"], json!({"kind": "typeid", "prefix": "user"}));
    assert_eq!(generators["row"]["settings"]["start"], "9007199254740993");
    let settings: serde_json::Map<_, _> =
        generators.iter().map(|(name, it)| (name.clone(), it["settings"].clone())).collect();
    assert_says(
        &sandbox.apply(&json!({"machine_ids": 0, "generators": settings}).to_string()).success(),
        &["up to date"],
    );
}
