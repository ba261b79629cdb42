//! Helps choose a kind: sizes each for a total and a rate, and says which fit and why the others do not.

pub mod amount;
mod candidate;

use std::time::Duration;

pub use candidate::Candidate;

use crate::pool::{MachineIds, Name};
use crate::time::UnixMs;

pub const YEAR: Duration = Duration::from_hours(8766);
/// How long IDs are taken to be issued when only the total or only the rate is known.
pub const ASSUMED_YEARS: u32 = 10;
/// "Unguessable" means that it takes at least this many guesses, on average, to hit an issued ID.
pub const GUESSES: f64 = 1e6;
const TOLERATED_CHANCE: f64 = 1e-3;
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

    fn machine_ids(&self) -> u32 {
        (2 * self.sidecars).next_power_of_two().max(256)
    }

    /// A whole pool file, with `candidate` as its generator.
    pub fn pool_file(&self, candidate: &Candidate) -> String {
        format!("machine_ids: 0-{}\ngenerators:\n  {}", self.machine_ids() - 1, candidate.entry())
    }
}

#[derive(Debug)]
pub struct Plan {
    /// The best first.
    pub fitting: Vec<Candidate>,
    pub ruled_out: Vec<(Name, String)>,
}

/// The error is about the alphabet.
pub fn plan(needs: &Needs, now: UnixMs) -> Result<Plan, String> {
    let mut plan = Plan { fitting: Vec::new(), ruled_out: Vec::new() };
    for candidate in candidate::all(needs, now)? {
        match objection(&candidate, needs) {
            Some(why) => plan.ruled_out.push((candidate.name, why)),
            None => plan.fitting.push(candidate),
        }
    }
    if needs.wishes.contains(&Wish::Short) {
        plan.fitting.sort_by_key(|candidate| candidate.length);
    }
    Ok(plan)
}

fn objection(candidate: &Candidate, needs: &Needs) -> Option<String> {
    let wants = |wish| needs.wishes.contains(&wish);
    let machines = candidate.kind.grid().map_or(u32::MAX, |grid| grid.machines);
    if wants(Wish::Sortable) && !candidate.is_sortable {
        Some("not in time order across pods".into())
    } else if wants(Wish::Unguessable) && candidate.guesses.is_none_or(|guesses| guesses < GUESSES) {
        Some("guessable".into())
    } else if machines < needs.machine_ids() {
        Some(format!("has {} machine IDs, and each sidecar should have two", amount::in_words(machines.into())))
    } else if let Some(limit) = candidate.sidecar_rate.filter(|limit| *limit < needs.rate / f64::from(needs.sidecars)) {
        Some(format!("one sidecar issues at most {} a second; say how many with --sidecars", amount::in_words(limit)))
    } else if candidate.seconds < needs.seconds() {
        Some(format!("runs out after {}", amount::seconds_in_words(candidate.seconds)))
    } else if candidate.duplicate_chance > TOLERATED_CHANCE {
        Some(format!("the chance of a duplicate is {}", amount::in_words(candidate.duplicate_chance)))
    } else {
        None
    }
}
