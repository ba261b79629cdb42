//! Makes the Leases and counters of a recovered pool safe, whatever its source did after they were copied or lost.
//!
//! Nothing is ever lowered, and a counter that is provably the original is left as it is. So a record can be
//! recovered under running sidecars.

use std::time::Duration;

use super::incarnation::is_copied_counter;
use super::silence::PulseReading;
use super::{Admin, AdminError, Export, Recovered, Result, StoredPool, concurrently};
use crate::pool::{BlockKind, CounterStore, Kind, Name};
use crate::record::{Address, Counter, Frozen, Lease, LeaseState, PoolRecord, Record, Reply};
use crate::reserve::{CALL_TIMEOUT, STRIP_REACH, Skipper, clocks_agree};
use crate::store::Store;
use crate::time::UnixMs;

/// The store's clock shows whole seconds.
const SECOND: Duration = Duration::from_secs(1);
/// A `code` generator goes on by itself only if it can skip this many values.
const FEWEST_SKIPPED: u64 = 1_000_000_000;

pub(super) struct Rebuild<'a> {
    pub stored: &'a StoredPool,
    /// As it will be.
    pub record: &'a PoolRecord,
    pub export: Option<&'a Export>,
    pub is_copy: bool,
    pub store_time: UnixMs,
    pub dry_run: bool,
}

/// A `code` generator that goes on by itself.
#[derive(Debug)]
pub struct Resumed {
    pub name: Name,
    /// How many values it steps over. Its source must have used fewer since the backup, or else beyond the pace.
    pub skipped: u64,
}

impl<S: Store> Admin<'_, S> {
    /// Gives the counters that it leaves frozen.
    pub(super) async fn rebuild(
        &self,
        plan: &Rebuild<'_>,
        addresses: &[Address],
        report: &mut Recovered,
    ) -> Result<Vec<Name>> {
        let (external, addresses): (Vec<_>, Vec<_>) = addresses
            .iter()
            .cloned()
            .partition(|address| matches!(address, Address::Counter(_, CounterStore::External)));
        let external = self.read_all(&external).await?;
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        let own_time = (self.clock)().wall;
        if !clocks_agree(own_time, plan.store_time, CALL_TIMEOUT, plan.record.largest_skew) {
            return Err(AdminError::Unsafe(format!(
                "this machine's clock ({own_time}) and the store's ({}) differ by more than max_clock_skew, and a \
                 recovery rests on the time; correct the wrong one",
                plan.store_time
            )));
        }
        if !plan.dry_run {
            self.make_blanks(&self.read_all(&addresses).await?).await?;
        }
        let read =
            async |address: &Address| Ok::<_, AdminError>((address.clone(), self.read_as_stored(address).await?));
        let objects = concurrently(&addresses, read).await?;
        // No sidecar can have started from another run's record before these were read.
        self.expect_pool(plan.stored).await?;
        let (leases, mut counters): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|(address, _)| matches!(address, Address::Lease(_)));

        let mut left_frozen = Vec::new();
        let pulse = self.read_pulse(plan.record.pool.restores).await?;
        let is_live = pulse.as_ref().is_some_and(|pulse| self.is_beating(pulse))
            || plan.stored.is_none() && leases.iter().any(|(_, it)| is_held(it));
        let time = own_time.max(plan.store_time);
        // These counters are written last, so this holds after an interrupted run too.
        let is_intact = counters.iter().any(|(_, reply)| is_original(reply));
        let raises: Vec<_> = leases
            .iter()
            .filter_map(|(address, reply)| Some((address, reply, plan.raised(reply, time, is_live, is_intact)?)))
            .collect();
        report.spans_resume = raises.iter().filter_map(|(.., lease)| lease.ceiling).min();
        concurrently(raises, async |(address, reply, lease)| {
            self.replace(plan, address, reply, Record::Lease(lease)).await
        })
        .await?;

        // This command accounts for the time since the backup, so the copied pulse need raise no doubt.
        if pulse.is_some() && !is_live && !is_intact && !plan.dry_run {
            self.clear_pulse_holder().await?;
        }
        // A backup that holds the pool may well hold its external store too, and nothing there shows a copy.
        for (address, reply) in external.iter().filter(|_| plan.is_copy && !is_intact) {
            if let (Address::Counter(name, _), Some((counter, _))) = (address, reply.clone().counter()) {
                let frozen = counter.frozen.or(Some(Frozen::Lost));
                left_frozen.push(name.clone());
                self.replace(plan, address, reply, Record::Counter(Some(Counter { frozen, ..counter }))).await?;
            }
        }
        // A copied counter may be all that shows the next run that the pool is a copy.
        counters.sort_by_key(|(_, reply)| is_copied_counter(reply));
        for (address, reply) in counters.iter().filter(|(_, reply)| !is_original(reply)) {
            let Address::Counter(name, _) = address else { continue };
            let Kind::Block(kind) = &plan.record.pool.generators[name].kind else { continue };
            let mut counter = plan.last_known(name, reply);
            pulse.iter().for_each(|pulse| pulse.forgive(&mut counter));
            if let Some(skipped) = plan.resume(name, kind, &mut counter, time) {
                report.resumed.push(Resumed { name: name.clone(), skipped });
            } else {
                // In a pool that 0.1.0 froze, the counters alone say that thawing needs --force.
                counter.frozen = counter.frozen.filter(|_| !plan.record.is_handed_over).or(Some(Frozen::Lost));
                left_frozen.extend(counter.awaits_advance().then(|| name.clone()));
            }
            self.replace(plan, address, reply, Record::Counter(Some(counter))).await?;
        }
        let has_lost_state = !report.resumed.is_empty() || !left_frozen.is_empty();
        report.warnings.extend((is_live && has_lost_state).then(|| {
            "a sidecar of this pool ran a moment ago, and may hold IDs that the store knows nothing of. Stop the \
             sidecars before you list the IDs for `advance`"
                .into()
        }));
        Ok(left_frozen)
    }

    /// Whether a sidecar runs here. A copied pulse has a beat from before it was made.
    fn is_beating(&self, PulseReading { pulse, version, time, .. }: &PulseReading) -> bool {
        let is_own = self.store.created(version).is_none_or(|made| pulse.beat + SECOND >= made);
        is_own && pulse.holder.is_some() && !pulse.is_silent(*time)
    }

    async fn replace(&self, plan: &Rebuild<'_>, address: &Address, read: &Reply, new: Record) -> Result<()> {
        if !plan.dry_run {
            self.swap(address, read.version(), new).await?;
        }
        Ok(())
    }
}

