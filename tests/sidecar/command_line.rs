//! The commands as scripts use them.

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{POOL, Process, Sandbox, assert_distinct, assert_says, wait_for};

const COMMANDS: [&str; 10] =
    ["serve", "apply", "next", "decode", "status", "advance", "export", "import", "recover", "completions"];

#[test]
fn next_decode_and_status_print_only_their_results() {
    let sandbox = Sandbox::with_pool(POOL);
    let sidecar = sandbox.start();
    assert_eq!(sandbox.run(&["next", "row"]).success(), "1000\n");
    assert_eq!(sandbox.run(&["next", "row", "--count", "2"]).success(), "1001\n1002\n");
    let decoded = sandbox.run(&["decode", "row", "1000", "1002"]).success();
    assert_eq!(decoded, "{\"id\":\"1000\",\"counter\":\"1000\"}\n{\"id\":\"1002\",\"counter\":\"1002\"}\n");
    let id = sidecar.id("snowflake");
    let decoded: Value = serde_json::from_str(&sandbox.run(&["decode", "snowflake", &id]).success()).unwrap();
    assert_eq!(decoded, sidecar.decode("snowflake", &id));
    let holder = sidecar.status()["holder"].as_str().unwrap().to_owned();
    assert_says(&sandbox.run(&["status"]).success(), &["3 of 4 machine IDs free", &holder, "11000"]);
}

#[test]
fn exit_codes_tell_wrong_input_from_a_missing_sidecar() {
    let sandbox = Sandbox::with_pool(POOL);
    sandbox.run(&["next", "row"]).assert_fails(3, &["ids.sock", "sideflake serve"]);
    let _sidecar = sandbox.start();
    sandbox.run(&["next", "rows"]).assert_fails(2, &["unknown_generator", "code, row, snowflake, uuid"]);
    for count in ["0", "-1", "1.5", "many"] {
        sandbox.run(&["next", "row", "--count", count]).assert_fails(2, &["1 or more"]);
    }
    sandbox.run(&["decode", "code", "short"]).assert_fails(2, &["not an ID of code"]);
    sandbox.run(&["status", "--pool", "../up"]).assert_fails(2, &["--pool"]);
    sandbox.run(&["nxet"]).assert_fails(2, &["next"]);
    sandbox.run(&[]).assert_fails(2, &["Usage:"]);
}

#[test]
fn next_streams_more_than_one_request_holds() {
    let sandbox = Sandbox::with_pool(
        "
        machine_ids: 0
        generators:
          voucher: {kind: code, length: 8}
          slow: {kind: snowflake, layout: {time_bits: 41, machine_bits: 10, sequence_bits: 3}}
          last: {kind: counter, start: 9223372036854750000}",
    );
    let _sidecar = sandbox.start();
    for (generator, count) in [("voucher", 200_000), ("slow", 10_001)] {
        let printed = sandbox.run(&["next", generator, "--count", &count.to_string()]).success();
        let ids: Vec<_> = printed.lines().collect();
        assert_eq!(ids.len(), count);
        assert_distinct(&ids);
    }
    let cut_short = sandbox.run(&["next", "last", "--count", "50000"]);
    assert_eq!((cut_short.code, cut_short.stdout.lines().count()), (Some(4), 20_000));
    assert_says(&cut_short.stderr, &["stopped after 20000 of 50000 IDs", "exhausted"]);
}

#[test]
fn next_every_rides_out_a_restart() {
    let sandbox = Sandbox::with_pool(POOL);
    let mut asker = Process::spawn(&mut sandbox.command(&["next", "code", "--every", "20ms"]));
    for _ in 0..2 {
        let complaints = asker.stderr().len();
        wait_for("a complaint", || asker.stderr().len() > complaints);
        let (printed, _sidecar) = (asker.stdout().len(), sandbox.start());
        wait_for("more IDs", || asker.stdout().len() > printed + 16);
    }
    assert_distinct(&asker.stop(Signal::TERM).success().lines().collect::<Vec<_>>());
}

#[test]
fn every_help_has_examples_whose_flags_exist() {
    let sandbox = Sandbox::empty();
    let help = |command: &str| sandbox.run(&[command, "--help"]).success();
    let overview = sandbox.run(&["--help"]).success();
    assert_says(&overview, &COMMANDS);
    assert_says(&overview, &["Exit codes:"]);
    for text in COMMANDS.map(help).into_iter().chain([overview]) {
        let examples = text.split_once("\nExample").expect(&text).1;
        let calls: Vec<_> = examples.split("sideflake ").skip(1).collect();
        assert!(!calls.is_empty(), "{text}");
        for call in calls {
            let mut words = call.split_whitespace();
            let own_help = help(words.next().unwrap());
            let options = own_help.split_once("\nExample").unwrap().0;
            words.filter(|word| word.starts_with("--")).for_each(|flag| assert_says(options, &[flag]));
        }
    }
    assert_eq!(sandbox.run(&["--version"]).success(), format!("sideflake {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn help_hides_the_redis_password() {
    let sandbox = Sandbox::empty();
    let mut help = Process::spawn(sandbox.command(&["--help"]).env("SIDEFLAKE_REDIS_URL", "redis://:sesame@localhost"));
    assert!(!help.finish().success().contains("sesame"));
}

#[test]
fn completions_know_the_commands() {
    let sandbox = Sandbox::empty();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.run(&["completions", shell]).success();
        assert_says(&script, &COMMANDS);
        assert_says(&script, &["metrics-addr"]);
    }
    sandbox.run(&["completions", "dos"]).assert_fails(2, &["bash"]);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = Sandbox::with_pool(POOL);
    let _sidecar = sandbox.start();
    for command in ["next uuid --count 10000", "next uuid --every 1ms", "decode row 1000", "status", "completions zsh"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(&command.split(' ').collect::<Vec<_>>());
        let outcome = Process::spawn_into(&mut command, Some(writer.into())).finish();
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""), "{command:?}");
    }
}
