//! The Redis store. A generator is the hash `sideflake:{namespace}:{pool}:{generator}`: its counter's fields as JSON in
//! `#record`, and a field for each claimed code. So claims cannot vanish without the record that vouches for them.
//! `#mended` is the time of the last mend, and `#replicas` the number that `apply` saw.
//!
//! A history is a `master_replid`. The scripts do only what must be atomic: they compare, and then write.

macro_rules! script {
    ($file:literal) => {
        redis::Script::new(concat!(include_str!("prelude.lua"), include_str!($file)))
    };
}

mod settings;

use std::cell::RefCell;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, RedisError, Script, ScriptInvocation};

use super::causes::with_causes;
use crate::pool::Name;
use crate::record::{Amendment, Call, Claims, Fields, Outcome, Record, Reply, Seen, StoreError, Version};
use crate::reserve::CALL_TIMEOUT;
use crate::time::UnixMs;

const DAMAGED: &str = "it is damaged; delete it, then mend the generator with `sideflake advance`";
/// WAIT holds up the connection for every generator, and a request waits only a second.
const REPLICA_TIMEOUT_MS: u64 = 750;

/// What `answer` in prelude.lua gives after the replicas: the history, the record, the time, the mend and the claims.
type Answer = (String, Option<String>, (i64, i64), String, Option<(u64, Option<String>, bool, Option<Vec<String>>)>);

/// At the time of a write.
#[derive(Clone, Copy)]
pub struct Replicas {
    pub online: u32,
    /// By `apply`.
    pub counted: u32,
}

impl Replicas {
    /// How many must have the write before it counts. Any that is online may take over. And a primary that has been
    /// deposed has lost at least the replica that replaced it, so it confirms nothing. A freeze needs none, since it
    /// follows a failover, when replicas are scarce.
    pub fn needed_for(self, call: &Call) -> u32 {
        if call.is_freeze() { 0 } else { self.online.max(self.counted) }
    }
}

pub struct Redis {
    pub is_stated_durable: bool,
    client: Client,
    key_prefix: String,
    /// Dropped at every failure. The `redis` crate's connection manager would keep one that times out or leads to a
    /// demoted primary, and would never repeat a refused login.
    connection: RefCell<Option<MultiplexedConnection>>,
    /// Lets one caller connect for all.
    connecting: tokio::sync::Mutex<()>,
    swap: Script,
    claim: Script,
    list: Script,
    recount: Script,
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
            claim: script!("claim.lua"),
            list: script!("list.lua"),
            recount: script!("recount.lua"),
        })
    }

    pub(super) async fn call(&self, generator: &Name, call: &Call) -> Outcome {
        let key = format!("{}{generator}", self.key_prefix);
        let (history, text, (seconds, micros), mended, claims) = self.run(&self.script_for(&key, call), call).await?;
        let unusable = |problem: &str| StoreError::Unusable(format!("cannot use Redis key {key}: {problem}"));
        let parse = |text: String| {
            let mut fields: Fields = serde_json::from_str(&text).map_err(|_| unusable(DAMAGED))?;
            fields.remove("nonce");
            let record = Record::from_fields(call.address(), &fields).map_err(|problem| unusable(&problem))?;
            let (revision, unknown_fields) = (format!("{history} {text}").into(), record.unknown_among(&fields));
            Ok((record, Version { revision, unknown_fields, ..Version::default() }))
        };
        let mended = mended.parse().map_err(|_| unusable(DAMAGED))?;
        Ok(Reply {
            found: text.map(parse).transpose()?,
            time: UnixMs(seconds * 1000 + micros / 1000),
            history: (!history.is_empty()).then(|| history.into()),
            claims: claims.map(|(total, newest, has_witnesses, codes)| Claims {
                seen: Seen { mended, total, newest },
                has_witnesses,
                codes,
            }),
        })
    }

    fn script_for(&self, key: &str, call: &Call) -> ScriptInvocation<'_> {
        fn revision(version: &Option<Version>) -> &str {
            version.as_ref().map_or("", |version| &version.revision)
        }
        let mut script = match call {
            Call::Read(_) | Call::Swap { .. } => self.swap.key(key),
            Call::Claim(..) => self.claim.key(key),
            Call::Amend(_, Amendment::List { .. }) => self.list.key(key),
            Call::Amend(_, Amendment::CountReplicas) => self.recount.key(key),
        };
        match call {
            Call::Read(_) | Call::Amend(_, Amendment::CountReplicas) => {}
            Call::Swap { expected, record, .. } => {
                // The text is part of the version, so no two writes may be alike.
                let mut fields = record.to_fields_over(expected.as_ref());
                fields.insert("nonce".into(), format!("{:032x}", rand::random::<u128>()));
                script.arg(revision(expected)).arg(serde_json::json!(fields).to_string()).arg(!call.is_freeze());
            }
            Call::Claim(_, claim) => {
                script.arg(revision(&claim.expected)).arg(claim.mended).arg(claim.total);
                script.arg(&claim.witnesses.each_ref().map(|code| code.as_deref().unwrap_or_default()));
                script.arg(claim.code_length);
                for order in &claim.orders {
                    let owner = order.owner.as_ref().map_or(&[][..], |digest| digest);
                    script.arg(order.wanted).arg(owner).arg(order.allowed).arg(&order.candidates);
                }
            }
            Call::Amend(_, Amendment::List { history, codes, mended }) => {
                let mended = mended.map(|time| time.to_string()).unwrap_or_default();
                script.arg(history.as_deref().unwrap_or_default()).arg(mended).arg(codes);
            }
        }
        script
    }

    async fn run(&self, script: &ScriptInvocation<'_>, call: &Call) -> Result<Answer, StoreError> {
        let was_connected = self.connection.borrow().is_some();
        let mut result = run_and_confirm(script, call, self.connect().await?).await;
        // Redis may have restarted since the last call. Every script is safe to repeat: at worst a range is lost.
        if was_connected && result.as_ref().is_err_and(RedisError::is_connection_dropped) {
            self.connection.take();
            result = run_and_confirm(script, call, self.connect().await?).await;
        }
        match result {
            Ok(confirmed) => confirmed.map_err(|share| self.too_few_replicas(&share)),
            Err(error) => match error.code().zip(error.detail()) {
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

/// WAIT covers only the writes of its own connection, so both use the same. The inner error says how many did confirm.
async fn run_and_confirm(
    script: &ScriptInvocation<'_>,
    call: &Call,
    mut connection: MultiplexedConnection,
) -> Result<Result<Answer, String>, RedisError> {
    let (replicas, value): (Option<(u32, u32)>, Answer) = script.invoke_async(&mut connection).await?;
    let needed = replicas.map_or(0, |(online, counted)| Replicas { online, counted }.needed_for(call));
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
