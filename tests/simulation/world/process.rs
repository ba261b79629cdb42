//! Starting, pausing and stopping processes, and their clocks.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use sideflake::id::key::PoolKey;
use sideflake::record::Pulse;
use sideflake::time::{Now, UnixMs, Uptime};

use super::command::{Command, Finished, Order};
use super::network::Link;
use super::sidecar::{Sidecar, Used};
use super::{Due, Millis, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(usize);

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

pub struct Host {
    pub cluster: usize,
    pub link: Link,
    /// How far its wall clock is ahead.
    pub clock: Millis,
    pub paused_until: Millis,
    /// When its monotonic clock read zero. A suspended VM moves this on.
    pub booted: Millis,
    /// The incarnation and the count of beats of the pulse as it last saw it.
    pub last_beat_seen: Option<(Rc<str>, u64)>,
    /// When an outage last took one of its calls to the pulse.
    pub last_cut_off: Millis,
    /// How many of its calls have ended.
    pub answers: u64,
    /// By a sidecar that has ended.
    used: Used,
    pub(super) program: Program,
}

pub(super) enum Program {
    Sidecar(Box<Sidecar>),
    Command(Command),
    Ended(Option<Box<Finished>>),
}

impl World {
    pub fn start_sidecar(&mut self, cluster: usize, clock: Millis) -> Process {
        self.start_sidecar_for(cluster, clock, None)
    }

    pub fn start_pulse_pod(&mut self, cluster: usize) -> Process {
        self.start_sidecar_for(cluster, 0, Some(&[]))
    }

    /// `wanted` is the pod's list of generators.
    pub fn start_sidecar_for(&mut self, cluster: usize, clock: Millis, wanted: Option<&[&str]>) -> Process {
        let sidecar = Sidecar::new(Process(self.hosts.len()), wanted, self.rng.random());
        let process = self.start(cluster, clock, Program::Sidecar(sidecar.into()));
        self.note(|| format!("{process} starts in cluster {cluster}, with its clock {clock} ms ahead"));
        process
    }

    pub fn start_command(&mut self, cluster: usize, order: Order) -> Process {
        let process = Process(self.hosts.len());
        self.note(|| format!("{process} runs in cluster {cluster}: {:.300}", format!("{order:?}")));
        let command = Command::new(order, PoolKey(self.rng.random()));
        self.start(cluster, 0, Program::Command(command))
    }

    fn start(&mut self, cluster: usize, clock: Millis, program: Program) -> Process {
        let process = Process(self.hosts.len());
        self.hosts.push(Host {
            cluster,
            link: Link::default(),
            clock,
            paused_until: 0,
            booted: self.now,
            last_beat_seen: None,
            last_cut_off: 0,
            answers: 0,
            used: Used::default(),
            program,
        });
        self.schedule(0, process, Due::Poll);
        process
    }

    /// Runs the world until the command has ended.
    pub fn finish(&mut self, process: Process) -> Finished {
        self.run_until("a command to end", |world| !world.is_running(process));
        let Program::Ended(finished) = &mut self[process].program else { unreachable!() };
        *finished.take().expect("the command was not killed")
    }

    /// SIGKILL. Its writes may still arrive.
    pub fn kill(&mut self, process: Process) {
        self.end(process, None);
    }

    pub(super) fn end(&mut self, process: Process, finished: Option<Finished>) {
        self.note(|| format!("{process} ends: {:?}", finished.as_ref().map(|result| result.as_ref().map(drop))));
        if let Program::Sidecar(sidecar) =
            std::mem::replace(&mut self[process].program, Program::Ended(finished.map(Box::new)))
        {
            self[process].used = sidecar.used;
        }
        self.abandon_calls(process);
    }

    /// SIGTERM, and SIGKILL after `grace`.
    pub fn terminate(&mut self, process: Process, grace: Millis) {
        self.note(|| format!("{process} gets SIGTERM"));
        let now = self.clocks_of(process);
        let sidecar = self.sidecar(process);
        let (span, highest_used) = (sidecar.engine.span(), sidecar.used.end);
        sidecar.engine.release(now);
        if let Some(span) = span {
            self.ledger.give_back(process, span, highest_used);
        }
        self.abandon_calls(process);
        self.schedule(0, process, Due::Poll);
        self.schedule(grace, process, Due::Kill);
    }

    /// Kills each, and gives the latest time at which they issued. The rest of their spans is free for others.
    pub fn stop_all_sidecars(&mut self, cluster: usize) -> UnixMs {
        let mut latest = UnixMs(0);
        for process in (0..self.hosts.len()).map(Process) {
            if self[process].cluster == cluster && matches!(self[process].program, Program::Sidecar(_)) {
                self.kill(process);
            }
            if self[process].cluster == cluster {
                let used = self[process].used;
                self.ledger.give_back_all(process, used.end);
                latest = latest.max(used.by_clock);
            }
        }
        latest
    }

    fn abandon_calls(&mut self, process: Process) {
        self.events.retain(|event| event.process != process || matches!(event.due, Due::Arrival(_)));
    }

    /// Time passes with every process paused, which costs nothing to simulate.
    pub fn skip_to(&mut self, time: Millis) {
        self.hosts.iter_mut().for_each(|host| host.paused_until = host.paused_until.max(time));
        self.run(time - self.now);
    }

    pub fn is_running(&self, process: Process) -> bool {
        !matches!(self[process].program, Program::Ended(_))
    }

    /// If it still runs.
    pub fn holder_of(&self, pulse: &Pulse) -> Option<Process> {
        let number = pulse.holder.as_ref()?.strip_prefix('p')?.parse().ok()?;
        Some(Process(number)).filter(|holder| self.is_running(*holder))
    }

    /// Whether it runs, or a write of its may still commit.
    pub fn has_effect(&self, process: Process) -> bool {
        self.events.iter().any(|event| event.process == process)
    }

    pub fn sidecar(&mut self, process: Process) -> &mut Sidecar {
        let Program::Sidecar(sidecar) = &mut self[process].program else { panic!("{process} is no running sidecar") };
        sidecar
    }

    pub fn clocks_of(&self, process: Process) -> Now {
        let host = &self[process];
        // It may be told to stop while its VM is suspended.
        let uptime = Duration::from_millis((self.now - host.booted).max(0) as u64);
        Now { wall: UnixMs(self.now + host.clock), uptime: Uptime(uptime) }
    }
}

impl Index<Process> for World {
    type Output = Host;

    fn index(&self, process: Process) -> &Host {
        &self.hosts[process.0]
    }
}

impl IndexMut<Process> for World {
    fn index_mut(&mut self, process: Process) -> &mut Host {
        &mut self.hosts[process.0]
    }
}

impl Process {
    /// Its program, without borrowing the rest of the world.
    pub(super) fn among(self, hosts: &mut [Host]) -> &mut Program {
        &mut hosts[self.0].program
    }
}
