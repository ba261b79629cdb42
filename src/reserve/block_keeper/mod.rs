//! Keeps blocks of one counter reserved.
//!
//! Blocks cannot overlap: each starts at or above the `next` of the version that it swaps, and leaves its end as the
//! new `next`. A block is used only when the reply to its own swap arrives; otherwise it is a gap.
//!
//! `keeper` is the side that requests see; `calls` talks to the store, and `decision` works out what to write.

mod calls;
mod decision;
mod keeper;

pub use keeper::BlockKeeper;
