//! Records as Kubernetes objects.

use std::time::Duration;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::stamp::{self, STAMP};
use crate::id::key::PoolKey;
use crate::pool::Name;
use crate::record::{Address, Fields, Record, Version};
use crate::time::UnixMs;

/// A Lease has its holder in its spec, and its other fields as annotations with this prefix.
const ANNOTATION: &str = "sideflake/";

/// Where a record is in the API.
pub struct Location {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub name: String,
}

impl Location {
    pub fn of(pool: &Name, address: &Address) -> Self {
        let (api_version, kind, name) = match address {
            Address::Pool => ("v1", "ConfigMap", format!("sideflake-{pool}")),
            Address::Key => ("v1", "Secret", format!("sideflake-{pool}")),
            Address::Lease(machine) => ("coordination.k8s.io/v1", "Lease", format!("sideflake-{pool}-{machine}")),
            Address::Pulse => ("coordination.k8s.io/v1", "Lease", format!("sideflake-{pool}-pulse")),
            Address::Counter(generator, _) | Address::Mark(generator) => {
                ("v1", "ConfigMap", format!("sideflake-{pool}.{generator}"))
            }
        };
        Self { api_version, kind, name }
    }

    /// The kind as a Role names it.
    pub fn resource(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version, self.resource())
    }
}

/// The revision is the object's whole metadata. Sending it back carries the `uid`, without which a PUT would bring a
/// deleted Lease back, and keeps the labels and annotations of others, and of later versions.
pub fn read(address: &Address, mut object: Value) -> Result<(Record, Version), String> {
    let mut metadata = object["metadata"].take();
    let mut fields: Fields = match address {
        Address::Pool | Address::Counter(..) | Address::Mark(_) => {
            serde_json::from_value(object["data"].take()).unwrap_or_default()
        }
        Address::Key => {
            let bytes = serde_json::from_value::<ByteString>(object["data"]["key"].take());
            bytes
                .ok()
                .and_then(|bytes| PoolKey::parse(&bytes.0))
                .map(|key| Record::Key(key).to_fields())
                .unwrap_or_default()
        }
        Address::Lease(_) | Address::Pulse => {
            let annotations = metadata["annotations"].as_object().into_iter().flatten();
            let annotations = annotations.filter_map(|(key, value)| Some((key.strip_prefix(ANNOTATION)?, value)));
            let fields = annotations.chain([("holder", &object["spec"]["holderIdentity"])]);
            fields.filter_map(|(key, value)| Some((key.to_owned(), value.as_str()?.to_owned()))).collect()
        }
    };
    let (Some(uid), Some(_)) = (metadata["uid"].as_str(), metadata["resourceVersion"].as_str()) else {
        return Err("the reply has no uid and resourceVersion".into());
    };
    let incarnation = uid.into();
    let annotation = format!("{ANNOTATION}{STAMP}");
    let path: &[&str] =
        if matches!(address, Address::Lease(_)) { &["metadata", "annotations", &annotation] } else { &["data", STAMP] };
    // The API server keeps these by itself when they are left out.
    let managed_fields = metadata.as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
    let managed_fields = managed_fields.as_ref().and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    if managed_fields.is_empty() && stamp::is_stamped(address) {
        metadata["managedFields"] = json!([stamp::own_entry(&object["apiVersion"], path)]);
    }
    let is_foreign = fields.remove(STAMP).is_some() && stamp::is_foreign(managed_fields, path);
    let record = Record::from_fields(address, &fields)?;
    let unknown_fields = record.unknown_among(&fields);
    Ok((record, Version { incarnation, revision: metadata.to_string().into(), is_foreign, unknown_fields }))
}

pub fn created(version: &Version) -> Option<UnixMs> {
    let metadata: Value = serde_json::from_str(&version.revision).ok()?;
    let time: jiff::Timestamp = metadata["creationTimestamp"].as_str()?.parse().ok()?;
    Some(UnixMs(time.as_millisecond()))
}

pub fn write(pool: &Name, address: &Address, expected: Option<&Version>, record: &Record, now: UnixMs) -> Value {
    let (location, fields) = (Location::of(pool, address), stamp::stamped(address, record.to_fields_over(expected)));
    let metadata = match expected {
        Some(version) => serde_json::from_str(&version.revision).expect("`read` wrote this JSON"),
        None => json!({
            "name": location.name,
            "labels": {"app.kubernetes.io/name": "sideflake", "sideflake/pool": pool.as_str()},
        }),
    };
    let mut object = json!({"apiVersion": location.api_version, "kind": location.kind, "metadata": metadata});
    match record {
        Record::Pool(_) | Record::Request(_) | Record::Counter(_) | Record::Mark(_) => object["data"] = json!(fields),
        Record::Key(key) => object["data"] = json!({"key": ByteString(key.0.to_vec())}),
        Record::Lease(lease) => {
            let lasts = lease.ceiling.map(|ceiling| ceiling.since(now));
            write_lease(&mut object, fields, lasts, now);
        }
        Record::Pulse(pulse) => write_lease(&mut object, fields, Some(3 * pulse.round), now),
    }
    object
}

fn write_lease(object: &mut Value, mut fields: Fields, lasts: Option<Duration>, now: UnixMs) {
    // The times are for people reading `kubectl describe`. Only the annotations decide anything.
    object["spec"] = fields.remove("holder").zip(lasts).map_or(json!({}), |(holder, lasts)| {
        json!({
            "holderIdentity": holder,
            "renewTime": format!("{:.6}", now.timestamp()),
            "leaseDurationSeconds": lasts.as_secs().clamp(1, i32::MAX as u64),
        })
    });
    for (key, value) in fields {
        object["metadata"]["annotations"][format!("{ANNOTATION}{key}")] = value.into();
    }
}
