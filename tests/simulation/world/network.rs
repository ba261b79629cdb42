//! What becomes of a call between a process and the store.

use std::time::Duration;

use rand::RngExt;
use sideflake::id::grid::MachineId;
use sideflake::pool::CounterStore;
use sideflake::record::{Address, Call, Outcome, Record, Reply, StoreError};
use sideflake::time::UnixMs;

use super::trace::{describe_call, describe_outcome};
use super::{CallNumber, Cluster, Due, Millis, Process, SECOND, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Answered,
    /// The reply takes this long.
    Slow(Millis),
    /// A refused connection, or a 429.
    Refused,
    Forbidden,
    /// Reads are answered, and every swap gets a 409.
    Conflicted,
    /// It never arrives.
    Dropped,
    /// It takes effect, and the caller times out.
    ReplyLost,
    /// It takes effect, and the caller gets a 504.
    FailedAfterCommit,
    /// The caller gets a 504, and it takes effect this much later.
    Late(Millis),
}

impl Fate {
    fn fault(self) -> Option<&'static str> {
        Some(match self {
            Self::Answered => return None,
            Self::Slow(_) => "call: slow reply",
            Self::Refused => "call: refused",
            Self::Forbidden => "call: forbidden",
            Self::Conflicted => "call: needless conflict",
            Self::Dropped => "call: dropped",
            Self::ReplyLost => "call: reply lost",
            Self::FailedAfterCommit => "call: error after commit",
            Self::Late(_) => "call: late commit",
        })
    }
}

/// One process's way to the store.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// What happens to every call.
    pub fate: Option<Fate>,
    /// The API server that answers. Otherwise any does.
    pub server: Option<usize>,
    /// A Lease that its Role does not name.
    pub barred: Option<MachineId>,
    pub is_pulse_barred: bool,
}

pub struct Network {
    /// How far each API server's clock is ahead.
    pub servers: [Millis; 3],
    /// The highest store time that any reply has shown.
    pub highest_shown: UnixMs,
    /// The chance that a call fails.
    pub loss: f64,
    /// The longest trip, each way.
    pub latency: Millis,
    /// Until then the store is away, and every call has this fate.
    pub down_until: Millis,
    pub outage: Fate,
}

/// A call on its way to the store.
#[derive(Debug)]
pub struct Request {
    process: Process,
    /// Pairs it with the answer that its caller awaits. A late one has none.
    ticket: Option<u64>,
    pub call: Call,
}

impl World {
    /// The caller's answer is a time-out until a reply takes its place.
    pub(super) fn send(&mut self, process: Process, number: CallNumber, call: Call, timeout: Duration) {
        self.calls += 1;
        let (ticket, trip) = (self.calls, self.trip());
        let machine = if let Address::Lease(machine) = call.address() { Some(*machine) } else { None };
        let time_out = Due::Answer { number, ticket, machine, outcome: unavailable() };
        self.schedule(timeout.as_millis() as Millis, process, time_out);
        self.schedule(trip, process, Due::Arrival(Request { process, ticket: Some(ticket), call }));
    }

    pub(super) fn arrive(&mut self, request: Request) {
        let link = self[request.process].link;
        // Lost writes matter more than lost reads.
        let loss = self.network.loss * if matches!(request.call, Call::Read(_)) { 0.25 } else { 1.0 };
        let fate = match link.fate {
            _ if self.now < self.network.down_until && !is_for_redis(&request.call) => {
                if *request.call.address() == Address::Pulse {
                    self[request.process].last_cut_off = self.now;
                }
                self.network.outage
            }
            _ if request.ticket.is_none() => Fate::Answered,
            Some(fate) => fate,
            None if link.is_pulse_barred && *request.call.address() == Address::Pulse => Fate::Forbidden,
            None if link.barred.map(Address::Lease).as_ref() == Some(request.call.address()) => Fate::Forbidden,
            None if self.rng.random_bool(loss) => self.random_fate(),
            None => Fate::Answered,
        };
        self.land(request, fate);
    }

    /// The store is away for `downtime`, and comes back as the snapshot. No call that is on its way survives that.
    pub fn restore(&mut self, cluster: usize, snapshot: &Cluster, downtime: Millis) {
        self.note(|| format!("cluster {cluster} is restored from a snapshot, which takes {downtime} ms"));
        self.events.retain(|event| !matches!(event.due, Due::Arrival(_)));
        self.network.down_until = self.network.down_until.max(self.now + downtime);
        self.clusters[cluster].roll_back_to(snapshot);
    }

