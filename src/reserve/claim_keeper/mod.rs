//! Claims the codes of a generator that is unique by check.
//!
//! No code is issued twice, because it is issued only when the store confirms that this call found it free, or held by
//! the same content. That needs a store that has forgotten nothing. So each call says what the store must still have,
//! and a store that has less is frozen for everyone.
//!
//! `keeper` talks to the store, `queue` merges the waiting requests, and `candidates` draws the codes to try.

mod candidates;
mod keeper;
mod queue;

pub use keeper::ClaimKeeper;
pub use queue::{Answers, Codes, Want};
