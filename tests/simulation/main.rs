//! A deterministic simulation of the production keepers and commands, with simulated clocks, network and store.
//!
//! `world` runs them and checks every ID. `random` draws schedules of faults from seeds; `scripts` holds the schedules
//! that random search is slow to find. docs/guarantee.md says what is assumed. The socket, the stores' wire formats,
//! Redis's scripts and the kinds that are unique by chance are left to the system tests.

mod random;
mod scripts;
mod world;
