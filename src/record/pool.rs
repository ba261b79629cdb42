//! The pool record: the settings, and what must be remembered of their history.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::fields::{self, Fields};
use super::stored_as::{comma_separated, freeze, is_default, json, label, millis, values};
use super::{Address, Counter, Lane, Lease, Ownership, Version};
use crate::id::key::PoolKey;
use crate::pool::{BlockKind, CounterStore, LostCodes, Name, Pool, Share, StoredSettings, UnknownSettings};
use crate::time::UnixMs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolRecord {
    /// Stored as JSON, together with the unknown generators and settings.
    #[serde(skip)]
    pub pool: Pool,
    /// The greatest `lease_duration` and `max_clock_skew` that the pool ever had.
    #[serde(rename = "longest_lease_ms", with = "millis")]
    pub longest_lease: Duration,
    #[serde(rename = "largest_skew_ms", with = "millis")]
    pub largest_skew: Duration,
    pub key_fingerprint: String,
    /// Its own, from the first `apply` on.
    #[serde(default, with = "label")]
    pub incarnation: Option<Rc<str>>,
    /// The date of the leave that created it, if it needed leave.
    pub created: Option<Date>,
    /// Set by `advance` and `import`. Sidecars drop the values that they hold below these.
    #[serde(default, rename = "floor", with = "values")]
    pub minimums: BTreeMap<(Name, Lane), u64>,
    #[serde(flatten, skip_deserializing)]
    pub ownership: Ownership,
    /// `export --freeze` has stopped this pool's counters, later ones too.
    #[serde(default, rename = "frozen", with = "freeze")]
    pub is_handed_over: bool,
    /// The record may be older than the truth, so a generator that the next pool file adds may have issued IDs before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_lack_generators: bool,
    #[serde(default, with = "json", skip_serializing_if = "is_default")]
    pub lost_codes: LostCodes,
    /// All that 0.2.0 noted of the codes that a lost key made.
    #[serde(default, with = "comma_separated")]
    pub lost_code_lengths: BTreeSet<usize>,
    /// The stored generators that this version cannot use, each with the reason. `pool` leaves them out.
    #[serde(skip)]
    pub unknown_generators: BTreeMap<Name, String>,
    #[serde(skip)]
    pub unknown_settings: UnknownSettings,
}

impl PoolRecord {
    /// Stands for the incarnation of a record that was only just created. No sidecar uses such a record.
    pub const PENDING: &str = "pending";

    pub fn new(pool: Pool, key: &PoolKey, previous: Option<&Self>) -> Self {
        let previous = previous.cloned().unwrap_or_default();
        Self {
            longest_lease: pool.lease_duration.max(previous.longest_lease),
            largest_skew: pool.max_clock_skew.max(previous.largest_skew),
            key_fingerprint: key.fingerprint(),
            pool,
            ..previous
        }
    }

    pub(super) fn to_fields(&self) -> Fields {
        let mut fields = fields::write(self);
        fields
            .insert("pool".into(), format!("{:#}", serde_json::Value::Object(self.unknown_settings.with(&self.pool))));
        fields
    }

    pub(super) fn from_fields(fields: &Fields) -> Result<Self, String> {
        let settings = fields.get("pool").and_then(|json| serde_json::from_str(json).ok());
        let StoredSettings { pool, unknown: unknown_settings, unknown_generators } =
            StoredSettings::read(&settings.ok_or_else(|| fields::damaged("pool"))?)
                .map_err(|problems| format!("this sideflake cannot use its settings; upgrade it:{problems}"))?;
        // The minimums of a later version's generator may have another form.
        let generator_of = |name: &str| Some(name.strip_prefix("floor.")?.split('.').next()?.to_owned());
        let mut known = fields.clone();
        known.retain(|name, _| generator_of(name).is_none_or(|it| !unknown_generators.contains_key(it.as_str())));
        let ownership = fields::read(fields)?;
        let mut record = Self { pool, unknown_generators, unknown_settings, ownership, ..fields::read(&known)? };
        record.upgrade(fields)?;
        Ok(record)
    }

