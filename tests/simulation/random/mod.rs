//! Random schedules. Each seed gives one, and always the same.
//!
//! `SIMULATION_SCHEDULES` says how many seeds to run, from `SIMULATION_FIRST_SEED` on.

mod faults;
mod healing;
mod moves;
mod operator;
mod ordinary;
mod recoveries;
mod redis;
mod restores;
mod schedule;
mod strips;

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use crate::world::Tally;
use schedule::Schedule;

const USUAL_SCHEDULES: u64 = 3000;

/// A run that never met one of these would prove less than it seems to.
const OUTCOMES: [&str; 29] = [
    "Lease claimed",
    "Lease taken back",
    "Lease lost",
    "Lease released",
    "Lease quarantined",
    "strip granted",
    "batch taken after a strip",
    "block reserved",
    "counter mended",
    "doubt raised",
    "counter skipped",
    "skip too large",
    "period closed",
    "pool recovered",
    "pool recovered after a move",
    "pool imported",
    "pool moved back",
    "three clusters",
    "four clusters",
    "grant passed on",
    "grant refused",
    "source retired",
    "import refused",
    "codes claimed",
    "Redis mended",
    "no_lease",
    "clock_backward",
    "clock_ahead",
    "counter_frozen",
];

#[test]
fn no_schedule_repeats_an_id_or_stalls() {
    let (first, count) = (setting("SIMULATION_FIRST_SEED", 0), setting("SIMULATION_SCHEDULES", USUAL_SCHEDULES));
    let tally = run_seeds(first, first + count).unwrap_or_else(|seed| {
        // It fails again, and this time prints its trace.
        let failure = catch_unwind(|| Schedule::run(seed, true)).expect_err("a failed seed fails again");
        let text = failure.downcast_ref::<String>().map(String::as_str).or(failure.downcast_ref::<&str>().copied());
        panic!(
            "seed {seed} fails with {}\nreplay it: \
             SIMULATION_FIRST_SEED={seed} SIMULATION_SCHEDULES=1 cargo test --test simulation no_schedule",
            text.unwrap_or("a panic")
        )
    });
    println!("{tally}");
    if count >= USUAL_SCHEDULES {
        let disasters = tally.outcomes["schedule with a disaster"];
        assert!(3 * disasters >= count, "only {disasters} of {count} schedules had a disaster");
        let lists =
            [&faults::ORDINARY[..], &faults::ACCIDENTS, &faults::MOVES, &faults::DISASTERS, &faults::RECOVERIES];
        let of_redis = redis::MISHAPS.iter().chain(&redis::LOSSES).map(|(fault, _)| *fault);
        for fault in lists.concat().iter().map(|(fault, _)| *fault).chain(of_redis) {
            assert!(tally.faults.contains_key(fault), "no schedule had this fault: {fault}");
        }
        for outcome in OUTCOMES {
            assert!(tally.outcomes.contains_key(outcome), "no schedule had this outcome: {outcome}");
        }
    }
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..20 {
        let (tally, trace) = Schedule::run(seed, true);
        assert_eq!(Schedule::run(seed, true).1, trace);
        assert_eq!(Schedule::run(seed, false).0, tally, "tracing changed the run");
        assert_ne!(Schedule::run(seed + 1, true).1, trace);
    }
}

/// Uses every core. The error is the lowest seed that fails.
fn run_seeds(first: u64, end: u64) -> Result<Tally, u64> {
    let (next, stop) = (AtomicU64::new(first), AtomicU64::new(end));
    let work = || {
        let mut sum = Tally::default();
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= stop.load(Ordering::Relaxed) {
                return sum;
            }
            match catch_unwind(|| Schedule::run(seed, false)) {
                Ok((tally, _)) => sum.add(&tally),
                Err(_) => drop(stop.fetch_min(seed, Ordering::Relaxed)),
            }
        }
    };
    let mut total = Tally::default();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().for_each(|worker| total.add(&worker.join().unwrap()));
    });
    match stop.into_inner() {
        seed if seed < end => Err(seed),
        _ => Ok(total),
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
