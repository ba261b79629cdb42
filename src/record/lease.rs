//! The record of one machine ID.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored_as::label;
use crate::time::UnixMs;

/// The default is a blank Lease, whose history is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    #[serde(with = "label")]
    pub holder: Option<Rc<str>>,
    /// No ID above this time has been or may be issued under the machine ID.
    pub ceiling: Option<UnixMs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Free,
    Held,
    Quarantined,
    Missing,
}

impl LeaseState {
    pub const ALL: [Self; 4] = [Self::Free, Self::Held, Self::Quarantined, Self::Missing];

    pub fn of(lease: Option<&Lease>, time: UnixMs) -> Self {
        lease.map_or(Self::Missing, |lease| lease.state_at(time))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Held => "held",
            Self::Quarantined => "quarantined",
            Self::Missing => "missing",
        }
    }
}

impl Lease {
    /// What a machine ID starts with.
    pub const UNUSED: Self = Self::unheld(UnixMs(0));

    pub const fn unheld(ceiling: UnixMs) -> Self {
        Self { holder: None, ceiling: Some(ceiling) }
    }

    pub fn is_free_at(&self, time: UnixMs) -> bool {
        self.ceiling.is_some_and(|ceiling| ceiling < time)
    }

    /// Whether its holder has missed two renewals or more. Each renewal puts the ceiling `lease_duration` ahead of the
    /// store's time, which has only whole seconds, and there is one in each tenth of that.
    pub fn is_overdue_at(&self, store_time: UnixMs, lease_duration: Duration) -> bool {
        let left = self.ceiling.map(|ceiling| ceiling.since(store_time) + Duration::from_secs(1));
        self.state_at(store_time) == LeaseState::Held && left.is_some_and(|left| left < lease_duration * 3 / 4)
    }

    /// A released Lease counts as quarantined until its last tick has passed.
    pub fn state_at(&self, time: UnixMs) -> LeaseState {
        match self.holder {
            _ if self.is_free_at(time) => LeaseState::Free,
            Some(_) => LeaseState::Held,
            None => LeaseState::Quarantined,
        }
    }
}
