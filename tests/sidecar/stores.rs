//! Which store a command uses, and local stores that are damaged or read-only.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, geteuid};
use serde_json::Value;

use crate::harness::{POOL, Process, Sandbox, Sidecar, assert_distinct, assert_says};

const URL: &str = "redis://:sesame@127.0.0.1:1";

#[test]
fn with_a_kubeconfig_a_change_needs_a_chosen_store() {
    let sandbox = Sandbox::empty();
    let run = |arguments: &[&str]| Process::spawn(&mut sandbox.bare_command(arguments)).finish();
    let folder = sandbox.path(".local/state/sideflake");
    let by_variable = Process::spawn(sandbox.bare_command(&["apply"]).env("KUBECONFIG", "elsewhere")).finish();
    by_variable.assert_fails(2, &["--store kubernetes"]);

    fs::create_dir(sandbox.path(".kube")).unwrap();
    sandbox.write(".kube/config", "");
    for command in ["apply", "advance row --to 5000001", "export --freeze", "import file", "recover"] {
        let forms =
            ["kubernetes", folder.to_str().unwrap()].map(|store| format!("sideflake {command} --store {store}\n"));
        run(&command.split(' ').collect::<Vec<_>>()).assert_fails(2, &[&forms[0], &forms[1]]);
    }
    let with_url = run(&["apply", "--config", "my pool.yaml", "--redis-url", URL]);
    with_url.assert_fails(2, &["--config 'my pool.yaml' --redis-url \"$SIDEFLAKE_REDIS_URL\" --store"]);
    assert!(!folder.exists());

    let mut sidecar = Sidecar::spawn(&mut sandbox.bare_command(&["serve", "--log-format", "json"])).ready();
    sidecar.process.stop(Signal::TERM).success();
    assert_says(&run(&["status"]).success(), &[folder.to_str().unwrap()]);
}

#[test]
fn every_command_names_its_store() {
    let (sandbox, target) = (Sandbox::empty(), Sandbox::empty());
    let folder = |sandbox: &Sandbox| format!("the folder {}", sandbox.path("store/default").display());
    sandbox.run(&["status"]).assert_fails(1, &["no pool record", &folder(&sandbox)]);
    assert_says(&sandbox.apply(POOL).success(), &["pool default", &folder(&sandbox)]);
    let request = target.run(&["import", "--request", "--source-retired"]).success();
    assert_says(&request, &[&folder(&target)]);
    sandbox.write("request", &request);
    for command in
        ["status", "status --json", "advance row --to 5", "export", "export --for request --freeze --output file"]
    {
        let outcome = sandbox.run(&command.split(' ').collect::<Vec<_>>());
        assert_says(&(outcome.stderr.clone() + &outcome.success()), &[&folder(&sandbox)]);
    }
    fs::rename(sandbox.path("file"), target.path("export")).unwrap();
    assert_says(&target.run(&["import", "export", "--source-retired"]).success(), &[&folder(&target)]);
}

#[test]
fn a_misplaced_url_is_not_shown() {
    let sandbox = Sandbox::empty();
    sandbox.write("pool.yaml", &format!("generators: {{row: {{kind: counter, store: '{URL}'}}}}"));
    let mut commands = Vec::from(
        [
            "URL",
            "apply URL",
            "apply --redis URL",
            "apply --redis-ulr=URL",
            "apply --store URL",
            "apply --config URL",
            "apply --config pool.yaml",
            "advance row --to URL",
            "import -- --redis-url URL",
            "next URL",
            "status user:sesame@localhost",
        ]
        .map(|command| sandbox.command(&command.replace("URL", URL).split(' ').collect::<Vec<_>>())),
    );
    for variable in ["STORE", "POOL", "NAMESPACE", "SOCKET", "CONFIG", "REDIS_DURABLE"] {
        for arguments in [&["apply"][..], &["apply", "--help"]] {
            commands.push(sandbox.command(arguments));
            commands.last_mut().unwrap().env(format!("SIDEFLAKE_{variable}"), URL);
        }
    }
    for mut command in commands {
        let outcome = Process::spawn(&mut command).finish();
        assert!(outcome.code == Some(2) && !format!("{outcome:?}").contains("sesame"), "{command:?}: {outcome:?}");
    }
}

/// Follows the advice of each error.
#[test]
fn each_damaged_file_has_a_way_out_that_repeats_nothing() {
    let sandbox = Sandbox::with_pool(POOL);
    sandbox.run(&["export", "--output", "backup.json"]).success();
    let mut issued = Vec::new();
    let mut issue = || {
        let mut sidecar = sandbox.start();
        let rows = sidecar.ids("row", 50);
        issued.extend([&rows[..], &sidecar.ids("code", 50), &sidecar.ids("snowflake", 50)].concat());
        sidecar.process.stop(Signal::TERM).success();
        rows
    };
    let damage = |name: &str, way_out: &str| {
        let text = fs::read(sandbox.record(name)).unwrap();
        fs::write(sandbox.record(name), &text[..text.len() / 2]).unwrap();
        sandbox.run(&["export"]).assert_fails(1, &[&format!("{name}.json"), "damaged", way_out]);
        fs::remove_file(sandbox.record(name)).unwrap();
    };
    sandbox.write("rows.txt", &issue().join("\n"));

    damage("counter-row", "sideflake advance row --past-ids");
    sandbox.run(&["advance", "row", "--past-ids", "rows.txt"]).success();
    issue();

    damage("lease-2", "Delete it and run `sideflake apply`");
    sandbox.run(&["apply"]).success();
    let lease: Value = serde_json::from_slice(&fs::read(sandbox.record("lease-2")).unwrap()).unwrap();
    let unused: Value = serde_json::from_slice(&fs::read(Sandbox::with_pool(POOL).record("lease-2")).unwrap()).unwrap();
    assert_ne!(lease["fields"], unused["fields"], "it must not start over");
    issue();

    damage("key", "sideflake recover");
    sandbox.run(&["recover", "backup.json"]).success();
    issue();

    damage("pool", "sideflake recover --config");
    sandbox.run(&["recover", "--config", "pool.yaml"]).success();
    issue();

    sandbox.run(&["export"]).success();
    assert_distinct(&issued);
}

#[test]
fn status_and_export_read_a_read_only_folder() {
    const NOBODY: u32 = 65_534;
    let sandbox = Sandbox::with_pool(POOL);
    let (folder, is_root) = (sandbox.path("store/default"), geteuid().is_root());
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([folder.clone(), sandbox.path("store"), sandbox.root().into()]) {
        // Permissions do not bind root.
        chown(&path, is_root.then_some(NOBODY), None).unwrap();
        if path.starts_with(&folder) {
            fs::set_permissions(&path, Permissions::from_mode(0o500)).unwrap();
        }
    }
    // The build's folder may be out of that user's reach. A child copies, since a file open for writing cannot be run.
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_sideflake")).arg(sandbox.root()).status().unwrap().success());
    let run = |arguments: &[&str]| {
        let mut command = Command::new(sandbox.path("sideflake"));
        command.args(arguments).env_clear().env("SIDEFLAKE_STORE", sandbox.path("store"));
        Process::spawn(if is_root { command.uid(NOBODY) } else { &mut command }).finish()
    };
    let outcomes = [run(&["status"]), run(&["export"]), run(&["export", "--freeze"])];
    fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
    let [status, export, freeze] = outcomes;
    assert_says(&status.success(), &["4 of 4 machine IDs free"]);
    assert_says(&export.success(), &["sideflake_export"]);
    freeze.assert_fails(1, &["can write"]);
}
