//! What format 1 stored, every later version must read.

use std::fs;
use std::rc::Rc;
use std::time::Duration;

use jiff::civil::date;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sideflake::admin::Export;
use sideflake::id::grid::MachineId;
use sideflake::pool::{CounterStore, Kind};
use sideflake::record::{Address, Call, Counter, Frozen, Lane, Lease, PoolRecord, Pulse, Record, StoreError, Usage};
use sideflake::store::manifest::{self, Location};
use sideflake::time::UnixMs;

use crate::given::{NOW, code_of, coder, fixture, key, kind, pool, written};
use crate::{ff1, local_store};

fn text(path: &str) -> String {
    fs::read_to_string(fixture(path)).unwrap()
}

fn document(path: &str) -> Value {
    serde_json::from_str(&text(path)).unwrap()
}

fn pool_record() -> PoolRecord {
    let minimums = [("row", None, 5000), ("order", Some(date(2026, 12, 30)), 77)];
    PoolRecord {
        longest_lease: Duration::from_secs(600),
        largest_skew: Duration::from_secs(30),
        key_fingerprint: "d5ed368092b265ff1aaa7b4c50480538".into(),
        minimums: minimums.map(|(name, lane, minimum)| ((name.parse().unwrap(), lane), minimum)).into(),
        ..PoolRecord::new(pool(&text("pool.yaml")), &key(), None)
    }
}

fn counter(next: &[(Lane, u64)]) -> Counter {
    Counter {
        next: next.iter().copied().collect(),
        shard: "0/2".parse().unwrap(),
        closed: None,
        frozen: None,
        used: true,
        is_durable: false,
        incarnation: None,
        usage: Default::default(),
    }
}

fn counter_address(name: &str) -> Address {
    Address::Counter(name.parse().unwrap(), CounterStore::Pool)
}

/// The name of each record's file in `local/default/` and in `kubernetes/`, and what it holds.
fn records(holder: &str, ceiling: i64) -> [(&'static str, &'static str, Address, Record); 6] {
    let held = Lease { holder: Some(holder.into()), ceiling: Some(UnixMs(ceiling)) };
    let days = counter(&[(Some(date(2026, 12, 30)), 77), (Some(date(2026, 12, 31)), 201)]);
    [
        ("pool", "pool", Address::Pool, Record::Pool(Rc::new(pool_record()))),
        ("key", "key", Address::Key, Record::Key(key())),
        ("lease-0", "lease-held", Address::Lease(MachineId(0)), Record::Lease(held)),
        ("lease-1", "lease-unused", Address::Lease(MachineId(1)), Record::Lease(Lease::UNUSED)),
        ("counter-row", "counter-row", counter_address("row"), Record::Counter(Some(counter(&[(None, 6000)])))),
        ("counter-order", "counter-order", counter_address("order"), Record::Counter(Some(days))),
    ]
}

fn local_records() -> impl Iterator<Item = (String, Value, Address, Record)> {
    records("shop-0_762fba56fbb64085", 1_798_711_300_045).into_iter().map(|(name, _, address, record)| {
        (format!("{name}.json"), document(&format!("local/default/{name}.json")), address, record)
    })
}

fn objects() -> impl Iterator<Item = (Value, Address, Record)> {
    let records = records("shop-0_9b0792af7af1f0bc", 1_798_711_307_000).into_iter();
    records.map(|(_, name, address, record)| (document(&format!("kubernetes/{name}.json")), address, record))
}

/// From a store of its own, since a read leaves a lock file.
fn read_local(file: &str, stored: &Value, address: Address) -> Result<Record, StoreError> {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("default")).unwrap();
    fs::write(root.path().join("default").join(file), stored.to_string()).unwrap();
    Ok(local_store::call(root.path(), "default", Call::Read(address))?.found.unwrap().0)
}

#[test]
fn local_files_are_read_and_written_back_the_same() {
    for (file, stored, address, record) in local_records() {
        assert_eq!(json!(record.to_fields()), stored["fields"]);
        assert_eq!(read_local(&file, &stored, address), Ok(record));
    }
}

