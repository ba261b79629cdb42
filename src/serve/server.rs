//! What all connections share.

use std::rc::Rc;

use super::quota::Quota;
use crate::runtime::Sidecar;

pub struct Server {
    pub sidecar: Rc<Sidecar>,
    /// In bytes of unread replies.
    pub budget: Quota,
    pub connections: Quota,
}
