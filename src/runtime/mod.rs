//! Drives the engine in the real world: its store calls, the waiting of requests, logs and metrics. It lives on one thread.

mod generator;
mod notices;
mod report;
mod request;
mod sidecar;
mod upkeep;

pub use generator::ServedGenerator;
pub use report::{Readiness, SidecarStatus};
pub use request::{MAX_COUNT, parse_count};
pub use sidecar::Sidecar;
pub use upkeep::Fatal;
