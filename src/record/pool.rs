//! The pool record: the settings, and what must be remembered of their history.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::fields::{self, Fields};
use super::stored_as::{comma_separated, is_default, label, millis, values};
use super::{Address, Counter, Lane, Lease, Lineage, Version};
use crate::id::key::PoolKey;
use crate::pool::{BlockKind, CounterStore, Name, Pool, StoredSettings, UnknownSettings};
use crate::time::UnixMs;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub floors: BTreeMap<(Name, Lane), u64>,
    #[serde(skip)]
    pub lineage: Lineage,
    /// `export --freeze` gave this pool's shard to another cluster.
    #[serde(skip)]
    pub is_handed_over: bool,
    /// `recover` had no pool file, so a generator that the next one adds may have issued IDs before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_lack_generators: bool,
    /// The lengths of the codes that a lost key made.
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
        Self {
            longest_lease: pool.lease_duration.max(previous.map_or(Duration::ZERO, |record| record.longest_lease)),
            largest_skew: pool.max_clock_skew.max(previous.map_or(Duration::ZERO, |record| record.largest_skew)),
            key_fingerprint: key.fingerprint(),
            incarnation: previous.and_then(|record| record.incarnation.clone()),
            created: previous.and_then(|record| record.created),
            floors: previous.map(|record| record.floors.clone()).unwrap_or_default(),
            lineage: previous.map(|record| record.lineage.clone()).unwrap_or_default(),
            is_handed_over: previous.is_some_and(|record| record.is_handed_over),
            may_lack_generators: previous.is_some_and(|record| record.may_lack_generators),
            lost_code_lengths: previous.map(|record| record.lost_code_lengths.clone()).unwrap_or_default(),
            unknown_generators: previous.map(|record| record.unknown_generators.clone()).unwrap_or_default(),
            unknown_settings: previous.map(|record| record.unknown_settings.clone()).unwrap_or_default(),
            pool,
        }
    }

    pub(super) fn to_fields(&self) -> Fields {
        let mut fields = fields::write(self);
        fields
            .insert("pool".into(), format!("{:#}", serde_json::Value::Object(self.unknown_settings.with(&self.pool))));
        fields.extend(self.lineage.to_fields(&self.pool, self.is_handed_over));
        fields
    }

    pub(super) fn from_fields(fields: &Fields) -> Result<Self, String> {
        let settings = fields.get("pool").and_then(|json| serde_json::from_str(json).ok());
        let StoredSettings { pool, unknown: unknown_settings, unknown_generators } =
            StoredSettings::read(&settings.ok_or_else(|| fields::damaged("pool"))?)
                .map_err(|problems| format!("this sideflake cannot use its settings; upgrade it:{problems}"))?;
        let (lineage, is_handed_over) = Lineage::from_fields(fields, &pool)?;
        // The floors of a later version's generator may have another form.
        let generator_of = |name: &str| Some(name.strip_prefix("floor.")?.split('.').next()?.to_owned());
        let mut known = fields.clone();
        known.retain(|name, _| generator_of(name).is_none_or(|it| !unknown_generators.contains_key(it.as_str())));
        Ok(Self { pool, unknown_generators, unknown_settings, lineage, is_handed_over, ..fields::read(&known)? })
    }

    pub fn is_pending(&self) -> bool {
        self.incarnation.as_deref() == Some(Self::PENDING)
    }

    pub fn is_copy(&self, version: &Version) -> bool {
        !self.is_pending() && version.is_copy(&self.incarnation)
    }

    pub fn hand_over(&mut self) {
        self.lineage.moves += u64::from(!self.is_handed_over);
        self.is_handed_over = true;
    }

    pub fn lists(&self, address: &Address) -> bool {
        match address {
            Address::Pool | Address::Key | Address::Pulse => true,
            Address::Lease(machine) => self.pool.machine_ids.contains(*machine),
            Address::Counter(name, store) => self.counter_store(name) == Some(*store),
            Address::Mark(name) => self.counter_store(name) == Some(CounterStore::Redis),
        }
    }

    fn counter_store(&self, name: &Name) -> Option<CounterStore> {
        self.pool.generators.get(name)?.kind.counter_store()
    }

    /// What replaces a Lease that was read blank at `store_time`: a ceiling above any that the deleted one can have
    /// had, here or in a retired cluster. This record must have been read after the Lease.
    pub fn quarantine(&self, store_time: UnixMs) -> Lease {
        let reachable = store_time + self.longest_lease + self.largest_skew;
        Lease::unheld(self.lineage.freed.values().copied().fold(reachable, UnixMs::max))
    }

    pub fn floor(&self, generator: &Name, lane: Lane) -> u64 {
        self.floors.get(&(generator.clone(), lane)).copied().unwrap_or(0)
    }

    /// The lowest value of a lane that is not known to be reserved or ruled out.
    pub fn lowest_free(&self, generator: &Name, kind: &BlockKind, counter: &Counter, lane: Lane) -> u64 {
        counter.next.get(&lane).copied().unwrap_or(0).max(self.floor(generator, lane)).max(kind.blocks.start)
    }

    pub fn raise_floor(&mut self, generator: &Name, lane: Lane, value: u64) {
        let floor = self.floors.entry((generator.clone(), lane)).or_default();
        *floor = value.max(*floor);
    }

    /// Codes of one length that two keys made collide by chance.
    pub fn check_code_lengths(&self, pool: &Pool) -> Result<(), String> {
        for (name, generator) in pool.generators.iter().filter(|(_, each)| each.kind.needs_key()) {
            let length = generator.kind.shape_and_deny().map(|(shape, _)| shape.length);
            if let Some(length) = length.filter(|length| self.lost_code_lengths.contains(length)) {
                return Err(format!(
                    "generators.{name}: a key that is lost made codes of {length} characters, and new ones could \
                     collide with them; take it out of the pool file, and add a generator with another name and length"
                ));
            }
        }
        Ok(())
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
