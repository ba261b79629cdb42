//! What a Redis tells of its own set-up.

use std::collections::HashMap;

use redis::{Cmd, FromRedisValue, InfoDict};

use super::Redis;
use crate::record::StoreError;

impl Redis {
    /// Those of the named settings that it shows: by `CONFIG`, or else by `INFO`, since managed services hide `CONFIG`.
    pub async fn settings<'a>(&self, names: &[&'a str]) -> Result<HashMap<&'a str, String>, StoreError> {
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

    pub async fn has_replicas(&self) -> Result<bool, StoreError> {
        Ok(self.info("replication", "connected_slaves").await?.is_some_and(|count| count != "0"))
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
