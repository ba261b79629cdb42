//! All of a sidecar's rules: it follows the pool record, owns the keepers, grants ranges and writes IDs.
//!
//! It has no I/O, no clock and no metrics. A driver passes in the time, makes the store calls that it asks for, and
//! hands back the replies. `runtime` is one driver, and the simulation is the other.

mod agenda;
mod clock_watch;
mod collect;
mod counter_queue;
mod external;
mod fault;
mod follower;
mod issuer;
mod key_loader;
mod notice;
mod portion;
mod report;
mod requests;
mod sink;
mod state;
mod strip;
mod upkeep;

pub use agenda::{GeneratorIndex, StoreCall, Task};
pub use clock_watch::Jump;
pub use fault::Fault;
pub use notice::Notice;
pub use portion::{Consumption, Portion};
pub use report::{GeneratorGauges, PoolGauges};
pub use sink::Sink;
pub use state::{Engine, Setup};
pub use strip::Strip;
