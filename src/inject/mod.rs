//! Adds the sidecar to Kubernetes manifests. No I/O, and no copy of the sidecar: the chart defines it.

mod definition;
mod pod;
mod windows;
mod workloads;
mod yaml;

pub use definition::Definition;
pub use workloads::inject;
