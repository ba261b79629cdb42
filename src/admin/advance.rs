//! Raises a counter, which also thaws a frozen one and mends a lost one. That cannot be undone, so it looks first.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use jiff::civil::Date;

use super::list::{Lines, PassedOver};
use super::silence::PulseReading;
use super::survey::Survey;
use super::{Admin, AdminError, Result};
use crate::pool::{BlockKind, CounterStore, GeneratorSpec, Kind, Name};
use crate::record::{Address, Counter, Frozen, Lane, PoolRecord, Record};
use crate::store::Store;

pub enum Target<'a> {
    /// The next value will be at least this. For `dated` generators, `day` is any day of the period, and defaults to today.
    To { value: u64, day: Option<Date> },
    /// Above all of these IDs.
    PastIds(Lines<'a>),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AdvanceOptions {
    pub dry_run: bool,
    /// Go on despite every objection.
    pub force: bool,
}

#[derive(Debug)]
pub struct Advanced {
    /// `None` if it was lost.
    pub before: Option<Counter>,
    pub after: Counter,
    /// For kinds that are unique by check: how many codes were listed.
    pub codes: Option<u64>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// An advance that is being worked out. Nothing is written until `Admin::carry_out`.
pub(super) struct Draft<'a> {
    pub name: &'a Name,
    pub spec: GeneratorSpec,
    record: Rc<PoolRecord>,
    pub address: Address,
    before: Option<Counter>,
    pulse: Option<PulseReading>,
    /// The present period.
    today: Lane,
    /// For each lane, the lowest value that may be issued afterwards.
    targets: BTreeMap<Lane, u64>,
    /// Reasons to think that the command is a slip.
    pub objections: Vec<String>,
    pub passed_over: PassedOver,
}