#[test]
fn an_imported_and_mended_pool_keeps_its_history() {
    let read = |file, address| read_local(file, &document(&format!("local/imported/{file}")), address).unwrap();
    let Record::Pool(record) = read("pool.json", Address::Pool) else { unreachable!() };
    assert_eq!(record.ownership.owned.to_string(), "machine_ids 2 and up with shard 1/2");
    assert_eq!(record.check_key(Some(key())), Ok(key()));
    let Record::Counter(Some(mended)) = read("counter-order.json", counter_address("order")) else { unreachable!() };
    assert_eq!(mended.closed, Some(date(2026, 12, 30)));
    assert_eq!(Vec::from_iter(mended.next), [(Some(date(2026, 12, 31)), 900)]);
}

#[test]
fn kubernetes_objects_are_read_under_their_names() {
    for (object, address, record) in objects() {
        let location = Location::of(&"default".parse().unwrap(), &address);
        let stored = json!([object["apiVersion"], object["kind"], object["metadata"]["name"]]);
        assert_eq!(json!([location.api_version, location.kind, location.name]), stored);
        assert_eq!(manifest::read(&address, object).unwrap().0, record);
    }
}

#[test]
fn the_guards_against_restores_are_read_and_written_back_the_same() {
    let read = |file: &str, address: Address| {
        let object = document(&format!("kubernetes/guarded/{file}.json"));
        let (record, version) = manifest::read(&address, object.clone()).unwrap();
        let name = "default".parse().unwrap();
        let written = manifest::write(&name, &address, Some(&version), &record, NOW);
        assert!(version.unknown_fields.is_empty());
        for place in ["/data", "/metadata/annotations"] {
            let kept = object.pointer(place).and_then(Value::as_object).into_iter().flatten();
            kept.for_each(|(name, value)| assert_eq!(&written.pointer(place).unwrap()[name], value, "{name}"));
        }
        (record, version)
    };
    let (Record::Pool(record), version) = read("pool", Address::Pool) else { unreachable!() };
    assert_eq!(record.incarnation, version.own_incarnation());
    assert_eq!((record.may_lack_generators, &record.lost_code_lengths), (true, &[7].into()));

    let (Record::Pulse(pulse), pulse_version) = read("pulse", Address::Pulse) else { unreachable!() };
    let (beat, silence) = (UnixMs(1_798_788_736_000), Duration::from_secs(7));
    let holder = Some("pod-1_909c585b254308a2".into());
    assert_eq!(
        pulse,
        Pulse { holder, beat, round: Duration::from_secs(2), silence, doubted: Some(beat), ..Pulse::default() }
    );
    assert_eq!(manifest::created(&pulse_version), Some(beat - silence));

    let (Record::Counter(Some(row)), version) = read("counter-row", counter_address("row")) else { unreachable!() };
    let (answered_pulse, answered) = (Some(pulse_version.incarnation), silence);
    assert_eq!(row.incarnation, version.own_incarnation());
    assert_eq!(
        row.usage,
        Usage {
            peak: 100,
            window_start: Some(beat),
            window_reserved: 100,
            answered_pulse,
            answered,
            ..Usage::default()
        }
    );
}

#[test]
fn a_write_keeps_the_labels_and_annotations_of_others() {
    for (mut object, address, record) in objects() {
        object["metadata"]["finalizers"] = json!(["example.com/hold"]);
        let (name, version) = ("default".parse().unwrap(), manifest::read(&address, object.clone()).unwrap().1);
        let changed = match record {
            Record::Lease(_) => Record::Lease(Lease::unheld(NOW)),
            Record::Counter(_) => Record::Counter(Some(counter(&[(None, 7000)]))),
            same => same,
        };
        let written = manifest::write(&name, &address, Some(&version), &changed, NOW);
        assert_eq!(written["metadata"]["labels"]["team"], "payments");
        assert_eq!(written["metadata"]["annotations"]["example.com/backup"], "daily");
        for field in ["labels", "finalizers", "uid", "resourceVersion"] {
            assert_eq!(written["metadata"][field], object["metadata"][field]);
        }
        assert_eq!(manifest::read(&address, written).unwrap().0, changed);
    }
}

#[test]
fn an_export_is_read_and_written_back_the_same() {
    let export = Export::from_json(&text("export.json")).unwrap();
    assert_eq!((&*export.record, &export.key), (&pool_record(), &key()));
    assert_eq!(export.counters["row"], Counter { frozen: Some(Frozen::Exported), ..counter(&[(None, 6000)]) });
    assert_eq!((export.counters.len(), export.ceiling, export.holders), (5, UnixMs(1_798_711_300_045), 1));
    assert_eq!(serde_json::from_str::<Value>(&export.to_json()).unwrap(), document("export.json"));
}

