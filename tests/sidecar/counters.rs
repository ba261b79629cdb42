//! Counters that run out, get lost or go back.

use std::fs;

use rustix::process::Signal;

use crate::harness::{POOL, Sandbox, Sidecar, assert_distinct, assert_says, numbers, wait_for};

#[test]
fn a_small_space_drains_without_a_denied_word_or_a_repeat() {
    let sandbox = Sandbox::with_pool(
        "machine_ids: 0
generators:
  pin: {kind: code, alphabet: xyzXYZ, length: 4, scramble: multiply, multiplier: 625, deny: [xyz]}
  uuid: {kind: uuid4}",
    );
    let sidecar = sandbox.start();
    let mut codes = Vec::new();
    for count in [100, 10, 1] {
        loop {
            match sidecar.ask("pin", count) {
                reply if reply.status == 200 => codes.extend(reply.lines()),
                reply => break reply.assert_problem(503, "exhausted", &["add a generator"]),
            }
        }
    }
    assert_distinct(&codes);
    assert!(codes.iter().all(|code| !code.to_lowercase().contains("xyz")));
    // Of 1,296 codes, 96 are denied. The pace skips 13 more each year, and a refused batch may leave a gap.
    assert!((600..=1200).contains(&codes.len()), "{}", codes.len());
    assert_eq!(sidecar.metric("space_used_ratio", &["pin"]), 1.0);
    drop(sidecar);

    let successor = sandbox.spawn("ids.sock");
    successor.ask("pin", 1).assert_problem(503, "exhausted", &[]);
    assert_eq!((successor.probe("/readyz").status, successor.probe("/readyz?startup").status), (503, 200));
    successor.id("uuid");
}

#[test]
fn a_batch_is_all_or_nothing() {
    let sandbox = Sandbox::with_pool("machine_ids: 0\ngenerators: {row: {kind: counter, start: 9223372036854775798}}");
    let sidecar = sandbox.start();
    sidecar.ask("row", 11).assert_problem(503, "exhausted", &["only 10 values"]);
    assert_eq!(numbers(&sidecar.ids("row", 10)), Vec::from_iter((1 << 63) - 10..1 << 63));
    sidecar.redis().ask(&["NEXT", "row"]).assert_error("EXHAUSTED", &[]);
    sandbox.run(&["next", "row"]).assert_fails(4, &["exhausted"]);
}

#[test]
fn a_deleted_counter_is_refused_until_it_is_advanced() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    let issued = sidecar.ids("row", 10);
    fs::remove_file(sandbox.record("counter-row")).unwrap();
    assert_frozen(&sandbox, &sidecar);

    sandbox.apply(POOL);
    assert_frozen(&sandbox, &sandbox.spawn("fresh.sock"));
    mend(&sandbox, sidecar, &issued);
}

#[test]
fn a_lowered_counter_is_frozen_for_everyone_until_it_is_advanced() {
    let sandbox = Sandbox::with_pool(POOL);
    // With no birth time, as 0.2.0 wrote it, only the lower value shows.
    let mut older: serde_json::Value =
        serde_json::from_slice(&fs::read(sandbox.record("counter-row")).unwrap()).unwrap();
    older.as_object_mut().unwrap().remove("born");
    fs::write(sandbox.path("backup"), older.to_string()).unwrap();
    let sidecar = sandbox.start();
    let issued = sidecar.ids("row", 10);
    fs::rename(sandbox.path("backup"), sandbox.record("counter-row")).unwrap();
    assert_frozen(&sandbox, &sidecar);

    wait_for("the mark", || sandbox.run(&["status"]).success().contains("frozen (lowered)"));
    assert_frozen(&sandbox, &sandbox.spawn("fresh.sock"));
    mend(&sandbox, sidecar, &issued);
}

#[track_caller]
fn assert_frozen(sandbox: &Sandbox, sidecar: &Sidecar) {
    wait_for("the refusal", || sidecar.status()["generators"]["row"]["state"] == "counter_frozen");
    sidecar.get("/v1/ids/row").assert_problem(503, "counter_frozen", &["sideflake advance row"]);
    sidecar.redis().ask(&["INCR", "row"]).assert_error("COUNTER_FROZEN", &[]);
    sandbox.run(&["next", "row"]).assert_fails(4, &["counter_frozen"]);
    assert_eq!(sidecar.metric("counter_frozen", &["row"]), 1.0);
    assert_eq!(sidecar.logged("the counter of row"), 1);
    assert_says(&sidecar.probe("/readyz").body, &["row: counter_frozen"]);
    sidecar.id("code");
}

fn mend(sandbox: &Sandbox, mut sidecar: Sidecar, issued: &[String]) {
    sidecar.process.stop(Signal::TERM).success();
    sandbox.write("issued", &issued.join("\n"));
    let advanced = sandbox.run(&["advance", "row", "--past-ids", "issued"]);
    assert_says(&advanced.stderr, &["stop"]);
    advanced.success();
    assert!(numbers(&sandbox.start().ids("row", 1)).first() > numbers(issued).last());
}

#[test]
fn a_running_sidecar_drops_what_it_holds_below_an_advance() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    assert_eq!(sandbox.run(&["advance", "row", "--to", "50000"]).success(), "row: next is 50000 (was 11000)\n");
    sidecar.wait_for_renewals(2);
    assert_eq!(sidecar.id("row"), "50000");
    sandbox.run(&["advance", "row", "--to", "2000"]);
    sidecar.wait_for_renewals(2);
    assert_eq!(sidecar.id("row"), "50001");
}
