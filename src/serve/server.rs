//! What all connections share.

use std::rc::Rc;

use super::budget::Budget;
use super::quota::Quota;
use crate::runtime::Sidecar;

pub struct Server {
    pub sidecar: Rc<Sidecar>,
    pub budget: Budget,
    pub connections: Quota,
}
