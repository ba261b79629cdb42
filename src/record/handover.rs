//! What a move does to the source's record, and to the target's.

use super::{Export, Lane, Ownership, PoolRecord, Request};
use crate::pool::{Name, Shard, Share};

impl PoolRecord {
    /// Gives `request` what this cluster owns of `wanted`. The target `has` a share already, which must cover the rest.
    pub fn grant(&mut self, request: &Request, wanted: &Share, has: &Share, freeze: bool) -> Result<(), String> {
        let mut grant = self.ownership.grants.get(&request.token).cloned().unwrap_or_default();
        // Its token may have been spent, and then nobody could import a larger grant.
        if request.asked_ms <= grant.asked_ms {
            if freeze && !grant.froze {
                return Err(
                    "this request was answered before, without --freeze; make a new one with `sideflake import \
                            --request`"
                        .into(),
                );
            }
            return Ok(());
        }
        let asked = match (request.source_retired, freeze) {
            (true, _) => Share::all(),
            (false, true) => wanted.with(&Share::of_shard(Shard::WHOLE)),
            (false, false) => wanted.clone(),
        };
        let given = self.ownership.owned.common(&asked);
        let left = self.ownership.owned.without(&given);
        let used = self.ownership.owned.common(&Share::used_by(&self.pool, self.is_handed_over || freeze));
        let in_use = left.lack(&used);
        if !request.source_retired && !in_use.is_empty() {
            return Err(still_used(&in_use, self.pool.shard));
        }
        grant.share = grant.share.with(&given);
        if let Some(objection) = self.ownership.objection(&has.with(&grant.share).lack(wanted)) {
            return Err(format!("{objection}. Ask for others in the target's --config, or ask their owner"));
        }
        (grant.to, grant.asked_ms, grant.froze) = (request.target.clone(), request.asked_ms, grant.froze || freeze);
        self.ownership.owned = left;
        self.is_handed_over |= freeze;
        if !grant.share.is_empty() {
            self.ownership.grants.insert(request.token.clone(), grant);
        }
        Ok(())
    }

    /// Takes over the grant of `export`, and all that keeps it safe. Each field that stays behind says why.
    pub fn receive(&mut self, export: &Export) {
        let Self {
            longest_lease,
            largest_skew,
            ownership,
            lost_codes,
            lost_code_lengths,
            unknown_settings,
            // The caller has laid these over the target's settings, and compared the keys.
            pool: _,
            unknown_generators: _,
            key_fingerprint: _,
            // Through `Export::reached` and `Export::may_lack_generators`.
            minimums: _,
            may_lack_generators: _,
            // These are about the source's own store and counters.
            incarnation: _,
            created: _,
            is_handed_over: _,
        } = &*export.record;
        let Ownership { owned: kept, freed, grants: _, request: _, imported: _ } = ownership;
        let granted = export.granted();

        // After a move by 0.2.0, both may think that they own what neither uses. The source keeps it.
        self.ownership.owned = self.ownership.owned.without(kept);
        self.ownership.gain(&granted);
        self.ownership.request = None;
        self.ownership.imported = export.request.as_ref().map(|request| request.token.clone());
        self.is_handed_over &= !(granted.has_shards() && self.ownership.owned.covers(self.pool.shard));
        for machine in granted.among(&freed.keys().copied().collect()).iter() {
            self.ownership.free(machine, freed[&machine]);
        }
        for machine in granted.among(&export.record.pool.machine_ids).iter() {
            self.ownership.free(machine, export.ceiling);
        }
        // A quarantine here must also outlast what the source reserved.
        self.longest_lease = self.longest_lease.max(*longest_lease);
        self.largest_skew = self.largest_skew.max(*largest_skew);
        self.may_lack_generators |= export.may_lack_generators();
        self.lost_codes.extend(lost_codes);
        self.lost_code_lengths.extend(lost_code_lengths);
        for (key, value) in &unknown_settings.of_pool {
            self.unknown_settings.of_pool.entry(key).or_insert_with(|| value.clone());
        }
        for name in export.counters.keys() {
            export.reached(name).for_each(|(lane, value)| self.raise_minimum(name, lane, value));
        }
    }

    /// No force thaws a counter in a shard that was granted, since the target's values are not known here.
    pub fn check_thaw(&self) -> Result<(), String> {
        let Some(grant) = self.ownership.grants.values().find(|grant| grant.share.overlaps(self.pool.shard)) else {
            return Ok(());
        };
        Err(format!(
            "an export gave this pool's shard to {}; advance it there, or move back with `sideflake import --request`. \
             If that cluster is gone, see `sideflake import --take-back`",
            grant.to
        ))
    }

    /// Adds what a later record of the same cluster has given away.
    pub fn catch_up_with(&mut self, later: &Self) {
        let same = later.ownership.grants.iter().filter(|_| later.incarnation == self.incarnation);
        for (token, grant) in same {
            if self.ownership.grants.get(token).is_none_or(|known| known.asked_ms < grant.asked_ms) {
                self.ownership.owned = self.ownership.owned.without(&grant.share);
                self.ownership.grants.insert(token.clone(), grant.clone());
                self.is_handed_over |= grant.froze;
            }
        }
    }
}

impl Export {
    /// The values that the target must not go below. The source's counter may lag behind its minimums.
    pub fn reached(&self, name: &Name) -> impl Iterator<Item = (Lane, u64)> {
        let mut counter = self.counters.get(name).cloned();
        counter.iter_mut().for_each(|counter| self.record.raise_to_minimums(name, counter));
        counter.into_iter().flat_map(|counter| counter.next)
    }
}

fn still_used(in_use: &Share, shard: Shard) -> String {
    let mut ways = Vec::new();
    if in_use.has_shards() {
        ways.push(match shard.halves() {
            Some([kept, other]) => format!(
                "For two live clusters, apply `shard: {kept}` here, and ask for `shard: {other}`. For a move, add --freeze."
            ),
            None => "Ask for another shard, or add --freeze.".into(),
        });
    }
    if !in_use.without(&Share::of_shard(Shard::WHOLE)).is_empty() {
        ways.push("Ask for other machine_ids, or stop its sidecars for good and ask with --source-retired.".into());
    }
    format!("nothing was given, because this cluster still uses {in_use}. {}", ways.join(" "))
}
