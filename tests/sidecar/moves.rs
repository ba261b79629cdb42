//! Moves between folders: the commands' flags and messages, and the slips that once repeated IDs.

use std::fs;

use crate::harness::{Outcome, Sandbox, assert_says};

const POOL: &str = "{machine_ids: 0-3, shard: 0/2, generators: {flake: {kind: snowflake}, row: {kind: counter}}}";
const OWN: &str = "{machine_ids: 4-7, shard: 1/2}";

impl Sandbox {
    /// The words of `line`.
    pub fn run_line(&self, line: &str) -> Outcome {
        self.run(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// Asks `source` for the settings `own`, and gives the export that answers.
    fn ask(&self, source: &Self, own: &str, flags: &str) -> String {
        self.write("own.yaml", own);
        source.write("request.json", &self.run_line("import --request --config own.yaml").success());
        source.run_line(&format!("export --for request.json {flags}")).success()
    }

    fn import(&self, export: &str) -> Outcome {
        self.write("export.json", export);
        self.run_line("import export.json")
    }

    pub fn take_from(&self, source: &Self, own: &str, flags: &str) {
        self.import(&self.ask(source, own, flags)).success();
    }

    /// Into `backup.json`.
    pub fn back_up(&self) {
        self.write("backup.json", &self.run_line("export").success());
    }

    pub fn wipe(&self) {
        fs::remove_dir_all(self.path("store")).unwrap();
    }
}

#[test]
fn one_export_goes_into_one_cluster() {
    for (own, flags) in [(OWN, ""), ("machine_ids: 4-7", "--freeze")] {
        let (blue, green, red) = (Sandbox::with_pool(POOL), Sandbox::empty(), Sandbox::empty());
        let export = green.ask(&blue, own, flags);
        assert_says(&green.import(&export).success(), &["is imported", "granted: machine_ids 4-7"]);
        assert_says(&green.import(&export).success(), &["was imported before"]);
        red.import(&export).assert_fails(4, &["another request", green.root().to_str().unwrap()]);
        assert!(!red.record("pool").exists());
    }
}

#[test]
fn retire_says_that_a_target_waits_for_its_export() {
    let (blue, green) = (Sandbox::with_pool(POOL), Sandbox::empty());
    green.ask(&blue, OWN, "");
    green.run_line("retire row").assert_fails(4, &["import"]);
}

#[test]
fn a_backup_is_not_imported_and_the_error_has_the_steps() {
    let (blue, green) = (Sandbox::with_pool(POOL), Sandbox::empty());
    let stored = include_str!("../fixtures/format-1/export.json");
    for backup in [&blue.run_line("export --freeze").success(), stored] {
        green.import(backup).assert_fails(4, &["import --request", "export --for", "sideflake recover"]);
    }
    assert_says(&green.run_line("recover export.json").success(), &["is recovered"]);
}

#[test]
fn a_source_does_not_take_the_other_regions_machine_ids() {
    let (blue, green) = (Sandbox::with_pool(POOL), Sandbox::empty());
    green.take_from(&blue, OWN, "");
    let gave = ["gave", "machine_ids 4-7 with shard 1/2", green.root().to_str().unwrap()];
    blue.apply("machine_ids: 0-7").assert_fails(4, &gave);
    assert_says(&blue.run_line("status").success(), &gave);
    blue.apply("machine_ids: 0-3,8-11").success();
}

#[test]
fn a_counter_that_the_sources_backup_lacked_is_lost_at_the_target() {
    let (blue, green) = (Sandbox::with_pool(POOL), Sandbox::empty());
    blue.back_up();
    blue.wipe();
    blue.run_line("recover backup.json").success();
    blue.run_line("advance row --to 0").success();
    green.take_from(&blue, "machine_ids: 4-7", "--freeze");
    assert_says(&green.apply("generators: {later: {kind: counter}}").stderr, &["the counter of later is lost"]);
    assert_says(&green.run_line("status").success(), &["missing"]);
}

#[test]
fn a_target_has_its_own_guard_against_restores() {
    let (blue, green) = (Sandbox::with_pool("restores: ignore"), Sandbox::empty());
    green.take_from(&blue, "machine_ids: 256-257", "--freeze");
    assert!(!green.run_line("status").success().contains("restores: ignore"));
}

#[test]
fn a_step_that_gets_the_wrong_input_names_it_and_changes_nothing() {
    let (blue, green) = (Sandbox::with_pool(POOL), Sandbox::empty());
    let (backup, record) = (blue.run_line("export").success(), fs::read(blue.record("pool")).unwrap());
    blue.run_line("export --for - --freeze").assert_fails(2, &["request", "is empty"]);
    blue.write("wrong.json", &backup);
    blue.run_line("export --for wrong.json --freeze").assert_fails(2, &["not a whole `sideflake import --request`"]);
    blue.write("retire.json", &green.run_line("import --request --source-retired").success());
    blue.run_line("export --for retire.json").assert_fails(2, &["--freeze"]);
    green.apply(POOL).assert_fails(4, &["waits for the export"]);
    green.run_line("import").assert_fails(2, &["--request"]);
    blue.write("other.json", &Sandbox::with_pool(OWN).run_line("import --request").success());
    blue.run_line("export --for other.json --freeze").assert_fails(4, &["another key"]);
    assert_eq!(fs::read(blue.record("pool")).unwrap(), record);
}
