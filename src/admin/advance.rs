//! Raises a counter, which also thaws a frozen one and mends a lost one.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::civil::Date;

use super::{Admin, AdminError};
use crate::id::code::Pace;
use crate::pool::{Kind, Name};
use crate::record::{Address, Counter, Frozen, Lane, PoolRecord, Record};
use crate::refusal::quoted;
use crate::store::Store;

pub enum Target<'a> {
    /// The next value will be at least this. `day` is for `dated` generators, and defaults to today.
    To { value: u64, day: Option<Date> },
    /// Above all of these IDs, given with their line numbers. An error in reading them changes nothing.
    PastIds(&'a mut dyn Iterator<Item = Result<(usize, String), String>>),
}

#[derive(Debug)]
pub struct Advanced {
    pub counter: Counter,
    /// Whether it was missing or blank, and why it was frozen.
    pub was_lost: bool,
    pub was_frozen: Option<Frozen>,
}

impl<S: Store> Admin<'_, S> {
    pub async fn advance(&self, name: &Name, target: Target<'_>) -> Result<Advanced, AdminError> {
        let record = self.pool().await?;
        let (kind, address) = counter_of(&record, name)?;
        let reply = self.read(&address).await?;
        let store_time = reply.time;
        let before = reply.counter().map(|(counter, _)| counter).filter(|counter| counter.is_whole(kind));
        let today = kind.calendar().map(|calendar| calendar.day_at(store_time).date);
        let marks = match target {
            Target::To { day: Some(_), .. } if today.is_none() => {
                return Err(AdminError::Invalid(format!("{name} is not a dated generator; leave out --day")));
            }
            // Kinds that are unique by check count nothing, so there is only a record to mend.
            Target::To { .. } if kind.blocks().is_none() => BTreeMap::new(),
            Target::To { value, day } => BTreeMap::from([(day.or(today), value)]),
            Target::PastIds(ids) => {
                let reached = before.as_ref().and_then(|counter| counter.next.get(&None).copied()).unwrap_or(0);
                self.marks_past(ids, name, &record, reached).await?
            }
        };
        let space = kind.blocks().map_or(0, |blocks| blocks.space);
        if let Some(value) = marks.values().find(|value| **value > space) {
            return Err(AdminError::Invalid(format!("{value} is past the end of {name}, which counts below {space}")));
        }
        let needs_mending = before.as_ref().is_none_or(|counter| counter.frozen.is_some());
        if let Some(today) = today.filter(|today| needs_mending && !marks.contains_key(&Some(*today))) {
            return Err(AdminError::Unsafe(format!(
                "mending {name} needs a value for today, {today}, or that day would start over; \
                 give --to without --day (0 if nothing was issued today)"
            )));
        }

        // The floor goes first, so that the counter never runs again without it.
        self.revise(&Address::Pool, |found| {
            let Some(Record::Pool(stored)) = found else { return Err(AdminError::NoPool) };
            let mut record = PoolRecord::clone(&stored);
            let closed = before.as_ref().and_then(|counter| counter.closed);
            record.floors.retain(|(generator, lane), _| generator != name || lane.is_none() || *lane > closed);
            marks.iter().for_each(|(lane, value)| record.raise_floor(name, *lane, *value));
            Ok(Some(Record::Pool(Rc::new(record))))
        })
        .await?;
        let record = self.pool().await?;
        let reply = self
            .revise(&address, |found| {
                let mut counter = match found {
                    Some(Record::Counter(Some(counter))) if needs_mending || counter.frozen.is_none() => counter,
                    _ if needs_mending => Counter::unused(kind, record.pool.shard),
                    _ => {
                        return Err(AdminError::Unsafe(format!(
                            "the counter of {name} was lost or frozen just now; stop the sidecars, then run this again"
                        )));
                    }
                };
                if needs_mending {
                    counter.frozen = None;
                    counter.close(today.and_then(|today| today.yesterday().ok()));
                }
                let floors = record.floors.iter().filter(|((generator, _), _)| generator == name);
                floors.for_each(|((_, lane), floor)| counter.raise(*lane, *floor));
                Ok(Some(Record::Counter(Some(counter))))
            })
            .await?;
        let (counter, _) = reply.counter().ok_or(AdminError::NoPool)?;
        Ok(Advanced { counter, was_lost: before.is_none(), was_frozen: before.and_then(|counter| counter.frozen) })
    }

    /// For each lane, the value after the highest of `ids`.
    async fn marks_past(
        &self,
        ids: &mut dyn Iterator<Item = Result<(usize, String), String>>,
        name: &Name,
        record: &PoolRecord,
        reached: u64,
    ) -> Result<BTreeMap<Lane, u64>, AdminError> {
        let kind = &record.pool.generators[name].kind;
        let coder = if kind.needs_key() { kind.coder(&self.key(record).await?, name.as_str()) } else { None };
        let (mut marks, mut count) = (BTreeMap::new(), 0);
        for entry in ids {
            let (line, id) = entry.map_err(AdminError::Invalid)?;
            let decoded = kind.decode(&id, coder.as_ref()).map_err(|problem| {
                AdminError::Invalid(format!(
                    "line {line}: {} is not an ID of {name}: {problem}; give one ID a line",
                    quoted(&id)
                ))
            })?;
            let mark = marks.entry(decoded.day).or_insert(0);
            *mark = decoded.counter.map_or(0, |value| value + 1).max(*mark);
            count += 1;
        }
        if marks.is_empty() {
            return Err(AdminError::Invalid("the file lists no IDs; use --to to advance without any".into()));
        }
        // Codes of another scheme decode to values all over the space, and passing them would use it up for good.
        if let (Some(blocks), Some(mark)) = (kind.blocks().filter(|_| coder.is_some()), marks.get(&None)) {
            let from = reached.max(blocks.start).max(Pace { space: blocks.space }.at((self.clock)().wall));
            if mark.saturating_sub(from) > (blocks.space / 20).max(100 * count) {
                return Err(AdminError::Unsafe(format!(
                    "passing these codes would use up {:.0}% of {name}, so some were probably not made by it; keep other \
                     codes apart by length, or run with --to {mark} if they are its own",
                    100.0 * *mark as f64 / blocks.space as f64
                )));
            }
        }
        Ok(marks)
    }
}

fn counter_of<'a>(record: &'a PoolRecord, name: &Name) -> Result<(&'a Kind, Address), AdminError> {
    let counted =
        record.pool.generators.iter().filter_map(|(name, each)| Some((name, &each.kind, each.kind.counter_store()?)));
    match counted.clone().find(|(candidate, ..)| *candidate == name) {
        Some((_, kind, store)) => Ok((kind, Address::Counter(name.clone(), store))),
        None => {
            let names: Vec<_> = counted.map(|(name, ..)| name.as_str()).collect();
            Err(AdminError::Invalid(format!(
                "{name} is not a generator with a counter; those are: {}",
                names.join(", ")
            )))
        }
    }
}