    pub fn is_pending(&self) -> bool {
        self.incarnation.as_deref() == Some(Self::PENDING)
    }

    pub fn is_copy(&self, version: &Version) -> bool {
        !self.is_pending() && version.is_copy(&self.incarnation)
    }

    /// What its sidecars issue from, so it must own all of that.
    pub fn used(&self) -> Share {
        Share::used_by(&self.pool, self.is_handed_over)
    }

    /// Whether it has given away machine IDs that it lists.
    pub fn is_retired(&self) -> bool {
        self.ownership.owned.among(&self.pool.machine_ids) != self.pool.machine_ids
    }

    pub fn lists(&self, address: &Address) -> bool {
        match address {
            Address::Pool | Address::Key | Address::Pulse => true,
            Address::Lease(machine) => self.pool.machine_ids.contains(*machine),
            Address::Counter(name, store) => self.counter_store(name) == Some(*store),
            Address::Mark(name) => self.counter_store(name) == Some(CounterStore::External),
        }
    }

    fn counter_store(&self, name: &Name) -> Option<CounterStore> {
        self.pool.generators.get(name)?.kind.counter_store()
    }

    /// What replaces a Lease that was read blank at `store_time`: a ceiling above any that the deleted one can have
    /// had, here or in a retired cluster. This record must have been read after the Lease.
    pub fn quarantine(&self, store_time: UnixMs) -> Lease {
        let reachable = store_time + self.longest_lease + self.largest_skew;
        Lease::unheld(self.ownership.freed.values().copied().fold(reachable, UnixMs::max))
    }

    pub fn minimum(&self, generator: &Name, lane: Lane) -> u64 {
        self.minimums.get(&(generator.clone(), lane)).copied().unwrap_or(0)
    }

    pub fn raise_to_minimums(&self, generator: &Name, counter: &mut Counter) {
        let minimums = self.minimums.iter().filter(|((name, _), _)| name == generator);
        minimums.for_each(|((_, lane), minimum)| counter.raise(*lane, *minimum));
    }

    /// The lowest value of a lane that is not known to be reserved or ruled out.
    pub fn lowest_free(&self, generator: &Name, kind: &BlockKind, counter: &Counter, lane: Lane) -> u64 {
        counter.next.get(&lane).copied().unwrap_or(0).max(self.minimum(generator, lane)).max(kind.blocks.start)
    }

    pub fn raise_minimum(&mut self, generator: &Name, lane: Lane, value: u64) {
        let minimum = self.minimums.entry((generator.clone(), lane)).or_default();
        *minimum = value.max(*minimum);
    }

    /// A generator that one of the `earlier` records has cannot be taken out, so it is not judged again.
    pub fn check_lost_codes<'a>(&self, earlier: impl IntoIterator<Item = &'a Self> + Clone) -> Result<(), String> {
        let mut generators = self.pool.generators.iter().filter(|(name, generator)| {
            let mut known = earlier.clone().into_iter().filter_map(|record| record.pool.generators.get(*name));
            !known.any(|known| known.is_defined_as(generator))
        });
        generators.try_for_each(|(name, generator)| self.lost_codes.check(&self.lost_code_lengths, name, generator))
    }

    /// Whether `key` is the one that this pool's codes were made with.
    pub fn check_key(&self, key: Option<PoolKey>) -> Result<PoolKey, String> {
        let cause = match key {
            Some(key) if key.fingerprint() == self.key_fingerprint => return Ok(key),
            Some(key) => format!("the stored key (fingerprint {}) is another key", key.fingerprint()),
            None => "the key is missing".to_owned(),
        };
        Err(format!(
            "{cause}: the pool's codes were made with the key of fingerprint {}, and any other would repeat them; \
             restore the pool's Secret from a backup, or run `sideflake recover` with an export",
            self.key_fingerprint
        ))
    }
}