impl Rebuild<'_> {
    /// A sidecar that has stopped had a clock of at most `time` plus the skew, and its strips reach beyond that clock.
    /// One that runs may hold a whole span.
    /// `is_intact` says that the objects outlived the record.
    fn raised(&self, reply: &Reply, time: UnixMs, is_live: bool, is_intact: bool) -> Option<Lease> {
        let (record, time) = (self.record, time.max(reply.time));
        let lease = reply.clone().lease().map(|(lease, _)| lease).unwrap_or_default();
        if is_live && (is_intact || self.stored.is_none()) && lease.ceiling.is_some() {
            return None;
        }
        let quarantine = record.quarantine(time).ceiling;
        let reached = if is_live || is_intact && lease.ceiling.is_none() {
            quarantine
        } else {
            Some(time + record.largest_skew + record.largest_skew.min(STRIP_REACH) + SECOND)
        };
        // A ceiling that no span explains comes from clocks that were ahead.
        let exported = self.export.map(|export| export.ceiling).filter(|ceiling| Some(*ceiling) > quarantine);
        // A Lease that somebody else wrote proves nothing, but its ceiling is not lowered either.
        let stored = if let Some((Record::Lease(stored), _)) = &reply.found { stored.ceiling } else { None };
        let ceiling = reached.max(exported).max(stored).max(record.ownership.freed.values().copied().max());
        (ceiling > lease.ceiling).then_some(Lease { holder: None, ceiling })
    }

    /// The most that the stored counter, the export and the minimums know.
    fn last_known(&self, name: &Name, reply: &Reply) -> Counter {
        let pool = &self.record.pool;
        let stored = reply.clone().counter().map(|(counter, _)| counter);
        let mut counter = Counter { used: true, ..Counter::unused(&pool.generators[name].kind, pool.shard) };
        for known in stored.iter().chain(self.export.and_then(|export| export.counters.get(name))) {
            counter.close(known.closed);
            known.next.iter().for_each(|(lane, next)| counter.raise(*lane, *next));
            counter.frozen = counter.frozen.or(known.frozen);
            if known.shard.is_within(counter.shard) {
                counter.shard = known.shard;
            }
            counter.usage.peak = counter.usage.peak.max(known.usage.recent_peak());
            counter.usage.window_start = counter.usage.window_start.max(known.usage.window_start);
        }
        self.record.raise_to_minimums(name, &mut counter);
        counter
    }

    /// Skips as for a silence since the backup. Its peak proves nothing, so the skip must also be larger than anything
    /// that a pool is likely to have used. `None` leaves the counter frozen.
    fn resume(&self, name: &Name, kind: &BlockKind, counter: &mut Counter, time: UnixMs) -> Option<u64> {
        kind.pace().filter(|_| counter.frozen.is_none() && !self.record.is_handed_over)?;
        let known_until = counter.usage.window_start.max(self.export.and_then(|export| export.time)).unwrap_or(time);
        let silence = time.since(known_until) + self.record.pool.lease_duration;
        let skipper = Skipper { record: self.record, name, kind, store_time: time, own_time: time };
        let mut skipped = counter.clone();
        let values = skipper.skip(&mut skipped, silence, time, |left| FEWEST_SKIPPED.max(left / 100)).ok()?;
        // The operator has seen this skip, so it does not count against later ones.
        (counter.next, counter.usage.skipped) = (skipped.next, 0);
        Some(values)
    }
}

fn is_held(reply: &Reply) -> bool {
    matches!(&reply.found, Some((Record::Lease(lease), _)) if lease.state_at(reply.time) == LeaseState::Held)
}

/// An unused counter proves nothing: an `apply` that was cut short may have made it after a wipe.
fn is_original(reply: &Reply) -> bool {
    matches!(&reply.found, Some((Record::Counter(Some(counter)), version))
        if (counter.used || counter.frozen.is_some()) && counter.incarnation == version.own_incarnation()
            && !version.is_foreign)
}
