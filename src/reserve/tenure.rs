//! What a process knows of the one machine ID that it last held.

use crate::id::grid::MachineId;
use crate::record::{Lease, Version};
use crate::time::UnixMs;

/// The times `(floor, ceiling]` under one machine ID, confirmed as this process's alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub machine: MachineId,
    pub floor: UnixMs,
    pub ceiling: UnixMs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The Lease named this process when it was last read.
    Held,
    /// The Lease was deleted while held, or somebody else wrote it. Its recreation may be taken back.
    Deleted,
    /// Never again renewed, taken back or released. The span stays usable.
    Lost,
}

#[derive(Debug)]
pub struct Tenure {
    pub span: Span,
    pub standing: Standing,
    /// The last version that named this process.
    pub version: Version,
    /// A write since then failed, so the Lease must be read before the next.
    pub must_reread: bool,
}

impl Tenure {
    pub fn new(span: Span, version: Version) -> Self {
        Self { span, standing: Standing::Held, version, must_reread: false }
    }

    /// Takes in a reply about this machine ID's Lease. Returns false when the span must no longer be used.
    pub fn observe(&mut self, found: Option<&(Lease, Version)>, me: &str) -> bool {
        let next = match found {
            Some((Lease { holder: Some(holder), .. }, _)) if **holder != *me => return false,
            _ if self.standing == Standing::Lost => Standing::Lost,
            Some((Lease { holder: Some(_), ceiling: Some(ceiling) }, version)) => {
                *self = Self::new(Span { ceiling: self.span.ceiling.max(*ceiling), ..self.span }, version.clone());
                Standing::Held
            }
            // The same Lease without its holder: someone else has claimed and released it.
            Some((lease, version)) if version.incarnation == self.version.incarnation && lease.ceiling.is_some() => {
                Standing::Lost
            }
            _ => Standing::Deleted,
        };
        self.standing = next;
        true
    }
}
