//! The source's side of a move: it gives machine IDs and shards to one request, or takes them back by force.
//!
//! Every value that the source has reserved is below the exported `next`, and none that it will reserve is in a granted
//! shard. So a target that starts at `next` cannot meet it, nor any cluster that had the shard before.

use std::rc::Rc;

use super::{Admin, AdminError, Result, until_settled};
use crate::pool::{PoolFile, Share};
use crate::record::{Address, Counter, Export, Frozen, Record, Request};
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// With `freeze`, the grant has all of this cluster's shards.
    pub async fn export_for(&self, request: &Request, freeze: bool) -> Result<Export> {
        if request.source_retired && !freeze {
            return Err(AdminError::Invalid("the request retires this cluster for good; if so, add --freeze".into()));
        }
        until_settled(async || self.hand_over(Some(request), freeze).await).await?;
        let export = self.read_export(Some(request)).await?;
        check_unheld(&export)?;
        let granted = export.granted();
        let is_counted = |name, counter: &Counter| {
            export.record.pool.generators[name].kind.blocks().is_some() && counter.frozen.is_none()
        };
        match export.counters.iter().find(|(name, it)| is_counted(*name, it) && granted.overlaps(it.shard)) {
            None => Ok(export),
            Some((name, counter)) => Err(AdminError::Unsafe(format!(
                "{name} still counts in {} here; run `sideflake apply`, and export again",
                counter.shard
            ))),
        }
    }

    /// The record goes first. So an account that may write only counters freezes nothing, and an `apply` that adds a
    /// counter meanwhile loses its swap, and starts again from a frozen pool.
    pub(super) async fn hand_over(&self, request: Option<&Request>, freeze: bool) -> Result<()> {
        let (mut record, version) = self.own_record().await?;
        if let Some(reason) = record.unknown_generators.values().next() {
            return Err(AdminError::Unsafe(format!("nothing was frozen or given, because {reason}")));
        }
        // Nothing is frozen or given unless it can be exported, and imported.
        let mut trial = self.read_export(request).await?;
        if let Some(request) = request {
            let target = request.target_record().map_err(AdminError::Invalid)?;
            let own_token = record.ownership.request.as_ref().and_then(|nonce| Request::token_of(nonce, &version));
            if [&own_token, &record.ownership.imported].contains(&&Some(request.token.clone())) {
                return Err(AdminError::Unsafe("this very pool made the request; export in the other cluster".into()));
            }
            super::import::check_same_key(request.key_fingerprint.as_deref(), &trial.key)?;
            let pool = self.settings_for_target(&trial, &request.settings, target.as_ref())?.pool;
            let stays_frozen =
                target.as_ref().is_some_and(|it| it.is_handed_over) && (!freeze || record.is_handed_over);
            let named = request.settings.0.contains_key("shard").then_some(pool.shard);
            let wanted = Share::used_by(&pool, stays_frozen).with(&named.map(Share::of_shard).unwrap_or_default());
            let has = target.as_ref().map(|target| target.ownership.owned.clone()).unwrap_or_default();
            record.grant(request, &wanted, &has, freeze).map_err(AdminError::Unsafe)?;
            Rc::make_mut(&mut trial.record).ownership = record.ownership.clone();
            check_unheld(&trial)?;
            self.plan_import(&trial, &request.settings, target.as_ref())?;
        }
        record.is_handed_over |= request.is_none();
        let stored = self.swap(&Address::Pool, Some(version), Record::Pool(Rc::new(record.clone()))).await?.pool();
        // A counter in the external store may be that of the cluster that took over, so it is frozen only if needed.
        if record.is_handed_over && (request.is_none() || trial.granted().has_shards()) {
            self.freeze_counters(&stored, &record).await?;
        }
        Ok(())
    }

    /// Makes this cluster the owner of what `file` names, or else of what its pool lists, and ends a freeze if it then
    /// has its shard. Gives what it did not own.
    pub async fn take_back(&self, file: Option<&PoolFile>, force: bool) -> Result<Share> {
        until_settled(async || {
            let (mut record, version) = self.own_record().await?;
            let stored = Some((Rc::new(record.clone()), version));
            let (mut machine_ids, mut shard) = (record.pool.machine_ids.clone(), Some(record.pool.shard));
            if let Some(file) = file {
                let mut named = file.clone();
                named.0.retain(|key, _| key == "machine_ids" || key == "shard");
                let base = PoolFile::from(&record.pool);
                let pool = named.over(&base).check().map_err(|it| AdminError::Invalid(format!("--config:{it}")))?;
                machine_ids = if named.0.contains_key("machine_ids") { pool.machine_ids } else { Default::default() };
                shard = named.0.contains_key("shard").then_some(pool.shard);
            }
            let wanted = Share::of(&machine_ids, shard);
            if let Some(objection) = record.ownership.objection(&wanted).filter(|_| !force) {
                return Err(AdminError::Unsafe(format!(
                    "{objection}. If no other cluster has them, or will ever use or import them, add --force. Machine \
                     IDs then wait out a quarantine, and with a shard every counter is lost until `sideflake advance`"
                )));
            }
            let taken = record.ownership.owned.lack(&wanted);
            let time = self.read(&Address::Pool).await?.time.max((self.clock)().wall);
            let ceiling = record.quarantine(time).ceiling.unwrap_or(time);
            taken.among(&machine_ids).iter().for_each(|machine| record.ownership.free(machine, ceiling));
            record.ownership.gain(&taken);
            record.may_lack_generators |= taken.has_shards();
            record.is_handed_over &= !record.ownership.owned.covers(record.pool.shard);
            self.raise_leases(&stored, &record).await?;
            self.rewrite_counters(&stored, &record, |_, counter| {
                Ok(counter.map(|mut counter| {
                    counter.frozen.take_if(|why| *why == Frozen::Exported && !record.is_handed_over);
                    Counter { frozen: if taken.has_shards() { Some(Frozen::Lost) } else { counter.frozen }, ..counter }
                }))
            })
            .await?;
            self.store_record(&stored, None, &record).await?;
            Ok(taken)
        })
        .await
    }
}

/// A grant of machine IDs that the source lists is safe only above the last span that it will ever have.
fn check_unheld(export: &Export) -> Result<()> {
    if export.holders == 0 || export.granted().among(&export.record.pool.machine_ids).is_empty() {
        return Ok(());
    }
    Err(AdminError::Unsafe(format!(
        "machine_ids: {} are held, so this cluster cannot be retired yet; export again once `sideflake status` shows no \
         holder. A sidecar that was killed stays a holder for up to lease_duration",
        export.holders
    )))
}
