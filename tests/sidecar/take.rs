//! The commands that buffering clients use.

use crate::harness::{POOL, Sandbox, assert_distinct};

#[test]
fn consecutive_decimal_ids_come_as_runs_and_the_others_as_text() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    let mut redis = sidecar.redis();
    assert_eq!(redis.ask(&["TAKE", "row", "0", "0", "1"]).text(), "2000 later runs 1000 1");
    assert_eq!(redis.ask(&["take", "row", "50", "10", "1"]).text(), "2000 later runs 1001 100");
    assert_eq!(sidecar.metric("ids_issued_total", &["row"]), 101.0);

    let reply = redis.ask(&["TAKE", "uuid", "2", "10", "1"]).text();
    let words: Vec<_> = reply.split(' ').collect();
    assert_eq!((&words[..3], words.len()), (&["2000", "later", "text"][..], 7));
    assert_distinct(&words);
    redis.assert_open();
}

#[test]
fn runs_and_single_ids_of_one_generator_rise_together() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    let (mut redis, mut ids) = (sidecar.redis(), Vec::<u64>::new());
    for _ in 0..20 {
        let reply = redis.ask(&["TAKE", "snowflake", "3840", "1", "1"]).text();
        let numbers: Vec<u64> =
            reply.strip_prefix("10 now runs ").unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
        ids.extend(numbers.chunks(2).flat_map(|run| run[0]..run[0] + run[1]));
        ids.push(sidecar.id("snowflake").parse().unwrap());
    }
    assert!(ids.len() > 10_000 && ids.is_sorted_by(|a, b| a < b));
    let machine = &sidecar.status()["machine_id"];
    assert!(ids.iter().step_by(499).all(|id| sidecar.decode("snowflake", &id.to_string())["machine_id"] == *machine));
}

#[test]
fn a_strip_holds_ids_of_this_sidecar_and_those_made_are_counted() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    let mut redis = sidecar.redis();
    let reply = redis.ask(&["STRIP", "snowflake", "7", "0"]).text();
    let numbers: Vec<u64> = reply.strip_prefix("strip ").unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
    let [start, tick_ms, _, first, stride, width, phase, step, modulus] = numbers.try_into().unwrap();
    assert_eq!([tick_ms, stride, width, step, modulus], [1, 1 << 22, 32, 2507, 4057]);
    let last = first + 100 * stride + (phase + 100 * step) % modulus;
    let contents = sidecar.decode("snowflake", &last.to_string());
    assert_eq!(
        (&contents["unix_ms"], &contents["machine_id"]),
        (&(start + 100).into(), &sidecar.status()["machine_id"])
    );

    let batch = redis.ask(&["TAKE", "snowflake", "0", "0", "1", &last.to_string()]).text();
    assert!(batch.split(' ').nth(3).unwrap().parse::<u64>().unwrap() > last, "{batch}");
    let ahead = (last + 3_600_000 * stride).to_string();
    redis.ask(&["TAKE", "snowflake", "0", "0", "1", &ahead]).assert_error("CLOCK_BACKWARD", &[]);

    for words in [&["STRIP", "snowflake", "2"][..], &["STRIP", "row", "5", "0"], &["STRIP", "snowflake", "0", &ahead]] {
        assert_eq!(redis.ask(words).text(), "none");
    }
    assert_eq!(["snowflake", "row"].map(|name| sidecar.metric("ids_issued_total", &[name])), [10.0, 0.0]);
}

#[test]
fn decimal_ids_that_are_not_consecutive_come_as_runs_of_one() {
    let sandbox = Sandbox::with_pool("{shard: 1/2, machine_ids: 0, generators: {row: {kind: counter, deny: ['11']}}}");
    let sidecar = sandbox.start();
    assert_eq!(sidecar.redis().ask(&["TAKE", "row", "0", "0", "6"]).text(), "2000 later runs 1 1 3 1 5 1 7 1 9 1 13 1");
}

#[test]
fn it_gives_what_is_at_hand_and_so_empties_a_small_space() {
    let sandbox =
        Sandbox::with_pool("{machine_ids: 0, generators: {order: {kind: dated, digits: 1, pattern: '{yy}{n}'}}}");
    let sidecar = sandbox.start();
    let (mut redis, mut taken) = (sidecar.redis(), 0);
    while taken < 9 {
        taken += redis.ask(&["TAKE", "order", "100", "1", "1"]).text().split(' ').count() - 3;
    }
    assert_eq!(taken, 9);
    redis.ask(&["TAKE", "order", "0", "0", "1"]).assert_error("EXHAUSTED", &[]);
}

#[test]
fn only_a_temporary_refusal_has_the_hint_to_retry() {
    let sandbox = Sandbox::with_pool("{machine_ids: 0, generators: {id: {kind: snowflake}}}");
    let _holder = sandbox.start();
    let waiter = sandbox.spawn("second.sock");
    let mut redis = waiter.redis();
    let is_hinted = |frame| matches!(frame, crate::harness::Frame::Error(text) if text.ends_with(" [retry]"));
    assert!(is_hinted(redis.ask(&["TAKE", "id", "0", "0", "1"])));
    assert!(!is_hinted(redis.ask(&["TAKE", "id", "0", "0", "x [retry]"])));
    assert!(!is_hinted(redis.ask(&["TAKE", "other [retry]", "0", "0", "1"])));
}

#[test]
fn wrong_arguments_are_named() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    let mut redis = sidecar.redis();
    redis.ask(&["TAKE", "row"]).assert_error("ERR", &["wrong number of arguments"]);
    redis.ask(&["TAKE", "row", "-1", "0", "1"]).assert_error("BAD_REQUEST", &["used must be"]);
    redis.ask(&["TAKE", "row", "0", "1.5", "1"]).assert_error("BAD_REQUEST", &["micros must be"]);
    redis.ask(&["TAKE", "snowflake", "0", "0", "1", "-1"]).assert_error("BAD_REQUEST", &["after must be"]);
    redis.ask(&["STRIP", "snowflake", "x"]).assert_error("BAD_REQUEST", &["made must be"]);
    redis.ask(&["STRIP", "snowflake", "0", "now"]).assert_error("BAD_REQUEST", &["from_ms must be"]);
    redis.ask(&["STRIP", "other", "0", "0"]).assert_error("UNKNOWN_GENERATOR", &[]);
    redis.ask(&["HASHDIGEST", "row", "abc"]).assert_error("BAD_REQUEST", &["64 hexadecimal digits"]);
    redis.ask(&["HASHDIGEST", "row", &"a".repeat(64)]).assert_error("BAD_REQUEST", &["not of kind hash"]);
    redis.ask(&["CLIENT", "TRACKING", "ON", "OPTIN"]).assert_simple("OK");
    assert_eq!(sidecar.id("row"), "1000");
}