    /// The highest in any reply about this Lease that has not arrived yet.
    pub fn ceiling_on_its_way(&self, lease: MachineId) -> UnixMs {
        let ceilings = self.events.iter().filter_map(|event| match &event.due {
            Due::Answer { machine, outcome: Ok(reply), .. } if *machine == Some(lease) => {
                reply.clone().lease()?.0.ceiling
            }
            _ => None,
        });
        ceilings.max().unwrap_or_default()
    }

    pub fn random_fate(&mut self) -> Fate {
        let scale = self.pick(&[20, SECOND, 20 * SECOND]);
        let delay = self.rng.random_range(1..scale);
        let (slow, late) = (Fate::Slow(delay), Fate::Late(delay));
        self.pick(&[
            slow,
            Fate::Refused,
            Fate::Forbidden,
            Fate::Dropped,
            Fate::ReplyLost,
            Fate::FailedAfterCommit,
            late,
        ])
    }

    pub fn land(&mut self, Request { process, ticket, call }: Request, fate: Fate) {
        if let Some(fault) = fate.fault() {
            self.tally.fault(fault);
        }
        let outcome = match fate {
            Fate::Refused | Fate::Dropped | Fate::Late(_) => unavailable(),
            Fate::Forbidden => Err(StoreError::Forbidden(String::new())),
            Fate::Conflicted if matches!(call, Call::Swap { .. }) => Err(StoreError::Conflict),
            _ => self.commit(process, &call),
        };
        self.note(|| format!("{process} {}: {fate:?}, {}", describe_call(&call), describe_outcome(&outcome)));
        let (outcome, delay) = match fate {
            Fate::Dropped | Fate::ReplyLost => return,
            Fate::Slow(delay) => (outcome, delay),
            Fate::FailedAfterCommit => (unavailable(), self.trip()),
            _ => (outcome, self.trip()),
        };
        if let (Fate::Late(delay), Call::Swap { .. }) = (fate, &call) {
            self.schedule(delay, process, Due::Arrival(Request { process, ticket: None, call }));
        }
        let at = self.now + delay;
        for event in self.events.iter_mut().filter(|event| event.at >= at) {
            if let Due::Answer { ticket: awaited, outcome: answer, .. } = &mut event.due
                && Some(*awaited) == ticket
            {
                (event.at, *answer) = (at, outcome);
                break;
            }
        }
    }

    fn commit(&mut self, process: Process, call: &Call) -> Outcome {
        if is_for_redis(call) {
            return self.redis.execute(process, call, self.now);
        }
        let (cluster, link) = (self[process].cluster, self[process].link);
        let doubted = match (call, self.clusters[cluster].pulse()) {
            (Call::Swap { record: Record::Pulse(new), .. }, Some(old)) if new.silence > old.silence => {
                // A holder that short outages keep out, while they let the doubter through, looks dead.
                let was_cut_off = |it: Process| self.now - self[it].last_cut_off < 8 * SECOND;
                Some(self.holder_of(old).filter(|holder| !was_cut_off(*holder) || was_cut_off(process)))
            }
            _ => None,
        };
        let found = self.clusters[cluster].execute(call)?;
        self.doubted_holders.extend(doubted);
        let server = link.server.unwrap_or_else(|| self.rng.random_range(0..self.network.servers.len()));
        // The Date header has whole seconds.
        let time = UnixMs((self.now + self.network.servers[server]) / SECOND * SECOND);
        self.network.highest_shown = self.network.highest_shown.max(time);
        Ok(Reply::new(found, time))
    }

    fn trip(&mut self) -> Millis {
        self.rng.random_range(1..=self.network.latency)
    }

    /// Runs until `process` has sent a matching call, and keeps that from the store until it is given to `land`.
    pub fn intercept(&mut self, process: Process, matches: impl Fn(&Call) -> bool) -> Request {
        let find = |world: &Self| {
            world.events.iter().position(|event| {
                event.process == process && matches!(&event.due, Due::Arrival(request) if matches(&request.call))
            })
        };
        self.run_until("the call to intercept", |world| find(world).is_some());
        match self.events.swap_remove(find(self).unwrap()).due {
            Due::Arrival(request) => request,
            _ => unreachable!(),
        }
    }
}

fn is_for_redis(call: &Call) -> bool {
    matches!(call.address(), Address::Counter(_, CounterStore::External))
}

fn unavailable() -> Outcome {
    Err(StoreError::Unavailable(String::new()))
}
