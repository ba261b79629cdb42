//! The simulated world: a few clusters, and processes that take turns in the order of one true clock.

mod claims;
mod cluster;
mod command;
mod ledger;
mod network;
mod process;
mod redis;
mod request;
mod sidecar;
mod strip;
mod tally;
mod trace;

use std::collections::BTreeSet;
use std::time::Duration;

pub use claims::Claiming;
pub use cluster::Cluster;
pub use command::{Finished, Order, Printed};
pub use ledger::Id;
pub use network::{Fate, Link};
pub use process::Process;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
pub use redis::{Keys, Redis, Replica};
pub use sidecar::{Asked, Format};
use sideflake::engine::{Jump, Notice, StoreCall};
use sideflake::id::grid::MachineId;
use sideflake::record::{Outcome, Record, Reply};
use sideflake::reserve::{CALL_TIMEOUT, Event};
use sideflake::time::UnixMs;
pub use strip::Composing;
pub use tally::Tally;

use ledger::Ledger;
use network::{Network, Request};
use process::{Host, Program};

/// A true time, or a length of it.
pub type Millis = i64;
pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const DAY: Millis = 24 * 60 * MINUTE;
pub const YEAR: Millis = 365 * DAY;
pub const NEVER: Millis = Millis::MAX;
/// 2027-01-01T00:00:00Z
pub const MIDNIGHT: Millis = UnixMs::ORIGIN.0 + YEAR;

/// A pool moves among this many. There is one more, for a clone.
pub const CLUSTERS: usize = 4;

/// Tells apart the calls of one process.
type CallNumber = usize;

