//! Which machine IDs and shards a cluster owns, and which it has given away.
//!
//! No two clusters own the same one. A source gives a share to one token with one swap of its record. Only one
//! incarnation of one target's record has that token, and the swap that adds the share to it spends the token.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stored_as::{ceilings, is_default, json};
use crate::id::grid::MachineId;
use crate::pool::Share;
use crate::time::UnixMs;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ownership {
    #[serde(skip_serializing_if = "is_all")]
    pub owned: Share,
    /// By token. They stay, so that a request which is answered again takes nothing more.
    #[serde(with = "json", skip_serializing_if = "is_default")]
    pub grants: BTreeMap<String, Grant>,
    /// The machine IDs of retired clusters, each with the time up to which it may have been used there.
    #[serde(with = "ceilings")]
    pub freed: BTreeMap<MachineId, UnixMs>,
    /// The random part of the token that waits for an export.
    pub request: Option<String>,
    /// The token that was spent last.
    pub imported: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The target, in words.
    pub to: String,
    /// Less what has come back since.
    pub share: Share,
    /// When the newest request that it answers was made.
    pub asked_ms: UnixMs,
    pub froze: bool,
}

fn is_all(share: &Share) -> bool {
    *share == Share::all()
}

/// That of a first cluster.
impl Default for Ownership {
    fn default() -> Self {
        Self { owned: Share::all(), grants: BTreeMap::new(), freed: BTreeMap::new(), request: None, imported: None }
    }
}

impl Ownership {
    pub fn gain(&mut self, share: &Share) {
        self.owned = self.owned.with(share);
        self.grants.values_mut().for_each(|grant| grant.share = grant.share.without(share));
    }

    pub fn free(&mut self, machine: MachineId, ceiling: UnixMs) {
        let freed = self.freed.entry(machine).or_default();
        *freed = ceiling.max(*freed);
    }

    /// Says what is not owned of `wanted`, and who has it.
    pub fn objection(&self, wanted: &Share) -> Option<String> {
        let lacking = Some(self.owned.lack(wanted)).filter(|lacking| !lacking.is_empty())?;
        let grants = self.grants.values().filter(|grant| !grant.share.common(&lacking).is_empty());
        let given: String = grants.map(|grant| format!(", and it gave {} to {}", grant.share, grant.to)).collect();
        Some(format!("this cluster does not own {lacking}. It owns {}{given}", self.owned))
    }

    pub fn check(&self, wanted: &Share) -> Result<(), String> {
        self.objection(wanted).map_or(Ok(()), |objection| {
            Err(format!(
                "{objection}. Use what it owns, or ask the owner with `sideflake import --request`. If no cluster has \
                 them any more, see `sideflake import --take-back`"
            ))
        })
    }
}
