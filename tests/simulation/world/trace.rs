//! The story of a run, which is printed when a check fails.

use sideflake::record::{Call, Outcome, Record, Reply};
use sideflake::time::UnixMs;

use super::World;

/// How much of a failed run is printed.
const LAST_LINES: usize = 2000;

impl World {
    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{} {}", UnixMs(self.now), line()));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some(trace) = self.trace.as_ref().filter(|_| std::thread::panicking()) {
            eprintln!("the end of the trace:\n{}", trace[trace.len().saturating_sub(LAST_LINES)..].join("\n"));
        }
    }
}

pub fn describe_call(call: &Call) -> String {
    match call {
        Call::Read(address) => format!("reads {address:?}"),
        Call::Claim(address, claim) => format!("claims at {address:?}, for {} orders", claim.orders.len()),
        Call::Amend(address, amendment) => format!("amends {address:?}: {amendment:?}"),
        Call::Swap { address, expected: None, .. } => format!("creates {address:?}"),
        Call::Swap { address, expected: Some(version), .. } => format!("swaps {address:?} v{}", version.revision),
    }
}

pub fn describe_outcome(outcome: &Outcome) -> String {
    match outcome {
        Err(error) => format!("{error:?}"),
        Ok(Reply { found: None, claims: Some(claims), .. }) => format!("{claims:?}"),
        Ok(reply) => match &reply.found {
            None => format!("missing, at {}", reply.time),
            Some((record, version)) => format!("v{} {}, at {}", version.revision, describe_record(record), reply.time),
        },
    }
}

fn describe_record(record: &Record) -> String {
    match record {
        Record::Pool(record) => format!("{:?}, skew {:?}", record.pool.lease_duration, record.pool.max_clock_skew),
        Record::Lease(lease) => format!("{:?} until {:?}", lease.holder, lease.ceiling.map(|time| time.to_string())),
        record => format!("{record:?}"),
    }
}
