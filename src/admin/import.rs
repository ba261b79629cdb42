//! The target's side of a move: it asks with a token, and takes only the export that was made for it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::apply::{Plan, Report};
use super::{Admin, AdminError, Result, until_settled};
use crate::id::key::PoolKey;
use crate::pool::{CounterStore, PoolFile, Resolved};
use crate::record::{Address, Export, PoolRecord, Record, Reply, Request};
use crate::store::Store;

const FRESH_FOR: Duration = Duration::from_hours(24);
const NO_TOKEN: &str = "this export is a backup, and nothing would stop a second cluster from importing it too. To move \
    the pool, have the source answer a request:\n\
    \x20 sideflake import --request --config own.yaml >request.json  # here\n\
    \x20 sideflake export --for request.json --output export.json    # at the source; for a move, add --freeze\n\
    \x20 sideflake import export.json                                # here\n\
    If the source is gone for good, `sideflake recover` brings it back from this backup";

impl<S: Store> Admin<'_, S> {
    /// The token stays the same until an import spends it. `nonce` is random, and `target` names this pool's place.
    pub async fn request(
        &self,
        settings: &PoolFile,
        source_retired: bool,
        target: &str,
        nonce: u128,
    ) -> Result<Request> {
        let last_nonce = Cell::new(nonce);
        until_settled(async || {
            let mut reply = self.read(&Address::Pool).await?;
            let mut record = self.checked(&reply.clone().pool()).await?;
            if token_in(&reply).is_none() {
                // An earlier attempt may have stored its nonce unawares, and an import may have spent it since.
                last_nonce.update(|nonce| nonce.wrapping_add(1));
                let nonce = format!("{:032x}", last_nonce.get());
                let next = record.as_mut().map_or(Record::Request(nonce.clone()), |record| {
                    record.ownership.request = Some(nonce);
                    Record::Pool(Rc::new(record.clone()))
                });
                reply = self.swap(&Address::Pool, reply.version(), next).await?;
            }
            Ok(Request {
                sideflake_request: Request::FORMAT,
                token: token_in(&reply).ok_or(AdminError::NoPool)?,
                target: target.into(),
                asked_ms: (self.clock)().wall,
                settings: settings.clone(),
                source_retired,
                key_fingerprint: match &record {
                    Some(record) => Some(record.key_fingerprint.clone()),
                    None => self.read(&Address::Key).await?.key().map(|key| key.fingerprint()),
                },
                record: record.map(|record| Record::Pool(Rc::new(record)).to_fields()),
            })
        })
        .await
    }

    /// `own` is laid over the request's pool file. `source_retired` only checks that the request said so.
    pub async fn import(&self, export: &Export, own: &PoolFile, source_retired: bool) -> Result<Report> {
        let request = export.request.as_ref().ok_or_else(|| AdminError::Unsafe(NO_TOKEN.into()))?;
        if source_retired && !request.source_retired {
            return Err(AdminError::Invalid("give --source-retired to `import --request`, and export again".into()));
        }
        until_settled(async || {
            let reply = self.read(&Address::Pool).await?;
            let (token, version) = (token_in(&reply), reply.version());
            let stored = reply.pool();
            let previous = self.checked(&stored).await?;
            if let Some(record) = previous.as_ref().filter(|it| it.ownership.imported.as_ref() == Some(&request.token))
            {
                // A repeated export freezes a counter again that both clusters have in one external store.
                self.settle_counters(&stored, &record.pool, record.is_handed_over, Some(export)).await?;
                return Ok(Report { pool: record.pool.clone(), created: false, changes: vec![], warnings: vec![] });
            }
            if token.as_ref() != Some(&request.token) {
                return Err(AdminError::Unsafe(format!(
                    "this export was made for another request, of {}, and only that may take it, once. Ask anew with \
                     `sideflake import --request`. To bring back a pool that was lost, run `sideflake recover`",
                    request.target
                )));
            }
            let plan = self.plan_import(export, &own.over(&request.settings), previous.as_ref())?;
            self.check_codes_shared(export).await?;
            self.install(&stored, Plan { source: Some(export), request: version, ..plan }, &export.key, false).await
        })
        .await
    }

    /// The target's file, over the source's generators. An empty target inherits the other settings too.
    pub(super) fn settings_for_target(
        &self,
        export: &Export,
        own: &PoolFile,
        previous: Option<&PoolRecord>,
    ) -> Result<Resolved> {
        // Nothing here could raise the counter of such a generator.
        let unknown_here = previous.into_iter().flat_map(|record| &record.unknown_generators);
        let exported = unknown_here.filter(|(name, _)| export.record.pool.generators.contains_key(*name));
        if let Some((_, reason)) = export.record.unknown_generators.iter().chain(exported).next() {
            return Err(AdminError::Unsafe(reason.clone()));
        }
        let mut inherited = PoolFile::from(&export.record.pool);
        inherited.0.retain(|key, _| key == "generators" || previous.is_none() && key != "restores");
        self.resolve(&own.over(&inherited), previous)
    }

    /// Reads no store, so the source can try it out.
    pub(super) fn plan_import(
        &self,
        export: &Export,
        own: &PoolFile,
        previous: Option<&PoolRecord>,
    ) -> Result<Plan<'static>> {
        let Resolved { pool, mut changes, mut warnings } = self.settings_for_target(export, own, previous)?;
        // The request's file need not be the whole pool file.
        warnings.retain(|warning| !warning.contains("the file leaves it out"));
        let mut problems = export.record.pool.unsafe_generator_changes(&pool);
        let counted = previous.iter().flat_map(|it| &it.pool.generators).filter(|(_, it)| it.kind.blocks().is_some());
        for (name, _) in
            counted.filter(|(name, _)| export.may_lack_generators() && !export.counters.contains_key(*name))
        {
            problems.0.push(format!("generators.{name}: the source may have had it before a restore; apply it there"));
        }
        let mut record = PoolRecord::new(pool, &export.key, previous);
        if previous.is_none() {
            record.ownership.owned = Default::default();
        }
        record.receive(export);
        problems.0.extend(record.ownership.check(&record.used()).err());
        problems.0.extend(record.check_lost_codes(previous.into_iter().chain([&*export.record])).err());
        if !problems.0.is_empty() {
            return Err(AdminError::Unsafe(format!("at the target, this import could repeat IDs:{problems}")));
        }
        warnings.extend(record.is_handed_over.then(|| "this pool stays frozen, as it has not got its shard".into()));
        changes.push(format!("granted: {}", export.granted()));
        Ok(Plan { record, changes, warnings, source: None, request: None })
    }

    /// A target that is rolled back to its request would take the same export again, and start over.
    pub async fn check_may_create(&self, export: &Export) -> Result<()> {
        let reply = self.read(&Address::Pool).await?;
        let waits = matches!(reply.found, Some((Record::Request(_), _))) && export.request.is_some();
        match export.time.filter(|time| waits && reply.time.since(*time) > FRESH_FOR) {
            None => Ok(()),
            Some(time) => Err(AdminError::Unsafe(format!(
                "this export is from {time}, over a day ago, and a pool that was made from it before may have issued \
                 IDs since. If none was, add --create"
            ))),
        }
    }

    async fn check_codes_shared(&self, export: &Export) -> Result<()> {
        for (name, generator) in &export.record.pool.generators {
            let address = Address::Counter(name.clone(), CounterStore::External);
            if generator.kind.checked_shape().is_some() && self.read(&address).await?.counter().is_none() {
                return Err(AdminError::Unsafe(format!(
                    "the codes that {name} has claimed are not in this Redis; use the source's Redis, pool name and namespace"
                )));
            }
        }
        Ok(())
    }
}

fn token_in(reply: &Reply) -> Option<String> {
    match reply.found.as_ref()? {
        (Record::Request(nonce), version) => Request::token_of(nonce, version),
        (Record::Pool(record), version) => Request::token_of(record.ownership.request.as_ref()?, version),
        _ => None,
    }
}

pub(super) fn check_same_key(targets: Option<&str>, key: &PoolKey) -> Result<()> {
    if targets.is_none_or(|fingerprint| fingerprint == key.fingerprint()) {
        return Ok(());
    }
    Err(AdminError::Unsafe(
        "key: the target has another key than the source, so their codes could collide; import before the first \
         `apply`, or under a new --pool"
            .into(),
    ))
}