pub struct World {
    pub now: Millis,
    pub rng: SmallRng,
    pub clusters: [Cluster; CLUSTERS + 1],
    /// All clusters share it.
    pub redis: Redis,
    /// Each code that a `hash` generator has issued, with its content.
    contents: BTreeSet<(Id, [u8; 32])>,
    pub network: Network,
    pub ledger: Ledger,
    pub tally: Tally,
    pub calls: u64,
    /// The latest time that a sidecar's clock and a reply's have both reached. Ceilings may be reckoned from it.
    pub latest_agreed: Millis,
    /// For each doubt, the holder that it was raised against, if that still ran.
    pub doubted_holders: Vec<Option<Process>>,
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
    Poll,
    Arrival(Request),
    Answer { number: CallNumber, ticket: u64, machine: Option<MachineId>, outcome: Outcome },
    Kill,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        Self {
            now: MIDNIGHT + DAY / 2,
            rng: SmallRng::seed_from_u64(seed),
            clusters: Default::default(),
            redis: Redis::default(),
            contents: BTreeSet::new(),
            network: Network {
                servers: [0; 3],
                highest_shown: UnixMs(0),
                loss: 0.0,
                latency: 3,
                down_until: 0,
                outage: Fate::Refused,
            },
            ledger: Ledger::default(),
            tally: Tally::default(),
            calls: 0,
            latest_agreed: 0,
            doubted_holders: Vec::new(),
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
            Due::Poll => self.poll(process),
            Due::Arrival(request) => self.arrive(request),
            Due::Answer { number, outcome, .. } => {
                self[process].answers += 1;
                self.answer(process, number, outcome);
                self.poll(process);
            }
            Due::Kill => self.kill(process),
        }
        true
    }

    fn schedule(&mut self, delay: Millis, process: Process, due: Due) {
        self.events.push(Scheduled { at: self.now.saturating_add(delay), process, due });
    }

    fn wake_if_needed(&mut self, process: Process) {
        if self.sidecar(process).engine.needs_upkeep() {
            self.poll_in(0, process);
        }
    }

    /// A process has one timer.
    fn poll_in(&mut self, delay: Millis, process: Process) {
        match self.events.iter_mut().find(|event| event.process == process && matches!(event.due, Due::Poll)) {
            Some(timer) => timer.at = self.now.saturating_add(delay),
            None => self.schedule(delay, process, Due::Poll),
        }
    }

    fn poll(&mut self, process: Process) {
        let now = self.clocks_of(process);
        match &mut self[process].program {
            Program::Sidecar(_) => self.drive(process),
            Program::Command(command) => match command.resume(now) {
                Ok(finished) => self.end(process, Some(finished)),
                Err(calls) => {
                    calls.into_iter().for_each(|(number, call)| self.send(process, number, call, CALL_TIMEOUT))
                }
            },
            Program::Ended(_) => unreachable!("its calls were abandoned"),
        }
    }

    /// What the runtime's upkeep task does each time that it wakes.
    fn drive(&mut self, process: Process) {
        let now = self.clocks_of(process);
        while let Some(StoreCall { task, call, timeout }) = self.sidecar(process).engine.next_call(now) {
            let number = self.calls as CallNumber;
            self.sidecar(process).calls.insert(number, task);
            self.send(process, number, call, timeout);
        }
        for notice in self.sidecar(process).engine.take_notices() {
            outcome_of(&notice).into_iter().for_each(|outcome| self.tally.outcome(outcome));
        }
        let engine = &self.sidecar(process).engine;
        if engine.is_released() || engine.is_pool_replaced() {
            return self.kill(process);
        }
        let delay = engine.deadline().map_or(NEVER, |until| whole_millis(until.since(now.uptime)));
        self.poll_in(delay, process);
    }

    fn answer(&mut self, process: Process, number: CallNumber, outcome: Outcome) {
        let now = self.clocks_of(process);
        if let Ok(Reply { found: Some((Record::Pulse(pulse), version)), time, .. }) = &outcome {
            if pulse.is_silent(*time) && matches!(self[process].program, Program::Command(_)) {
                self.tally.outcome("command found the pulse silent");
            }
            self[process].last_beat_seen = Some((version.incarnation.clone(), pulse.beats));
        }
        let sidecar = match process.among(&mut self.hosts) {
            Program::Sidecar(sidecar) => sidecar,
            Program::Command(command) => return command.answer(number, outcome),
            Program::Ended(_) => unreachable!("its calls were abandoned"),
        };
        let agreed = outcome.as_ref().map_or(0, |reply| reply.time.min(now.wall).0);
        self.latest_agreed = self.latest_agreed.max(agreed);
        let span_before = sidecar.engine.span();
        sidecar.engine.handle(sidecar.calls.remove(&number).expect("it made the call"), outcome, now);
        if let Some(span) = sidecar.engine.span().filter(|span| Some(*span) != span_before) {
            if let Some(left) = span_before.filter(|before| before.machine != span.machine) {
                self.ledger.give_back(process, left, sidecar.used.end);
            }
            self.ledger.hold(process, span);
        }
    }
}

fn outcome_of(notice: &Notice) -> Option<&'static str> {
    Some(match notice {
        Notice::ClockJumped(Jump::Back) => "step back noticed",
        Notice::ClockJumped(Jump::Forward) => "forward jump noticed",
        Notice::Keeper(_, Event::Claimed(_)) => "Lease claimed",
        Notice::Keeper(_, Event::TookBack(_)) => "Lease taken back",
        Notice::Keeper(_, Event::Lost(_)) => "Lease lost",
        Notice::Keeper(_, Event::Released(_)) => "Lease released",
        Notice::Keeper(_, Event::Quarantined(_)) => "Lease quarantined",
        Notice::Keeper(_, Event::Doubted(_)) => "doubt raised",
        Notice::Keeper(_, Event::Skipped(skip)) if skip.values.is_err() => "skip too large",
        Notice::Keeper(_, Event::Skipped(_)) => "counter skipped",
        Notice::Keeper(_, Event::Operation { name: "renew", result: "ok" }) => "Lease renewed",
        Notice::Keeper(_, Event::Operation { name: "reserve", result: "ok" }) => "block reserved",
        _ => return None,
    })
}

/// Rounds up, as timers do.
pub fn whole_millis(duration: Duration) -> Millis {
    duration.as_nanos().div_ceil(1_000_000) as Millis
}
