//! A pass over the Leases, in search of a machine ID to claim: when one may begin, in which order, and how it ends.

use super::keeper::SpanKeeper;
use super::search::{Order, Search, first_spare};
use super::step::Step;
use crate::id::grid::MachineId;
use crate::reserve::clearance::is_fresh;
use crate::reserve::{Cause, Clearance, Doubts};
use crate::time::{Now, duration_text};

impl SpanKeeper {
    pub(super) fn search(&mut self, clearance: &Clearance, now: Now) -> Step {
        if let Some((cause, detail)) = self.round.no_record.take() {
            return self.fail(cause, detail, now);
        }
        let is_held = self.held().is_some();
        let order = match clearance {
            Clearance::Given(doubts) => self.order_for(doubts),
            Clearance::Awaited if !is_held => return Step::Search,
            Clearance::Denied(trouble) if !is_held => {
                return self.fail(trouble.cause, trouble.refusal.detail.clone(), now);
            }
            // A holder does not let its next renewal wait for the pulse.
            Clearance::Awaited | Clearance::Denied(_) => None,
        };
        let Some(order) = order else { return self.probe() };
        if !is_held && now.uptime < self.search.next_read {
            return Step::Search;
        }
        if !is_held && !is_fresh(self.round.record_read_at, now) {
            return Step::AwaitRecord;
        }
        if self.search.order != Some(order) {
            let checks = self.claims.keys().copied().chain(self.deleted().map(|span| span.machine)).collect();
            let own = self.tenure.as_ref().map(|tenure| tenure.span.machine);
            self.search.begin_pass(order, &self.record.pool.machine_ids, checks, own, &mut self.rng);
        }
        self.round.is_moving = is_held;
        match self.search.next(self.round.clock.time, now.uptime, &mut self.rng) {
            Some(machine) => Step::ReadLease(machine),
            None => self.on_pass_ended(order, now),
        }
    }

    /// `None` while a holder should stay where it is.
    pub(super) fn order_for(&self, doubts: &Doubts) -> Option<Order> {
        match (self.held().is_some(), doubts.covers_spans(&self.record, self.round.clock.time)) {
            (false, false) => Some(Order::SparesLast),
            (false, true) => Some(Order::SparesOnly),
            (true, false) => Some(Order::NoSpares),
            (true, true) => None,
        }
    }

    fn on_pass_ended(&mut self, order: Order, now: Now) -> Step {
        (self.search.order, self.search.is_repeat) = (None, true);
        let size = self.record.pool.machine_ids.len();
        match self.search.skipped.take() {
            _ if self.held().is_some() => self.proceed(now),
            None if order == Order::SparesOnly => {
                let wait = duration_text(self.record.longest_lease + self.record.largest_skew);
                let detail = format!(
                    "no spare machine ID is free, and the store may have been restored, so the others may have holders \
                     that it has forgotten; wait until {wait} after the doubt that `sideflake status` shows"
                );
                self.fail(Cause::Full, detail, now)
            }
            Some((count, error)) if count >= size => self.fail((&error).into(), error.to_string(), now),
            Some((count, error)) => {
                let detail = format!("{count} of {size} machine IDs are out of reach, and no other is free: {error}");
                self.fail(Cause::Full, detail, now)
            }
            None => {
                let detail = format!(
                    "the pool is full: all {size} machine IDs are held or still reserved; wait for one to be released, \
                     or add machine_ids"
                );
                self.fail(Cause::Full, detail, now)
            }
        }
    }

    /// A claim was confirmed.
    pub(super) fn end_search(&mut self, machine: MachineId) {
        self.must_move = self.is_spare(machine) && (self.must_move || self.search.order != Some(Order::SparesLast));
        self.search = Search::default();
    }

    pub(super) fn is_spare(&self, machine: MachineId) -> bool {
        first_spare(&self.record.pool.machine_ids).is_some_and(|first| machine >= first)
    }
}
