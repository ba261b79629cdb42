//! The calls that only the external store answers. Beside a generator's counter, it keeps each code that was claimed.

use std::rc::Rc;

use super::{Seen, Version};

/// Fills orders in one step, but only while the store is as its caller has judged it. Otherwise it is a read.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The counter must be at this version. So with `None`, nothing is ever claimed.
    pub expected: Option<Version>,
    /// The store must have this very mend, at least this total, and these codes.
    pub mended: u64,
    pub total: u64,
    pub witnesses: [Option<String>; 2],
    pub code_length: usize,
    /// Without any, the call shows whether claims would work.
    pub orders: Vec<Order>,
}

/// Asks for `wanted` of the first `allowed` candidates, or none.
#[derive(Clone, Debug)]
pub struct Order {
    pub wanted: usize,
    /// A candidate that this owner already has, allowed or not, is returned instead.
    pub owner: Option<[u8; 32]>,
    pub allowed: usize,
    /// Joined, with nothing between them.
    pub candidates: String,
}

/// A generator's claims after a call.
#[derive(Clone, Debug)]
pub struct Claims {
    /// With a newest code only if this call claimed one.
    pub seen: Seen,
    pub has_witnesses: bool,
    /// The joined codes of each order, which are empty if too few of its candidates were free. `None` if the store was
    /// not as expected. Then nothing in the reply is confirmed.
    pub codes: Option<Vec<String>>,
}

/// What only commands do.
#[derive(Clone, Debug)]
pub enum Amendment {
    /// Claims these codes for no owner, whatever state the counter is in, and then stores `mended` if it is given. In
    /// any other history it is a conflict.
    List { history: Option<Rc<str>>, codes: Vec<String>, mended: Option<u64> },
    /// From now on, a write needs at least as many replicas as are online now.
    CountReplicas,
}