#[test]
fn a_newer_format_is_refused() {
    let newer = Value::from("2");
    let assert_says_upgrade = |problem: String| assert!(problem.contains("upgrade sideflake"), "{problem}");
    for (file, mut stored, address, _) in local_records() {
        stored["fields"]["format"] = newer.clone();
        assert_says_upgrade(read_local(&file, &stored, address).unwrap_err().to_string());
    }
    // The Secret holds only the key, so that users can make it.
    for (mut object, address, _) in objects().filter(|(_, address, _)| *address != Address::Key) {
        let place = if object["kind"] == "Lease" { "/metadata/annotations/sideflake~1format" } else { "/data/format" };
        *object.pointer_mut(place).unwrap() = newer.clone();
        assert_says_upgrade(manifest::read(&address, object).unwrap_err());
    }
    let mut export = document("export.json");
    export["sideflake_export"] = 2.into();
    assert_says_upgrade(Export::from_json(&export.to_string()).unwrap_err());
}

fn rows<const N: usize>(path: &str) -> Vec<[String; N]> {
    let columns = |line: &str| Vec::from_iter(line.split(' ').map(str::to_owned)).try_into().unwrap();
    text(path).lines().filter(|line| !line.starts_with('#')).map(columns).collect()
}

#[test]
fn counters_keep_their_codes_which_fpe_gives_too() {
    let rows = rows("codes.txt");
    assert!(rows.len() >= 48);
    for [generator, alphabet, length, scramble, value, code] in rows {
        let multiply =
            if scramble == "ff1" { String::new() } else { format!("scramble: multiply, multiplier: {scramble}") };
        let kind = kind(&format!("kind: code, alphabet: {alphabet}, length: {length}, {multiply}"));
        let (coder, value) = (coder(&kind, &generator), value.parse().unwrap());
        assert_eq!((code_of(&coder, value), coder.read(&code)), (code.clone(), Ok(value)));

        if let (Some((shape, _)), "ff1") = (kind.shape_and_deny(), scramble.as_str()) {
            let (digits, radix) = (shape.alphabet.digits().as_bytes(), u128::from(shape.alphabet.radix()));
            let places = (0..shape.length as u32).rev();
            let numerals: Vec<_> = places.map(|place| (u128::from(value) / radix.pow(place) % radix) as u16).collect();
            let scrambled = ff1::reference(&key(), radix as u32, generator.as_bytes(), &numerals);
            assert_eq!(String::from_iter(scrambled.iter().map(|numeral| digits[*numeral as usize] as char)), code);
        }
    }
}

#[test]
fn later_forms_keep_their_settings_and_their_ids() {
    let stored = document("local/forms/pool.json");
    let Record::Pool(record) = read_local("pool.json", &stored, Address::Pool).unwrap() else { unreachable!() };
    assert_eq!(json!(Record::Pool(Rc::clone(&record)).to_fields()), stored["fields"]);
    let generators = &record.pool.generators;
    assert!(pool(&text("forms.yaml")).generators.iter().all(|(name, given)| given.is_defined_as(&generators[name])));
    assert!(generators["link"].is_retired && record.pool.in_service().count() == 7);

    let rows = rows("forms.txt");
    assert!(rows.len() >= 8);
    for [name, value, id] in rows {
        let spec = &generators[name.as_str()];
        let Kind::Block(kind) = &spec.kind else { unreachable!() };
        let (values, coder) = ([value.parse().unwrap()].into_iter(), spec.kind.coder(&key(), &name));
        let core = written(|emit| kind.write(Some(date(2027, 1, 1)), values, coder.as_ref(), emit));
        assert_eq!(spec.wrapping.around(&core), id);
    }
}

#[test]
fn contents_keep_their_hash_codes() {
    let rows = rows("hashes.txt");
    assert!(rows.len() >= 18);
    for [alphabet, length, attempt, code, content] in rows {
        let kind = kind(&format!("kind: hash, alphabet: {alphabet}, length: {length}"));
        assert_eq!(
            kind.checked_shape().unwrap().hashed(&Sha256::digest(content).into(), attempt.parse().unwrap()),
            code
        );
    }
}

/// With a longer list, `decode` would disown codes that were issued.
#[test]
fn the_offensive_words_are_the_same() {
    let mut words = Vec::from_iter(sqids::default_blocklist());
    words.sort();
    assert_eq!((words.len(), hex::encode(&Sha256::digest(words.join("\n"))[..8])), (560, "4cb2419468e7d0c7".into()));
}
