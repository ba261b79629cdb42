//! What the user needs of a generator.

use std::time::Duration;

use crate::pool::MachineIds;

pub const YEAR: Duration = Duration::from_hours(8766);
/// How long IDs are taken to be issued when only the total or only the rate is known.
pub const ASSUMED_YEARS: u32 = 10;
/// "Unguessable" means that it takes at least this many guesses, on average, to hit an issued ID.
pub const GUESSES: f64 = 1e6;
/// Each needs two machine IDs: a killed sidecar's stays reserved while its successor takes another.
pub const MAX_SIDECARS: u64 = MachineIds::MAX as u64 / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Wish {
    /// Put the shortest first
    Short,
    /// Keep the kinds that sort by time across pods
    Sortable,
    /// Keep the kinds where a guess hits less than once in a million tries
    Unguessable,
}

#[derive(Clone, Debug)]
pub struct Needs {
    pub total: f64,
    /// IDs a second, of all sidecars together.
    pub rate: f64,
    /// How many share the rate evenly.
    pub sidecars: u32,
    /// As the pool file spells it.
    pub alphabet: String,
    pub wishes: Vec<Wish>,
}

impl Needs {
    /// What is not given follows from the other and [`ASSUMED_YEARS`].
    pub fn total_and_rate(total: Option<f64>, rate: Option<f64>) -> Option<(f64, f64)> {
        let seconds = (YEAR * ASSUMED_YEARS).as_secs_f64();
        let total = total.or(rate.map(|rate| (rate * seconds).ceil()))?;
        Some((total, rate.unwrap_or(total / seconds)))
    }

    /// How long it takes to issue the total.
    pub fn seconds(&self) -> f64 {
        self.total / self.rate
    }

    pub(super) fn machine_ids(&self) -> u32 {
        (2 * self.sidecars).next_power_of_two().max(256)
    }

    /// A whole pool file, with this one entry in `generators`.
    pub fn pool_file(&self, entry: &str) -> String {
        format!("machine_ids: 0-{}\ngenerators:\n  {entry}", self.machine_ids() - 1)
    }
}
