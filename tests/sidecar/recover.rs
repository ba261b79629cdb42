//! `recover` and a generator's history: what a lost key could have written, and definitions newer than the backup.

use std::fs;

use crate::harness::{Sandbox, assert_says};

fn defining(name: &str, settings: &str) -> String {
    format!(
        "{{machine_ids: 0-1, max_clock_skew: 1s, generators: {{flake: {{kind: snowflake}}, {name}: {{{settings}}}}}}}"
    )
}

fn code(settings: &str) -> String {
    defining("pin", &format!("kind: code, {settings}"))
}

fn lose_key(sandbox: &Sandbox) {
    fs::remove_file(sandbox.record("key")).unwrap();
    assert_says(&sandbox.run_line("recover --new-key").success(), &["pin: removed"]);
}

#[test]
fn the_bar_travels_with_an_export() {
    let (blue, green) = (Sandbox::with_pool(&code("length: 4")), Sandbox::empty());
    lose_key(&blue);
    green.take_from(&blue, "machine_ids: 2-3", "--freeze");
    green.apply("generators: {other: {kind: code, length: 4}}").assert_fails(4, &["key is lost"]);
    green.apply("generators: {other: {kind: code, length: 5}}").success();
}

#[test]
fn the_bar_covers_a_retired_definition() {
    let sandbox = Sandbox::with_pool(&code("length: 4"));
    sandbox.run_line("retire pin").success();
    sandbox.apply(&code("length: 5")).success();
    lose_key(&sandbox);
    for length in ["length: 4", "length: 5"] {
        sandbox.apply(&code(length)).assert_fails(4, &["key is lost"]);
    }
    sandbox.apply(&code("length: 6")).success();
}

#[test]
fn the_bar_is_on_the_whole_text() {
    let sandbox = Sandbox::with_pool(&code("alphabet: digits, length: 7"));
    lose_key(&sandbox);
    for file in [
        code("alphabet: digits, length: 6, check: true"),
        defining("other", "kind: code, alphabet: digits, length: 6, prefix: '4'"),
        defining("pin", "kind: counter"),
    ] {
        sandbox.apply(&file).assert_fails(4, &["key is lost"]);
    }
    sandbox.apply(&defining("other", "kind: code, alphabet: digits, length: 7, prefix: N")).success();
}

#[test]
fn the_lengths_that_0_2_0_noted_bar_a_check_character_too() {
    let sandbox = Sandbox::with_pool(&code("length: 8"));
    let mut stored: serde_json::Value = serde_json::from_slice(&fs::read(sandbox.record("pool")).unwrap()).unwrap();
    stored["fields"]["lost_code_lengths"] = "7".into();
    fs::write(sandbox.record("pool"), stored.to_string()).unwrap();
    sandbox.apply(&code("length: 8")).success();
    for settings in ["length: 7", "length: 6, check: true", "length: 8", "length: 7, prefix: A-B-"] {
        sandbox.apply(&defining("other", &format!("kind: code, {settings}"))).assert_fails(4, &["key is lost"]);
    }
    sandbox.apply(&defining("other", "kind: code, length: 9")).success();
}

#[test]
fn a_backup_from_before_a_new_definition_recovers() {
    let sandbox = Sandbox::with_pool(&code("length: 4"));
    sandbox.back_up();
    sandbox.run_line("retire pin").success();
    sandbox.apply(&code("length: 5")).success();
    sandbox.wipe();

    // What could repeat the backup's IDs is still refused, with no word of a command that needs a pool.
    sandbox.write("wrong.yaml", &code("length: 4, alphabet: base58"));
    sandbox.write("partial.yaml", &defining("pin", "length: 5"));
    for file in ["wrong.yaml", "partial.yaml"] {
        let refused = sandbox.run_line(&format!("recover backup.json --config {file}"));
        refused.assert_fails(4, &["generators.pin"]);
        assert!(!refused.stderr.contains("sideflake retire"), "{refused:?}");
    }
    sandbox.run_line("recover backup.json --config pool.yaml").success();
    sandbox.run_line("advance pin --to 0").success();
    let _sidecar = sandbox.start();
    assert_eq!(sandbox.run_line("next pin").success().trim().len(), 5);
}

#[test]
fn a_backup_from_before_a_pool_outgrew_a_retired_generator_recovers() {
    let sandbox = Sandbox::with_pool(&defining("small", "kind: snowflake, layout: js53"));
    sandbox.back_up();
    sandbox.run_line("retire small").success();
    sandbox.apply("{machine_ids: '0-1,1000', generators: {flake: {kind: snowflake}}}").success();
    sandbox.wipe();
    sandbox.run_line("recover backup.json --config pool.yaml").success();
    assert_says(&sandbox.run_line("status").success(), &["snowflake (retired)"]);
}
