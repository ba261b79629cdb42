//! Holds a machine ID, and keeps a span of time reserved under it.
//!
//! Spans under one machine ID cannot overlap, whatever the pods' clocks do. A span's ceiling is in the Lease before
//! any ID is issued from it. A claim swaps the very version whose ceiling it takes as its floor. A ceiling is lowered
//! only by its holder, after it has stopped issuing. Only a deleted Lease breaks this chain, and there the store's
//! clock stands in for the lost ceiling: no holder can have reserved more than `lease_duration` beyond it.
//!
//! This file is the side that requests see; `rounds` talks to the store, and `leases` decides what to write.

mod failures;
mod leases;
mod rounds;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::backoff::{Backoff, Cause};
use super::tenure::{Standing, Tenure};
use super::{ClockWatch, Event, MAX_WAIT, Run, Span, Stall, Ticker};
use crate::id::grid::MachineId;
use crate::record::PoolRecord;
use crate::refusal::{Code, Refusal};
use crate::time::{Now, UnixMs, Uptime, duration_text};
use rounds::{Round, Step};

pub struct SpanKeeper {
    holder: Rc<str>,
    rng: SmallRng,
    record: Option<Rc<PoolRecord>>,
    tenure: Option<Tenure>,
    /// The floor of each claim that was sent and not confirmed. It may still commit.
    claims: BTreeMap<MachineId, UnixMs>,
    /// The end of the highest tick that any generator used.
    highest_used: UnixMs,
    releasing: bool,
    watch: ClockWatch,
    clock_check: ClockCheck,
    step: Step,
    round: Round,
    sent: Uptime,
    backoff: Backoff,
    events: Vec<Event>,
}

/// The read of store time that follows a forward jump.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ClockCheck {
    None,
    Due,
    InFlight,
}

impl SpanKeeper {
    /// No other process may ever use the same `holder`.
    pub fn new(holder: &str, seed: u64) -> Self {
        Self {
            holder: holder.into(),
            rng: SmallRng::seed_from_u64(seed),
            record: None,
            tenure: None,
            claims: BTreeMap::new(),
            highest_used: UnixMs(0),
            releasing: false,
            watch: ClockWatch::default(),
            clock_check: ClockCheck::None,
            step: Step::ReadPool,
            round: Round::default(),
            sent: Uptime::default(),
            backoff: Backoff::default(),
            events: Vec::new(),
        }
    }

    /// Takes between one and `wanted` slots of one tick.
    #[inline]
    pub fn take(&mut self, ticker: &mut Ticker, wanted: u32, now: Now) -> Result<Run, Stall> {
        let span = self.usable_span(now)?;
        let run = ticker.take(span, now.wall, wanted, &mut self.rng).map_err(|stall| self.explain(stall, now))?;
        self.highest_used = self.highest_used.max(ticker.grid().end(run.first.tick));
        Ok(run)
    }

    /// What `take` would say, without taking.
    pub fn check(&mut self, ticker: &Ticker, now: Now) -> Result<(), Stall> {
        let span = self.usable_span(now)?;
        ticker.locate(span, now.wall).map(drop).map_err(|stall| self.explain(stall, now))
    }

    /// Refuses after a forward jump, for every kind that puts the time in its IDs.
    #[inline]
    pub fn check_clock(&mut self, now: Now) -> Result<(), Stall> {
        self.observe_clock(now);
        let Some(jump) = self.watch.ahead_by() else { return Ok(()) };
        let refusal = Code::ClockAhead.because(format!(
            "the clock jumped {} ahead and the store's clock has not confirmed it; check the node's time sync",
            duration_text(jump)
        ));
        Err(if self.clock_check == ClockCheck::None { Stall::Refused(refusal) } else { Stall::Arriving(refusal) })
    }

    /// Stops issuing for good and begins to give the Lease back. A call in flight is abandoned: do not `handle` it.
    pub fn release(&mut self) {
        self.releasing = true;
        self.step = self.release_step();
    }

    /// The pool record as last read. Each read gives a new `Rc`.
    pub fn record(&self) -> Option<&Rc<PoolRecord>> {
        self.record.as_ref()
    }

    pub fn span(&self) -> Option<Span> {
        self.tenure.as_ref().filter(|_| !self.releasing).map(|tenure| tenure.span)
    }

    /// Whether the Lease named this process when last read, and the span has not ended.
    pub fn is_held(&self, now: UnixMs) -> bool {
        self.held().is_some() && self.span().is_some_and(|span| span.ceiling >= now)
    }

    pub fn holder(&self) -> &str {
        &self.holder
    }

    pub fn watch(&self) -> &ClockWatch {
        &self.watch
    }

    /// Why the last round failed.
    pub fn trouble(&self) -> Option<&Refusal> {
        self.backoff.trouble()
    }

    /// Whether the store said that there is no pool record. A holder renews all the same, so nothing else shows it.
    pub fn is_record_missing(&self) -> bool {
        self.backoff.cause() == Some(Cause::Missing)
    }

    fn held(&self) -> Option<&Tenure> {
        self.tenure.as_ref().filter(|tenure| tenure.standing == Standing::Held)
    }

    #[inline]
    fn observe_clock(&mut self, now: Now) {
        if self.watch.observe(now, self.skew()) {
            self.clock_check = ClockCheck::Due;
        }
    }

    /// Until the pool record is read, no jump is too large.
    fn skew(&self) -> Duration {
        self.record.as_ref().map_or(Duration::from_secs(u32::MAX.into()), |record| record.pool.max_clock_skew)
    }

    #[inline]
    fn usable_span(&mut self, now: Now) -> Result<Span, Stall> {
        if self.releasing {
            return Err(Stall::Refused(Code::NoLease.because("the sidecar is shutting down; retry on its successor")));
        }
        self.check_clock(now)?;
        self.span().ok_or_else(|| self.explain(Stall::Arriving(Code::NoLease.because("no machine ID is held")), now))
    }

    /// A missing span is worth waiting for only while reserving goes well.
    fn explain(&self, stall: Stall, now: Now) -> Stall {
        let Stall::Arriving(Refusal { code, detail }) = stall else { return stall };
        match (self.trouble(), &self.step) {
            (Some(trouble), _) => Stall::Refused(code.because(format!("{detail}: {}", trouble.detail))),
            (None, Step::Rest(until)) if until.since(now.uptime) > MAX_WAIT => Stall::Refused(code.because(format!(
                "{detail}; retry after the next renewal, and if this lasts, compare the node's clock with the store's"
            ))),
            (None, _) => Stall::Arriving(code.because(format!("{detail}; the store is being asked, so retry shortly"))),
        }
    }
}