impl<S: Store> Admin<'_, S> {
    /// An error in reading a list raises and mends nothing.
    pub async fn advance(&self, name: &Name, target: Target<'_>, options: AdvanceOptions) -> Result<Advanced> {
        let mut draft = self.draft(name).await?;
        let Kind::Block(kind) = draft.spec.kind.clone() else {
            return self.advance_claims(draft, target, options).await;
        };
        let paced = kind.paced((self.clock)().wall);
        match target {
            Target::To { value, day } => draft.aim_at(&kind, value, day, paced)?,
            Target::PastIds(lines) => {
                for (lane, survey) in self.survey(&mut draft, lines).await? {
                    let reached = draft.reached(lane).max(paced);
                    draft.targets.insert(lane, survey.end());
                    draft.objections.extend(match draft.spec.kind.shape_and_deny() {
                        Some((shape, _)) => survey.objection_to_codes(shape, reached),
                        None => survey.objection_to_numbers(reached),
                    });
                }
            }
        }
        if let Some(today) = draft.today.filter(|_| draft.needs_mending() && !draft.targets.contains_key(&draft.today))
        {
            return Err(AdminError::Unsafe(format!(
                "mending {name} needs a value for today's period, which began on {today}, or that would start over; \
                 give --to without --day (0 if nothing was issued in it)"
            )));
        }
        self.carry_out(draft, options).await
    }

    pub(super) async fn draft<'a>(&self, name: &'a Name) -> Result<Draft<'a>> {
        let record = Rc::new(self.own_record().await?.0);
        let (spec, address) = counter_of(&record, name)?;
        let reply = self.read(&address).await?;
        let today = spec.kind.calendar().map(|calendar| calendar.period_at(reply.time).date);
        let mut before = reply.counter().map(|(counter, _)| counter).filter(|counter| counter.is_whole(&spec.kind));
        let is_guarded = spec.kind.counter_store() == Some(CounterStore::Pool);
        let pulse = if is_guarded { self.read_pulse(record.pool.restores).await? } else { None };
        // It counts as frozen even if no sidecar has come to freeze it yet.
        if let Some((counter, pulse)) = before.as_mut().zip(pulse.as_ref()).filter(|(it, _)| it.frozen.is_none())
            && pulse.silent_for().is_none()
            && pulse.skip(&record, name, &mut counter.clone()).is_some_and(|skip| skip.values.is_err())
        {
            counter.frozen = Some(Frozen::Doubted);
        }
        let (targets, objections, passed_over) = Default::default();
        let mut draft = Draft { name, spec, record, address, before, pulse, today, targets, objections, passed_over };
        let is_exported = draft.before.as_ref().is_some_and(|counter| counter.frozen == Some(Frozen::Exported));
        if is_exported {
            draft.record.check_thaw().map_err(AdminError::Unsafe)?;
            draft.objections.push(format!(
                "an export has frozen {name}, and if another cluster has taken it over, thawing it here makes both \
                 issue the same IDs; advance it there, or move back with `sideflake import --request`"
            ));
        }
        Ok(draft)
    }

    async fn survey(&self, draft: &mut Draft<'_>, lines: Lines<'_>) -> Result<BTreeMap<Lane, Survey>> {
        let Draft { name, spec, record, objections, passed_over, .. } = draft;
        let coder = self.coder(record, name, spec).await?;
        let (mut surveys, mut foreign) = (BTreeMap::<Lane, Survey>::new(), None);
        for line in lines {
            let line = line.map_err(AdminError::Invalid)?;
            let is_header = || surveys.is_empty() && !line.text.contains(|c: char| c.is_ascii_digit());
            match spec.read_id(&line.text, coder.as_ref()) {
                Ok(decoded) => {
                    let value = decoded.counter.expect("an ID of a block kind has a value");
                    match surveys.entry(decoded.day) {
                        Entry::Occupied(mut survey) => survey.get_mut().add(value, line),
                        Entry::Vacant(lane) => drop(lane.insert(Survey::new(value, line))),
                    }
                }
                // Of the right shape, where there are more codes than a counter can reach.
                Err(_) if spec.read_id(&line.text, None).is_ok() => {
                    foreign.get_or_insert_with(|| format!("{line} was not made by {name}; remove such lines"));
                    passed_over.add(line);
                }
                Err(_) if line.is_null() || is_header() => passed_over.add(line),
                Err(problem) => {
                    return Err(AdminError::Invalid(format!(
                        "{line} is not an ID of {name}: {problem}; give one ID a line, exported as text"
                    )));
                }
            }
        }
        if surveys.is_empty() {
            let seen = passed_over.first.as_ref().map(|line| format!(" ({line} is none)")).unwrap_or_default();
            let none = format!("the file lists no IDs of {name}{seen}; use --to to advance without any");
            return Err(foreign.map_or(AdminError::Invalid(none), AdminError::Unsafe));
        }
        objections.extend(foreign);
        Ok(surveys)
    }

    pub(super) async fn carry_out(&self, mut draft: Draft<'_>, options: AdvanceOptions) -> Result<Advanced> {
        draft.check(options)?;
        self.pass_mark(&draft.address, draft.before.as_ref(), &mut draft.targets).await?;
        let after = if options.dry_run {
            draft.raised(draft.before.clone(), &draft.with_minimums(&draft.record))?
        } else {
            // The minimum goes first, so that the counter never runs again without it.
            self.revise(&Address::Pool, |found| {
                let Some(Record::Pool(stored)) = found else { return Err(AdminError::NoPool) };
                if draft.needs_mending() && stored.is_handed_over && !draft.record.is_handed_over {
                    return Err(draft.changed_meanwhile());
                }
                Ok(Some(Record::Pool(Rc::new(draft.with_minimums(&stored)))))
            })
            .await?;
            let record = self.pool().await?;
            let raised = |found| {
                let stored = if let Some(Record::Counter(counter)) = found { counter } else { None };
                let mut counter = draft.raised(stored, &record)?;
                counter.is_durable |=
                    draft.spec.kind.counter_store() == Some(CounterStore::External) && self.store.is_stated_durable();
                Ok(Some(Record::Counter(Some(counter))))
            };
            self.revise(&draft.address, raised).await?.counter().ok_or(AdminError::NoPool)?.0
        };
        let mut warnings: Vec<_> =
            draft.objections.iter().map(|objection| format!("--force overrides: {objection}")).collect();
        let mut notes = Vec::from_iter(draft.passed_over.note());
        if draft.before.as_ref().is_some_and(|counter| counter.frozen == Some(Frozen::Doubted))
            && draft.targets.values().all(|it| *it == 0)
        {
            notes.push("this takes your word that etcd was not restored".into());
        } else if draft.needs_mending() {
            warnings.push(
                "this command cannot know which IDs sidecars still hold. Mending starts with stopping them all; if any \
                 is running, stop the sidecars now and advance past the IDs issued since"
                    .into(),
            );
        } else if draft.spec.kind.blocks().is_some() {
            notes.push(
                "running sidecars drop the lower values that they hold at their next renewal; stop the sidecars first \
                 if none may be issued"
                    .into(),
            );
        }
        Ok(Advanced { before: draft.before, after, codes: None, warnings, notes })
    }
}

