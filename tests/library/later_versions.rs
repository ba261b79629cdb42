//! Records that a later version wrote, and what this one adds to format 1.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sideflake::admin::{Admin, AdminError, ApplyOptions, Export};
use sideflake::id::grid::MachineId;
use sideflake::pool::{CounterStore, PoolFile};
use sideflake::record::{Address, Call, Fields, Lease, Record};
use sideflake::store::Stores;
use sideflake::store::manifest;
use sideflake::time::UnixMs;

use crate::given::{NOW, fixture, key, pool};
use crate::local_store;

fn document(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn settings_in(fields: &Value) -> Value {
    serde_json::from_str(fields["pool"].as_str().unwrap()).unwrap()
}

fn file(text: &str) -> PoolFile {
    PoolFile::parse(text).unwrap()
}

/// A local store.
struct Folder(tempfile::TempDir);

impl Folder {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The stored pool of format 1, with a field that this version does not know in every record, and such a setting.
    fn of_a_later_version() -> Self {
        let folder = Self::empty();
        fs::create_dir(folder.0.path().join("default")).unwrap();
        for entry in fs::read_dir(fixture("local/default")).unwrap().map(Result::unwrap) {
            let mut stored = document(&entry.path());
            stored["fields"]["later"] = "kept".into();
            fs::write(folder.0.path().join("default").join(entry.file_name()), stored.to_string()).unwrap();
        }
        folder.edit_settings(|settings| settings["later"] = json!({"nested": [1]}));
        folder
    }

    fn with_unknown_generators(self) -> Self {
        self.edit_settings(|settings| {
            settings["generators"]["novel"] = json!({"kind": "novel", "size": 3});
            settings["generators"]["row"]["novelty"] = true.into();
        });
        self.edit_record(|fields| fields["floor.novel.2027-W01"] = "7".into());
        self
    }

    fn edit_record(&self, edit: impl FnOnce(&mut Value)) {
        let path = self.0.path().join("default/pool.json");
        let mut stored = document(&path);
        edit(&mut stored["fields"]);
        fs::write(path, stored.to_string()).unwrap();
    }

    fn edit_settings(&self, edit: impl FnOnce(&mut Value)) {
        self.edit_record(|fields| {
            let mut settings = settings_in(fields);
            edit(&mut settings);
            fields["pool"] = settings.to_string().into();
        });
    }

    fn fields(&self, name: &str) -> Value {
        document(&self.0.path().join(format!("default/{name}.json")))["fields"].take()
    }

    fn run<T>(&self, command: impl AsyncFnOnce(Admin<'_, Stores>) -> T) -> T {
        let stores = local_store::stores(self.0.path(), "default");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(command(Admin { store: &stores, clock: &sideflake::clock::now }))
    }

    fn apply(&self, text: &str) -> Result<Vec<String>, AdminError> {
        self.run(async |admin| Ok(admin.check_and_apply(&file(text), &key(), ApplyOptions::default()).await?.warnings))
    }

    fn export(&self, freeze: bool) -> Result<String, AdminError> {
        self.run(async |admin| Ok(admin.export(freeze).await?.to_json()))
    }

    /// Moves the pool here with a freeze, and gives the export.
    fn take_from(&self, source: &Self, own: &str) -> Result<String, AdminError> {
        let request = self.run(async |admin| admin.request(&file(own), false, "a folder", 1).await)?;
        let text = source.run(async |admin| admin.export_for(&request, true).await)?.to_json();
        self.run(async |admin| admin.import(&Export::from_json(&text).unwrap(), &file(""), false).await)?;
        Ok(text)
    }
}

fn assert_says_upgrade<T: std::fmt::Debug>(outcome: Result<T, AdminError>) {
    assert!(matches!(&outcome, Err(AdminError::Unsafe(text)) if text.contains("upgrade sideflake")), "{outcome:?}");
}

#[test]
fn a_move_there_and_back_keeps_unknown_fields_and_settings() {
    let (blue, green) = (Folder::of_a_later_version(), Folder::empty());
    blue.apply("shard: 0/4").unwrap();
    let text = green.take_from(&blue, "machine_ids: 2").unwrap();
    let export: Value = serde_json::from_str(&text).unwrap();
    assert_eq!([&export["record"]["later"], &export["counters"]["row"]["later"]], ["kept"; 2]);
    assert_eq!(Export::from_json(&text).unwrap().to_json(), text);
    blue.take_from(&green, "").unwrap();

    assert_eq!([&blue.fields("pool")["later"], &blue.fields("counter-row")["later"]], ["kept"; 2]);
    for fields in [&export["record"], &blue.fields("pool"), &green.fields("pool")] {
        assert_eq!(settings_in(fields)["later"], json!({"nested": [1]}));
    }
    assert_eq!(blue.fields("counter-row").get("frozen"), None, "a known field can still be removed");
}

#[test]
fn a_local_lease_keeps_unknown_fields() {
    let (folder, address) = (Folder::of_a_later_version(), Address::Lease(MachineId(0)));
    let call = |call| local_store::call(folder.0.path(), "default", call).unwrap();
    let expected = call(Call::Read(address.clone())).lease().map(|(_, version)| version);
    call(Call::Swap { address, expected, record: Record::Lease(Lease::unheld(UnixMs(5))) });
    let fields = folder.fields("lease-0");
    assert_eq!(fields, json!({"ceiling": "5", "format": "1", "later": "kept", "stamp": fields["stamp"]}));
}

#[test]
fn a_kubernetes_object_keeps_unknown_fields() {
    let name = "default".parse().unwrap();
    for (file, address, place, key) in [
        ("pool", Address::Pool, "/data", "later"),
        ("counter-row", Address::Counter("row".parse().unwrap(), CounterStore::Pool), "/data", "later"),
        ("lease-held", Address::Lease(MachineId(0)), "/metadata/annotations", "sideflake/later"),
    ] {
        let mut object = document(&fixture(&format!("kubernetes/{file}.json")));
        object.pointer_mut(place).unwrap()[key] = "kept".into();
        let (record, version) = manifest::read(&address, object.clone()).unwrap();
        let written = manifest::write(&name, &address, Some(&version), &record, NOW);
        let mut written = written.pointer(place).unwrap().as_object().unwrap().clone();
        written.retain(|name, _| !name.ends_with("stamp"));
        assert_eq!(Some(&written), object.pointer(place).unwrap().as_object());
    }
}

#[test]
fn an_unknown_generator_fails_alone_and_stays_as_it_is() {
    let folder = Folder::of_a_later_version().with_unknown_generators();
    let before = folder.fields("pool");
    let record = folder.run(async |admin| admin.pool().await.unwrap());
    assert_eq!(Vec::from_iter(record.unknown_generators.keys().map(|name| name.as_str())), ["novel", "row"]);
    assert!(record.unknown_generators.values().all(|reason| reason.contains("upgrade")));
    assert!(record.pool.generators.contains_key("code") && !record.pool.generators.contains_key("row"));

    let warnings = folder.apply("generators: {row: {kind: counter}, added: {kind: ulid}}").unwrap();
    assert!(warnings.iter().any(|warning| warning.contains("generator row") && warning.contains("upgrade")));
    let export: Value = serde_json::from_str(&folder.export(false).unwrap()).unwrap();
    for after in [&folder.fields("pool"), &export["record"]] {
        assert_eq!(settings_in(after)["generators"]["added"]["kind"], "ulid");
        for name in ["novel", "row"] {
            assert_eq!(settings_in(after)["generators"][name], settings_in(&before)["generators"][name]);
        }
        assert_eq!([&after["floor.row"], &after["floor.novel.2027-W01"]], ["5000", "7"]);
    }
}

#[test]
fn what_would_need_an_unknown_generators_counter_is_refused() {
    let folder = Folder::of_a_later_version().with_unknown_generators();
    let before = folder.fields("pool");
    assert_says_upgrade(folder.apply("shard: 0/4"));
    assert_says_upgrade(folder.apply("machine_ids: 0-2"));
    assert_says_upgrade(folder.export(true));
    assert_says_upgrade(Folder::empty().take_from(&folder, "machine_ids: 2"));
    assert_eq!(folder.fields("pool"), before);
    assert_says_upgrade(folder.take_from(&Folder::of_a_later_version(), ""));
}

/// 0.1.0 refuses a record with a setting that it does not know, so a later one must not be stored at its default.
#[test]
fn every_kind_at_its_defaults_is_stored_as_0_1_0_stored_it() {
    let settings = PoolFile::from(&pool(&fs::read_to_string(fixture("defaults.yaml")).unwrap())).0;
    assert_eq!(Value::Object(settings), document(&fixture("defaults.json")));
}

#[test]
fn a_lineage_is_written_back_as_ownership() {
    let mut fields: Fields =
        serde_json::from_value(document(&fixture("local/moved-on/pool.json"))["fields"].take()).unwrap();
    let record = Record::from_fields(&Address::Pool, &fields).unwrap();
    assert_eq!(record.unknown_among(&fields), Fields::new());
    fields.retain(|name, _| !["machine_ids_elsewhere", "moves", "seen.1"].contains(&name.as_str()));
    fields.extend([("owned.machine_ids".into(), "0-".into()), ("owned.shards".into(), String::new())]);
    assert_eq!(record.to_fields(), fields);
    assert_eq!(Record::from_fields(&Address::Pool, &fields).as_ref(), Ok(&record));
    let Record::Pool(record) = record else { unreachable!() };
    assert!(record.is_handed_over);
    assert_eq!(record.ownership.freed, [0, 1].map(|machine| (MachineId(machine), UnixMs(1_798_711_300_045))).into());
}
