//! Tells a record that sideflake wrote from one that somebody else has put in its place, such as an older copy.

use serde_json::{Value, json};

use crate::record::{Address, Fields};

pub(super) const STAMP: &str = "stamp";
pub(super) const MANAGER: &str = "sideflake";

/// The pulse shows its age by itself, and the pool record pins the key.
pub(super) fn is_stamped(address: &Address) -> bool {
    !matches!(address, Address::Pulse | Address::Key)
}

/// The API server notes who changes a value. A fresh stamp makes sure that any other state differs in one.
pub(super) fn stamped(address: &Address, mut fields: Fields) -> Fields {
    fields.extend(is_stamped(address).then(|| (STAMP.into(), format!("{:032x}", rand::random::<u128>()))));
    fields
}

/// Whether `managed_fields` gives the value at `path` to others alone.
pub(super) fn is_foreign(managed_fields: &[Value], path: &[&str]) -> bool {
    let owns = |entry: &&Value| !path.iter().fold(&entry["fieldsV1"], |set, key| &set[format!("f:{key}")]).is_null();
    let mut owners = managed_fields.iter().filter(owns).peekable();
    owners.peek().is_some() && owners.all(|entry| entry["manager"] != MANAGER)
}

/// The API server tracks an object's writers only while it has an entry.
pub(super) fn own_entry(api_version: &Value, path: &[&str]) -> Value {
    let fields = path.iter().rfold(json!({}), |inner, key| json!({format!("f:{key}"): inner}));
    json!({"manager": MANAGER, "operation": "Update", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": fields})
}