impl Draft<'_> {
    /// Gives all objections at once, so that whoever adds `--force` has seen what it overrides.
    pub fn check(&self, options: AdvanceOptions) -> Result<()> {
        if options.force || self.objections.is_empty() {
            return Ok(());
        }
        let objections = self.objections.join(".\n");
        Err(AdminError::Unsafe(format!(
            "{objections}.\nAn advance cannot be undone. If it is meant as it is, add --force"
        )))
    }

    fn needs_mending(&self) -> bool {
        self.before.as_ref().is_none_or(|counter| counter.frozen.is_some())
    }

    /// How far the lane is known to have come.
    fn reached(&self, lane: Lane) -> u64 {
        let next = self.before.as_ref().and_then(|counter| counter.next.get(&lane).copied());
        let start = self.spec.kind.blocks().map_or(0, |blocks| blocks.start);
        next.unwrap_or(0).max(start).max(self.record.minimum(self.name, lane))
    }

    fn aim_at(&mut self, kind: &BlockKind, value: u64, day: Option<Date>, paced: u64) -> Result<()> {
        let period = kind.calendar().zip(day).map(|(calendar, day)| calendar.period_of(day).date);
        let (name, space, lane) = (self.name, kind.blocks.space, period.or(self.today));
        if day.is_some() && self.today.is_none() {
            return Err(AdminError::Invalid(format!("{name} is not a dated generator; leave out --day")));
        }
        if value > space {
            return Err(AdminError::Invalid(format!("{value} is past the end of {name}, which counts below {space}")));
        }
        let cause = kind.slip(name, self.reached(lane).max(paced).min(space), value);
        self.objections.extend(cause.map(|cause| format!("--to {value} {cause}; check its digits")));
        self.targets.insert(lane, value);
        Ok(())
    }

    fn with_minimums(&self, record: &PoolRecord) -> PoolRecord {
        let mut record = record.clone();
        let closed = self.before.as_ref().and_then(|counter| counter.closed);
        record.minimums.retain(|(generator, lane), _| generator != self.name || lane.is_none() || *lane > closed);
        self.targets.iter().for_each(|(lane, value)| record.raise_minimum(self.name, *lane, *value));
        record
    }

    /// What becomes of the `stored` counter under the minimums of `record`.
    fn raised(&self, stored: Option<Counter>, record: &PoolRecord) -> Result<Counter> {
        let seen = self.before.as_ref().and_then(|counter| counter.frozen);
        // Only a freeze that the objections have covered may be lifted.
        let is_new = |why: Frozen| !self.needs_mending() || (why == Frozen::Exported && seen != Some(why));
        let mut counter = match stored {
            Some(counter) if !counter.frozen.is_some_and(is_new) => counter,
            None if self.needs_mending() => Counter::unused(&self.spec.kind, record.pool.shard),
            _ => return Err(self.changed_meanwhile()),
        };
        if seen == Some(Frozen::Exported) {
            record.check_thaw().map_err(AdminError::Unsafe)?;
        }
        if self.needs_mending() {
            // A lost counter of a frozen pool is mended, for a later export, but not thawed.
            counter.frozen = Some(Frozen::Exported).filter(|why| self.record.is_handed_over && seen != Some(*why));
            // So that it tells `apply` of a lost record, as the lost counter would have.
            counter.used = true;
            // An older copy may count in what has been granted to another cluster since.
            if !counter.shard.is_within(record.pool.shard) {
                counter.shard = record.pool.shard;
            }
            self.pulse.iter().for_each(|pulse| pulse.forgive(&mut counter));
            counter.close(self.today.and_then(|today| today.yesterday().ok()));
        }
        record.raise_to_minimums(self.name, &mut counter);
        Ok(counter)
    }

    fn changed_meanwhile(&self) -> AdminError {
        let name = self.name;
        AdminError::Unsafe(format!(
            "the counter of {name} was lost or frozen just now; stop the sidecars, then run this again"
        ))
    }
}

fn counter_of(record: &PoolRecord, name: &Name) -> Result<(GeneratorSpec, Address)> {
    if let Some(reason) = record.unknown_generators.get(name) {
        return Err(AdminError::Unsafe(reason.clone()));
    }
    let Some((_, store)) = record.pool.counters().find(|(counted, _)| *counted == name) else {
        let names = Vec::from_iter(record.pool.counters().map(|(name, _)| name.as_str())).join(", ");
        return Err(AdminError::Invalid(format!("{name} is not a generator with a counter; those are: {names}")));
    };
    Ok((record.pool.generators[name].clone(), Address::Counter(name.clone(), store)))
}
