//! The span keeper as requests see it.

use std::ops::Range;

use super::keeper::SpanKeeper;
use super::round::{State, Step};
use crate::id::grid::{Slot, Tick};
use crate::refusal::{Code, Refusal};
use crate::reserve::{MAX_WAIT, Run, Span, Stall, StripSlots, Ticker, Trouble};
use crate::time::{Now, UnixMs};

impl SpanKeeper {
    /// Takes between one and `wanted` slots of one tick.
    #[inline]
    pub fn take(&mut self, ticker: &mut Ticker, wanted: u32, after: Option<Slot>, now: Now) -> Result<Run, Stall> {
        let span = self.usable_span(now)?;
        let run =
            ticker.take(span, now.wall, wanted, after, &mut self.rng).map_err(|stall| self.explain(stall, now))?;
        self.holding.note_used(ticker.grid().end(run.first.tick));
        Ok(run)
    }

    /// All of a strip counts as used, so a machine ID that is released is free only after it.
    pub fn take_strip(&mut self, ticker: &mut Ticker, times: Range<UnixMs>) -> Option<StripSlots> {
        let strip = ticker.take_strip(self.span()?, times)?;
        self.holding.note_used(ticker.grid().end(Tick(strip.ticks.end.0 - 1)));
        Some(strip)
    }

    /// What `take` would say, without taking.
    pub fn check(&self, ticker: &Ticker, now: Now) -> Result<(), Stall> {
        ticker.locate(self.usable_span(now)?, now.wall, None).map(drop).map_err(|stall| self.explain(stall, now))
    }

    #[inline]
    pub fn span(&self) -> Option<Span> {
        self.holding.span().filter(|_| self.round.state != State::Releasing)
    }

    /// Whether the Lease named this process when last read, and the span has not ended.
    pub fn is_held(&self, now: UnixMs) -> bool {
        self.holds() && self.span().is_some_and(|span| span.ceiling >= now)
    }

    /// Why the last round failed.
    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    #[inline]
    fn usable_span(&self, now: Now) -> Result<Span, Stall> {
        self.span().ok_or_else(|| match self.round.state {
            State::Releasing => {
                Stall::Refused(Code::NoLease.because("the sidecar is shutting down; retry on its successor"))
            }
            _ => self.explain(Stall::Arriving(Code::NoLease.because("no machine ID is held")), now),
        })
    }

    /// A missing span is worth waiting for only while reserving goes well.
    fn explain(&self, stall: Stall, now: Now) -> Stall {
        let Stall::Arriving(Refusal { code, detail }) = stall else { return stall };
        match (self.trouble(), &self.step) {
            (Some(trouble), _) => Stall::Refused(code.because(format!("{detail}: {}", trouble.refusal.detail))),
            (None, Step::Rest(until)) if until.since(now.uptime) > MAX_WAIT => Stall::Refused(code.because(format!(
                "{detail}; retry after the next renewal, and if this lasts, compare the node's clock with the store's"
            ))),
            (None, _) => Stall::Arriving(code.because(format!("{detail}; the store is being asked, so retry shortly"))),
        }
    }
}
