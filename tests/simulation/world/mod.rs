//! The simulated world: three clusters, and processes that take turns in the order of one true clock.

mod cluster;
mod command;
mod ledger;
mod network;
mod process;
mod request;
mod sidecar;
mod tally;
mod trace;

use std::time::Duration;

pub use command::Order;
pub use ledger::Id;
pub use network::{Fate, Link};
pub use process::Process;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
pub use sidecar::Format;
use sideflake::record::{Outcome, Record};
use sideflake::reserve::{Action, CALL_TIMEOUT, Event};
use sideflake::time::UnixMs;
pub use tally::Tally;

use cluster::Cluster;
use ledger::Ledger;
use network::{Network, Request};
use process::{Host, Program};
use sidecar::SPAN_TASK;

/// A true time, or a length of it.
pub type Millis = i64;
pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const DAY: Millis = 24 * 60 * MINUTE;
pub const YEAR: Millis = 365 * DAY;
pub const NEVER: Millis = Millis::MAX;
/// 2027-01-01T00:00:00Z
pub const MIDNIGHT: Millis = UnixMs::ORIGIN.0 + YEAR;

/// One of a sidecar's keepers, or one of a command's calls.
type Task = usize;

pub struct World {
    pub now: Millis,
    pub rng: SmallRng,
    pub clusters: [Cluster; 3],
    pub network: Network,
    pub ledger: Ledger,
    pub tally: Tally,
    pub calls: u64,
    /// The latest time that a sidecar's clock and a reply's have both reached. Ceilings may be reckoned from it.
    pub latest_agreed: Millis,
    pub trace: Option<Vec<String>>,
    hosts: Vec<Host>,
    events: Vec<Scheduled>,
}

struct Scheduled {
    at: Millis,
    process: Process,
    due: Due,
}

enum Due {
    Poll(Task),
    Arrival(Request),
    Answer { task: Task, ticket: u64, outcome: Outcome },
    Kill,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        Self {
            now: MIDNIGHT + DAY / 2,
            rng: SmallRng::seed_from_u64(seed),
            clusters: Default::default(),
            network: Network { servers: [0; 3], highest_shown: UnixMs(0), loss: 0.0, latency: 3 },
            ledger: Ledger::default(),
            tally: Tally::default(),
            calls: 0,
            latest_agreed: 0,
            trace: is_traced.then(Vec::new),
            hosts: Vec::new(),
            events: Vec::new(),
        }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    pub fn run(&mut self, time: Millis) {
        let end = self.now + time;
        while self.step(end) {}
    }

    /// Stops right after the event that makes `is_met` true.
    pub fn run_until(&mut self, what: &str, mut is_met: impl FnMut(&mut Self) -> bool) {
        let end = self.now + 30 * MINUTE;
        while !is_met(self) {
            assert!(self.step(end), "a stall: waited in vain for {what}");
        }
    }

    /// Carries out the next event, or else moves on to `end` and returns false.
    pub fn step(&mut self, end: Millis) -> bool {
        let time_of = |event: &Scheduled| match event.due {
            Due::Arrival(_) => event.at,
            _ => event.at.max(self[event.process].paused_until),
        };
        let next = self.events.iter().map(time_of).zip(0..).min().filter(|(at, _)| *at <= end);
        self.now = self.now.max(next.map_or(end, |(at, _)| at));
        let Some((_, index)) = next else { return false };
        let Scheduled { process, due, .. } = self.events.swap_remove(index);
        match due {
            Due::Poll(task) => self.poll(process, task),
            Due::Arrival(request) => self.arrive(request),
            Due::Answer { task, outcome, .. } => {
                self[process].answers += 1;
                self.answer(process, task, outcome);
                self.poll(process, task);
            }
            Due::Kill => self.kill(process),
        }
        true
    }

    fn schedule(&mut self, delay: Millis, process: Process, due: Due) {
        self.events.push(Scheduled { at: self.now.saturating_add(delay), process, due });
    }

    /// A task that awaits an answer polls after it anyway.
    fn wake(&mut self, process: Process, task: Task) {
        wake(&mut self.events, process, task, self.now);
    }

    fn poll(&mut self, process: Process, task: Task) {
        let now = self.clocks_of(process);
        match &mut self[process].program {
            Program::Sidecar(sidecar) => match sidecar.keeper(task).poll(now) {
                Action::Call(call, timeout) => self.send(process, task, call, timeout),
                Action::Rest(until) => {
                    assert!(until.is_none_or(|until| until > now.uptime), "a stall: {process} spins");
                    let delay = until.map_or(NEVER, |until| whole_millis(until.since(now.uptime)));
                    self.schedule(delay, process, Due::Poll(task));
                }
                Action::Done => {
                    assert!(sidecar.is_stopping, "a stall: a keeper of {process} gave up");
                    self.kill(process);
                }
            },
            Program::Command(command) => match command.resume(now) {
                Ok(finished) => self.end(process, Some(finished)),
                Err(calls) => calls.into_iter().for_each(|(task, call)| self.send(process, task, call, CALL_TIMEOUT)),
            },
            Program::Ended(_) => unreachable!("its tasks were abandoned"),
        }
    }

    fn answer(&mut self, process: Process, task: Task, outcome: Outcome) {
        let (now, cluster) = (self.clocks_of(process), self[process].cluster);
        let sidecar = match process.among(&mut self.hosts) {
            Program::Sidecar(sidecar) => sidecar,
            Program::Command(command) => return command.answer(task, outcome),
            Program::Ended(_) => unreachable!("its tasks were abandoned"),
        };
        let reply = outcome.as_ref().ok();
        self.latest_agreed = self.latest_agreed.max(reply.map_or(0, |reply| reply.time.min(now.wall).0));
        let has_record = reply.is_some_and(|reply| matches!(reply.found, Some((Record::Pool(_), _))));
        let span_before = sidecar.span.span();
        sidecar.keeper(task).handle(outcome, now);
        for event in sidecar.keeper(task).events() {
            self.tally.outcome(match event {
                Event::Claimed(_) => "Lease claimed",
                Event::TookBack(_) => "Lease taken back",
                Event::Lost(_) => "Lease lost",
                Event::Released(_) => "Lease released",
                Event::Quarantined(_) => "Lease quarantined",
                Event::Operation { name: "reserve", result: "ok" } => "block reserved",
                _ => continue,
            });
        }
        if let Some(span) = sidecar.span.span().filter(|span| task == SPAN_TASK && Some(*span) != span_before) {
            self.ledger.hold(process, span);
        }
        if let Some(record) = sidecar.span.record().filter(|_| has_record).cloned() {
            sidecar.adopt(&record, &self.clusters[cluster], self.rng.random(), |task, is_new| match is_new {
                true => self.events.push(Scheduled { at: self.now, process, due: Due::Poll(task) }),
                false => wake(&mut self.events, process, task, self.now),
            });
        }
    }
}

fn wake(events: &mut [Scheduled], process: Process, task: Task, now: Millis) {
    for event in events {
        if event.process == process && matches!(event.due, Due::Poll(resting) if resting == task) {
            event.at = now;
        }
    }
}

/// Rounds up, as timers do.
pub fn whole_millis(duration: Duration) -> Millis {
    duration.as_nanos().div_ceil(1_000_000) as Millis
}
