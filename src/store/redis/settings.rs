//! Whether a Redis is set up to keep every write that it acknowledges.

use std::collections::HashMap;

use redis::{Cmd, FromRedisValue, InfoDict};

use super::Redis;
use crate::record::StoreError;
use crate::store::Audit;

const POLICY: &str = "maxmemory-policy";
/// What puts each write on disk before its reply.
const ON_DISK: [(&str, &str); 3] =
    [("appendonly", "yes"), ("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];
const SAFE_POLICIES: &str = "noeviction or volatile-*";
const OR_STATE_IT: &str = "If the service keeps every acknowledged write by other means, say so with --redis-durable \
    (SIDEFLAKE_REDIS_DURABLE=true, or the chart's redis.durable)";

impl Redis {
    pub(in crate::store) async fn audit(&self) -> Result<Audit, StoreError> {
        let on_disk = if self.is_stated_durable { &[][..] } else { &ON_DISK };
        let names: Vec<_> = on_disk.iter().map(|(name, _)| *name).chain([POLICY]).collect();
        let settings = self.settings(&names).await?;

        let mut wrong = Vec::new();
        for (name, needed) in on_disk {
            match settings.get(name) {
                Some(value) if value != needed => wrong.push(format!("{name} is {value}, and must be {needed}")),
                None if *name == "appendonly" => wrong.push("it hides whether appendonly is on".to_owned()),
                _ => {}
            }
        }
        let way_out = if wrong.is_empty() { String::new() } else { format!(". {OR_STATE_IT}") };
        // Our keys never expire, so a volatile policy leaves them alone.
        let evicting =
            settings.get(POLICY).filter(|policy| *policy != "noeviction" && !policy.starts_with("volatile-"));
        wrong.extend(
            evicting.map(|policy| {
                format!("{POLICY} is {policy}, which evicts sideflake's keys, and must be {SAFE_POLICIES}")
            }),
        );
        let objection = (!wrong.is_empty()).then(|| {
            format!("this Redis can lose acknowledged writes and so repeat IDs: {}{way_out}", wrong.join("; "))
        });

        let mut warnings = Vec::new();
        let required = on_disk.iter().copied().chain([(POLICY, SAFE_POLICIES)]);
        let hidden = required.filter(|(name, _)| !settings.contains_key(name));
        let hidden: Vec<_> = hidden.map(|(name, needed)| format!("{name} {needed}")).collect();
        if !hidden.is_empty() {
            warnings.push(format!(
                "this Redis hides settings; check with its provider that it has {}, and that a failover loses no write",
                hidden.join(", ")
            ));
        }
        if !self.is_stated_durable
            && self.info("replication", "connected_slaves").await?.is_some_and(|count| count != "0")
        {
            warnings.push(
                "this Redis has replicas, so each write waits for all that are online; while it has fewer than now, its \
                 generators refuse, until they are back or `sideflake apply` has run again"
                    .into(),
            );
        }
        Ok(Audit { objection, warnings })
    }

    /// Those of the named settings that it shows: by `CONFIG`, or else by `INFO`, since managed services hide `CONFIG`.
    async fn settings<'a>(&self, names: &[&'a str]) -> Result<HashMap<&'a str, String>, StoreError> {
        // A failed login must not pass for hidden settings.
        redis::cmd("PING").exec_async(&mut self.connect().await?).await.map_err(|error| self.failure(&error))?;
        let mut settings = HashMap::new();
        for name in names {
            let config: Option<HashMap<String, String>> = self.ask(redis::cmd("CONFIG").arg("GET").arg(name)).await?;
            let value = match (config.and_then(|mut config| config.remove(*name)), *name) {
                (None, "appendonly") => {
                    self.info("persistence", "aof_enabled").await?.map(|on| if on == "1" { "yes" } else { "no" }.into())
                }
                (None, "maxmemory-policy") => self.info("memory", "maxmemory_policy").await?,
                (value, _) => value,
            };
            settings.extend(value.map(|value| (*name, value)));
        }
        Ok(settings)
    }

    async fn info(&self, section: &str, field: &str) -> Result<Option<String>, StoreError> {
        Ok(self.ask::<InfoDict>(redis::cmd("INFO").arg(section)).await?.and_then(|info| info.get(field)))
    }

    /// `None` if Redis refuses the command.
    async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<Option<T>, StoreError> {
        match command.query_async(&mut self.connect().await?).await {
            Err(error) if error.code().is_none() => Err(self.failure(&error)),
            reply => Ok(reply.ok()),
        }
    }
}
