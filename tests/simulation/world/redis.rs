//! A Redis with replicas. Its calls do what the store's scripts do, and the production rule says who must confirm them.

use std::collections::BTreeMap;
use std::rc::Rc;

use sideflake::record::{
    Address, Amendment, Call, Claim, Claims, Order, Outcome, Record, Reply, Seen, StoreError, Version,
};
use sideflake::store::Replicas;
use sideflake::time::UnixMs;

use super::{Millis, Process};

/// All that a server holds. A clone is a backup.
pub type Keys = BTreeMap<Address, Key>;

#[derive(Clone, Default)]
pub struct Key {
    /// With the number of the write.
    record: Option<(Record, u64)>,
    mended: u64,
    counted: u32,
    codes: BTreeMap<String, Option<[u8; 32]>>,
}

pub enum Replica {
    InStep,
    /// It is online, but has got nothing since it held this.
    Lagging(Keys),
}

#[derive(Default)]
pub struct Server {
    pub keys: Keys,
    pub replicas: Vec<Replica>,
    history: u64,
}

#[derive(Default)]
pub struct Redis {
    pub primary: Server,
    /// The primary before the last failover, with the processes that still reach it.
    pub deposed: Option<(Server, Vec<Process>)>,
    /// Such a server does lack confirmed writes, so its callers are right to refuse until they reach the new one.
    pub was_deposed_frozen: bool,
    /// Scripts may not run `INFO`.
    pub is_hidden: bool,
    pub down_until: Millis,
    writes: u64,
}

impl Redis {
    pub fn restart(&mut self) {
        self.primary.history += 1;
    }

    pub fn restore(&mut self, backup: &Keys) {
        self.restart();
        self.primary.keys = backup.clone();
        self.catch_up();
    }

    pub fn catch_up(&mut self) {
        self.primary.replicas.fill_with(|| Replica::InStep);
    }

    /// The old primary keeps the other replicas, and `stragglers` go on calling it. That is assumed not to happen where
    /// it still has as many replicas as `apply` saw.
    pub fn fail_over(&mut self, replica: usize, stragglers: Vec<Process>) {
        let keys = match self.primary.replicas.remove(replica) {
            Replica::InStep => self.primary.keys.clone(),
            Replica::Lagging(keys) => keys,
        };
        let new = Server { keys, replicas: Vec::new(), history: self.primary.history + 1 };
        let old = std::mem::replace(&mut self.primary, new);
        let is_short = old.keys.values().all(|key| old.replicas.len() < key.counted as usize);
        self.deposed = is_short.then_some((old, stragglers));
    }

    pub fn execute(&mut self, process: Process, call: &Call, now: Millis) -> Outcome {
        let unavailable = |cause: &str| Err(StoreError::Unavailable(cause.into()));
        let server = match &mut self.deposed {
            Some((old, stragglers)) if stragglers.contains(&process) => {
                self.was_deposed_frozen |=
                    matches!(call, Call::Swap { record: Record::Counter(Some(it)), .. } if it.frozen.is_some());
                old
            }
            _ if now < self.down_until => return unavailable("Redis is down"),
            _ => &mut self.primary,
        };
        let history: Option<Rc<str>> = (!self.is_hidden).then(|| server.history.to_string().into());
        let online = if self.is_hidden { 0 } else { server.replicas.len() as u32 };
        let key = server.keys.entry(call.address().clone()).or_default();
        let found = key.found(&history);
        let version = found.as_ref().map(|(_, version)| version);
        let is_write = match call {
            Call::Read(_) => false,
            Call::Swap { expected, .. } if expected.as_ref() != version => return Err(StoreError::Conflict),
            Call::Amend(_, Amendment::List { history: expected, .. }) if *expected != history => {
                return Err(StoreError::Conflict);
            }
            Call::Claim(_, claim) => version.is_some() && claim.expected.as_ref() == version && key.meets(claim),
            Call::Amend(_, Amendment::CountReplicas) => {
                key.counted = online;
                true
            }
            Call::Swap { .. } | Call::Amend(..) => true,
        };
        let needed = if is_write { Replicas { online, counted: key.counted }.needed_for(call) } else { 0 };
        if needed > online && !self.is_hidden {
            return unavailable("too few replicas");
        }
        let mut reply = Reply { history, ..Reply::new(found, UnixMs(now)) };
        match call {
            Call::Read(_) => {}
            Call::Swap { record, .. } => {
                self.writes += 1;
                key.record = Some((record.clone(), self.writes));
                reply.found = key.found(&reply.history);
            }
            Call::Claim(_, claim) if is_write => (reply.found, reply.claims) = (None, Some(key.fill(claim))),
            Call::Claim(_, claim) => reply.claims = Some(key.claims(key.has_witnesses(claim))),
            Call::Amend(_, amendment) => {
                if let Amendment::List { codes, mended, .. } = amendment {
                    codes.iter().for_each(|code| _ = key.codes.entry(code.clone()).or_default());
                    key.mended = mended.unwrap_or(key.mended);
                }
                reply.claims = Some(key.claims(true));
            }
        }
        let confirmed = server.replicas.iter().filter(|replica| matches!(replica, Replica::InStep)).count();
        if confirmed < needed as usize { unavailable("a replica lags") } else { Ok(reply) }
    }
}

impl Key {
    fn found(&self, history: &Option<Rc<str>>) -> Option<(Record, Version)> {
        let (record, write) = self.record.clone()?;
        let revision = format!("{}.{write}", history.as_deref().unwrap_or_default()).into();
        Some((record, Version { revision, ..Version::default() }))
    }

    fn has_witnesses(&self, claim: &Claim) -> bool {
        claim.witnesses.iter().flatten().all(|code| self.codes.contains_key(code))
    }

    fn meets(&self, claim: &Claim) -> bool {
        self.mended == claim.mended && self.codes.len() as u64 >= claim.total && self.has_witnesses(claim)
    }

    fn claims(&self, has_witnesses: bool) -> Claims {
        Claims {
            seen: Seen { mended: self.mended, total: self.codes.len() as u64, newest: None },
            has_witnesses,
            codes: None,
        }
    }

    fn fill(&mut self, claim: &Claim) -> Claims {
        let mut newest = None;
        let mut fill = |Order { wanted, owner, allowed, candidates }: &Order| {
            let all = candidates.as_bytes().chunks(claim.code_length).map(|code| str::from_utf8(code).unwrap());
            if let Some(own) = all.clone().find(|code| owner.is_some() && self.codes.get(*code) == Some(owner)) {
                return own.to_owned();
            }
            let mut chosen = Vec::new();
            for code in all.take(*allowed) {
                if chosen.len() < *wanted && !self.codes.contains_key(code) && !chosen.contains(&code) {
                    chosen.push(code);
                }
            }
            if chosen.len() < *wanted {
                return String::new();
            }
            self.codes.extend(chosen.iter().map(|code| (code.to_string(), *owner)));
            newest = chosen.last().map(|code| code.to_string());
            chosen.concat()
        };
        let codes = Some(claim.orders.iter().map(&mut fill).collect());
        let Claims { seen, .. } = self.claims(true);
        Claims { seen: Seen { newest, ..seen }, has_witnesses: true, codes }
    }
}
