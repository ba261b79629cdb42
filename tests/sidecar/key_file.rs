//! `serve --key-file`, with files that come, go and change as a mounted Secret's do.

use std::fs;

use serde_json::Value;

use crate::harness::{Home, POOL, Sidecar, assert_says, wait_for};

fn serve(home: &Home) -> Sidecar {
    Sidecar::spawn(&mut home.command(&["serve", "--log-format", "json", "--key-file", "key"]))
}

fn stored_key(home: &Home) -> String {
    let record: Value = serde_json::from_slice(&fs::read(home.record("key")).unwrap()).unwrap();
    record["fields"]["key"].as_str().unwrap().to_owned()
}

#[test]
fn the_file_gives_the_codes_of_the_stored_key_as_bytes_or_as_hex() {
    let home = Home::with_pool(POOL);
    let (key, reference) = (stored_key(&home), home.spawn("reference.sock").ready());
    let code = reference.id("code");
    fs::remove_file(home.record("key")).unwrap();
    for contents in [hex::decode(&key).unwrap(), format!("{key}\n").into_bytes()] {
        fs::write(home.path("key"), contents).unwrap();
        assert_eq!(serve(&home).ready().decode("code", &code), reference.decode("code", &code));
    }
}

#[test]
fn a_missing_or_wrong_file_stops_only_codes_until_the_right_one_comes() {
    let home = Home::with_pool(POOL);
    let (key, sidecar) = (stored_key(&home), serve(&home));
    let refuses_with = |words: &str| {
        wait_for(words, || {
            let reply = sidecar.get("/v1/ids/code");
            assert_eq!(reply.status, 503);
            reply.body.contains(words)
        });
    };
    refuses_with("the key is missing");
    home.write("key", &"ab".repeat(32));
    refuses_with("another key");
    home.write("key", &key[..63]);
    refuses_with("key file key: it must hold 32 bytes");
    assert_eq!(sidecar.ids("snowflake", 2).len(), 2);

    home.write("key", &key);
    let sidecar = sidecar.ready();
    assert_eq!(sidecar.id("code").len(), 7);
    assert_says(&sidecar.process.stderr(), &["recovered"]);
    assert!(!sidecar.process.stderr().contains(&key[..63]));
}
