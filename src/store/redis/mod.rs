//! The Redis store. A generator is one hash: its counter record in the field `#record`, and a field for each registered
//! code. So registrations cannot vanish without the record that vouches for them.
//!
//! A write counts only once it is on as many replicas as the generator has ever seen, which is the field `#replicas`. A
//! primary that has been deposed has lost at least the replica that replaced it, so it confirms nothing.

macro_rules! script {
    ($file:literal) => {
        redis::Script::new(concat!(include_str!("prelude.lua"), include_str!($file)))
    };
}

mod register;
mod settings;

use std::cell::RefCell;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, FromRedisValue, RedisError, Script, ScriptInvocation};
pub use register::{CodeOrder, Registered, Registration};

use super::causes::with_causes;
use crate::pool::Name;
use crate::record::{Call, Fields, Frozen, Outcome, Record, Reply, StoreError, Version};
use crate::reserve::CALL_TIMEOUT;
use crate::time::UnixMs;

const DAMAGED: &str = "it is damaged; delete it, then mend the generator with `sideflake advance`";
const ANY_HISTORY: &str = "";
/// WAIT holds up the connection for every generator, and a request waits only a second.
const REPLICA_TIMEOUT_MS: u64 = 750;

pub enum Answer<T> {
    Given(T),
    /// Nothing was done, because Redis has this `master_replid` and not the caller's. It may have lost writes.
    NewHistory(String),
}

impl<T> Answer<T> {
    fn try_map<U>(self, change: impl FnOnce(T) -> Result<U, StoreError>) -> Result<Answer<U>, StoreError> {
        Ok(match self {
            Self::Given(value) => Answer::Given(change(value)?),
            Self::NewHistory(history) => Answer::NewHistory(history),
        })
    }
}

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
            swap: script!("swap.lua"),
            register: script!("register.lua"),
        })
    }

    pub(super) async fn call(&self, generator: &Name, call: &Call) -> Outcome {
        match self.call_in(ANY_HISTORY, generator, call).await? {
            Answer::Given(reply) => Ok(reply),
            Answer::NewHistory(_) => unreachable!("any history will do"),
        }
    }

    /// Makes the call only if Redis has this `history`.
    pub async fn call_in(&self, history: &str, generator: &Name, call: &Call) -> Result<Answer<Reply>, StoreError> {
        let key = self.key(generator);
        let mut script = self.swap.key(&key);
        script.arg(history);
        if let Call::Swap { expected, record, .. } = call {
            // The text is the version, so no two writes may be alike.
            let mut fields = record.to_fields_over(expected.as_ref());
            fields.insert("nonce".into(), format!("{:032x}", rand::random::<u128>()));
            // It follows a failover, when replicas are scarce, and nothing is issued on the strength of it.
            let is_freeze = matches!(record, Record::Counter(Some(counter)) if counter.frozen == Some(Frozen::Lost));
            script
                .arg(expected.as_ref().map_or("", |version| &version.revision))
                .arg(serde_json::json!(fields).to_string())
                .arg(!is_freeze);
        }
        let parse = |text: String| {
            let mut fields: Fields = serde_json::from_str(&text).map_err(|_| DAMAGED.to_owned())?;
            fields.remove("nonce");
            let record = Record::from_fields(call.address(), &fields)?;
            let unknown_fields = record.unknown_among(&fields);
            Ok((record, Version { revision: text.into(), unknown_fields, ..Version::default() }))
        };
        self.run(&script).await?.try_map(|(text, (seconds, micros)): (Option<String>, (i64, i64))| {
            Ok(Reply {
                found: text.map(parse).transpose().map_err(|problem: String| unusable(&key, &problem))?,
                time: UnixMs(seconds * 1000 + micros / 1000),
            })
        })
    }

    /// Forgets the replicas that the generator has seen and that are gone.
    pub async fn recount_replicas(&self, generator: &Name) -> Result<(), StoreError> {
        self.run_once(script!("recount.lua"), generator).await
    }

    fn key(&self, generator: &Name) -> String {
        format!("{}{generator}", self.key_prefix)
    }

    async fn run_once(&self, script: Script, generator: &Name) -> Result<(), StoreError> {
        self.run::<()>(script.key(self.key(generator)).arg(ANY_HISTORY)).await.map(drop)
    }

    async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<Answer<T>, StoreError> {
        let was_connected = self.connection.borrow().is_some();
        let mut result = run_and_confirm(script, self.connect().await?).await;
        // Redis may have restarted since the last call. Every script is safe to repeat: at worst a range is lost.
        if was_connected && result.as_ref().is_err_and(RedisError::is_connection_dropped) {
            self.connection.take();
            result = run_and_confirm(script, self.connect().await?).await;
        }
        match result {
            Ok(Ok(value)) => Ok(Answer::Given(value)),
            Ok(Err(share)) => Err(self.too_few_replicas(&share)),
            Err(error) => match error.code().zip(error.detail()) {
                Some(("HISTORY", history)) => Ok(Answer::NewHistory(history.into())),
                Some(("REPLICAS", share)) => Err(self.too_few_replicas(share)),
                _ => Err(self.failure(&error)),
            },
        }
    }

    fn too_few_replicas(&self, share: &str) -> StoreError {
        // It may be a deposed primary, and the address may lead to the new one by now.
        self.connection.take();
        StoreError::Unavailable(format!(
            "Redis at {} can confirm a write on only {share} replicas; bring the others back, or, if they are gone for \
             good and this is the primary, run `sideflake apply`",
            self.client.get_connection_info().addr()
        ))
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

/// Each script gives the number of replicas that must confirm it, then its result. WAIT covers only the writes of its own
/// connection, so both use the same. The inner error says how many did confirm.
async fn run_and_confirm<T: FromRedisValue>(
    script: &ScriptInvocation<'_>,
    mut connection: MultiplexedConnection,
) -> Result<Result<T, String>, RedisError> {
    let (needed, value): (u32, T) = script.invoke_async(&mut connection).await?;
    let confirmed: u32 = match needed {
        0 => 0,
        _ => redis::cmd("WAIT").arg(needed).arg(REPLICA_TIMEOUT_MS).query_async(&mut connection).await?,
    };
    Ok(if confirmed < needed { Err(format!("{confirmed} of {needed}")) } else { Ok(value) })
}

/// A bare `/`, `?` or `#` in a password ends the host early, so a part of the password would be shown as the address.
fn splits_password(url: &str) -> bool {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    rest.split_once(['/', '?', '#']).is_some_and(|(host, after)| !host.is_empty() && after.contains('@'))
}

fn unusable(key: &str, problem: &str) -> StoreError {
    StoreError::Unusable(format!("cannot use Redis key {key}: {problem}"))
}
