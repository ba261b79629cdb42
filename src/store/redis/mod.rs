//! The Redis store. A generator is one hash: its counter record in the field `#record`, and a field for each registered
//! code. So registrations cannot vanish without the record that vouches for them.

mod register;
mod settings;

use std::cell::RefCell;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, FromRedisValue, RedisError, Script, ScriptInvocation};
pub use register::{RegisterError, Registration, Seen};

use super::with_causes;
use crate::pool::Name;
use crate::record::{Call, Fields, Outcome, Record, Reply, StoreError, Version};
use crate::reserve::CALL_TIMEOUT;
use crate::time::UnixMs;

const DAMAGED: &str = "it is damaged; delete it, then mend the generator with `sideflake advance`";

pub struct Redis {
    /// The operator's word that it keeps every acknowledged write, whatever its settings say.
    pub is_stated_durable: bool,
    client: Client,
    key_prefix: String,
    /// Dropped at every failure. The `redis` crate's connection manager would keep one that times out or leads to a
    /// demoted primary, and would never repeat a refused login.
    connection: RefCell<Option<MultiplexedConnection>>,
    /// Lets one caller connect for all.
    connecting: tokio::sync::Mutex<()>,
    swap: Script,
    register: Script,
}

impl Redis {
    /// `scope` keeps apart the pools of different namespaces. The error never holds the URL, which has the password.
    pub fn new(url: &str, scope: &str, pool: &Name) -> Result<Self, &'static str> {
        let client = Client::open(url.trim()).ok().filter(|_| !splits_password(url)).ok_or(
            "the Redis URL is not valid; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, \
             with the password percent-encoded",
        )?;
        Ok(Self {
            is_stated_durable: false,
            client,
            key_prefix: format!("sideflake:{scope}:{pool}:"),
            connection: RefCell::new(None),
            connecting: tokio::sync::Mutex::new(()),
            swap: Script::new(include_str!("swap.lua")),
            register: Script::new(include_str!("register.lua")),
        })
    }

    pub(super) async fn call(&self, generator: &Name, call: &Call) -> Outcome {
        let key = self.key(generator);
        let mut script = self.swap.key(&key);
        if let Call::Swap { expected, record, .. } = call {
            // The text is the version, so no two writes may be alike.
            let mut fields = record.to_fields_over(expected.as_ref());
            fields.insert("nonce".into(), format!("{:032x}", rand::random::<u128>()));
            script
                .arg(expected.as_ref().map_or("", |version| &version.revision))
                .arg(serde_json::json!(fields).to_string());
        }
        let (text, (seconds, micros)): (Option<String>, (i64, i64)) = self.run(&script).await?;
        let parse = |text: String| {
            let mut fields: Fields = serde_json::from_str(&text).map_err(|_| DAMAGED.to_owned())?;
            fields.remove("nonce");
            let record = Record::from_fields(call.address(), &fields)?;
            let unknown_fields = record.unknown_among(&fields);
            Ok((record, Version { incarnation: "".into(), revision: text.into(), unknown_fields }))
        };
        Ok(Reply {
            found: text.map(parse).transpose().map_err(|problem: String| unusable(&key, &problem))?,
            time: UnixMs(seconds * 1000 + micros / 1000),
        })
    }

    fn key(&self, generator: &Name) -> String {
        format!("{}{generator}", self.key_prefix)
    }

    async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T, StoreError> {
        let was_connected = self.connection.borrow().is_some();
        let mut result = script.invoke_async(&mut self.connect().await?).await;
        // Redis may have restarted since the last call. Both scripts are safe to repeat: at worst a range is lost.
        if was_connected && result.as_ref().is_err_and(RedisError::is_connection_dropped) {
            self.connection.take();
            result = script.invoke_async(&mut self.connect().await?).await;
        }
        result.map_err(|error| self.failure(&error))
    }

    async fn connect(&self) -> Result<MultiplexedConnection, StoreError> {
        let _turn = self.connecting.lock().await;
        if let Some(connection) = self.connection.borrow().clone() {
            return Ok(connection);
        }
        // Shorter than the caller's time-out, so that a dead connection is noticed here and dropped.
        let timeout = Some(CALL_TIMEOUT - Duration::from_secs(1));
        let config = AsyncConnectionConfig::new().set_connection_timeout(timeout).set_response_timeout(timeout);
        let connection = self
            .client
            .get_multiplexed_async_connection_with_config(&config)
            .await
            .map_err(|error| self.failure(&error))?;
        self.connection.replace(Some(connection.clone()));
        Ok(connection)
    }

    fn failure(&self, error: &RedisError) -> StoreError {
        if error.code() == Some("CONFLICT") {
            return StoreError::Conflict;
        }
        // After a failover the address may lead to another server.
        self.connection.take();
        let address = self.client.get_connection_info().addr();
        let cause = with_causes(error);
        // Redis quotes the arguments of a command that it does not know, and those of HELLO hold the password.
        let cause = cause.split(", with args beginning with").next().unwrap_or_default();
        let failed = |advice: &str| format!("Redis at {address} failed ({cause}); {advice}");
        let is_tls = matches!(address, ConnectionAddr::TcpTls { .. });
        // While connecting, the client passes on the text of NOAUTH without its code.
        let is_login =
            error.kind() == redis::ErrorKind::AuthenticationFailed || cause.to_lowercase().contains("authenticat");
        match error.code() {
            code if is_login || matches!(code, Some("NOAUTH" | "WRONGPASS")) => {
                StoreError::Forbidden(failed("check the user and password in the Redis URL"))
            }
            Some("NOPERM") => StoreError::Forbidden(failed("check the ACL of the user in the Redis URL")),
            Some("WRONGTYPE") => StoreError::Unusable(failed("another program uses a sideflake:* key")),
            Some("MOVED" | "ASK") => StoreError::Unusable(failed("Redis Cluster is not supported")),
            Some("OOM") => StoreError::Unavailable(failed("raise its maxmemory")),
            _ if is_tls && (cause.contains("certificate") || cause.contains("PEM")) => StoreError::Unavailable(failed(
                "check that SSL_CERT_FILE names its CA, and that its certificate names the URL's host",
            )),
            _ => StoreError::Unavailable(failed("check that it is up, reachable and the primary")),
        }
    }
}

/// A bare `/`, `?` or `#` in a password ends the host early, so a part of the password would be shown as the address.
fn splits_password(url: &str) -> bool {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    rest.split_once(['/', '?', '#']).is_some_and(|(host, after)| !host.is_empty() && after.contains('@'))
}

fn unusable(key: &str, problem: &str) -> StoreError {
    StoreError::Unusable(format!("cannot use Redis key {key}: {problem}"))
}
