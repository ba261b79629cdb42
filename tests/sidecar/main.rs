//! The real binary on a local store, as its users meet it. These tests need nothing but Rust.

mod harness;

mod advance;
mod client;
mod command_line;
mod counters;
mod http;
mod key_file;
mod kinds;
mod later_versions;
mod lifecycle;
mod logs;
mod lookups;
mod mistakes;
mod moves;
mod probes;
mod recover;
mod redis;
mod retire;
mod socket;
mod stores;
mod supervision;
mod take;
