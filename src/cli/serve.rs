//! `sideflake serve`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use tokio::net::TcpListener;
use tracing::{Level, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::exit::WrongInput;
use super::output::print_to_stderr;
use super::settings::{Settings, in_container};
use super::signals::termination;
use super::{input, manage};
use crate::admin::ApplyOptions;
use crate::metrics::Metrics;
use crate::pool::{Name, Pool};
use crate::runtime::Sidecar;
use crate::serve::{self, Socket};
use crate::store::{KeyFile, PoolStore, Stores};

/// Run the sidecar
#[derive(Args)]
#[command(
    after_help = "Examples:\n  sideflake serve\n  sideflake serve --store ./ids --config pool.yaml --socket ./ids.sock"
)]
pub struct Serve {
    /// A pool file to apply first; only for a local store
    #[arg(long, env = "SIDEFLAKE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read the pool's key from this file, such as its mounted Secret, and not from the store
    #[arg(long, env = "SIDEFLAKE_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The generators to keep ready and to wait for at the start; others are fetched on first use [default: all]
    #[arg(long, env = "SIDEFLAKE_GENERATORS", value_name = "NAME,...", value_delimiter = ',', value_parser = listed_name)]
    generators: Vec<ListedName>,
    /// Keep no generator ready, and hold the pool's pulse, so that a pool with no app running is never silent
    #[arg(long, env = "SIDEFLAKE_PULSE_ONLY", conflicts_with = "generators")]
    pulse_only: bool,
    /// For /metrics, /livez and /readyz [default: port 9463, on all interfaces in a pod, else on 127.0.0.1]
    #[arg(long, env = "SIDEFLAKE_METRICS_ADDR", value_name = "HOST:PORT")]
    metrics_addr: Option<String>,
    /// [default: json in a pod, else text]
    #[arg(long, env = "SIDEFLAKE_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

/// A sidecar whose listeners are open, for `serve::run`.
pub struct Bound {
    pub sidecar: Rc<Sidecar>,
    pub socket: Socket,
    pub metrics: TcpListener,
    local_pool: Option<Pool>,
}

impl Serve {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        self.start_logging(Level::INFO);
        let (shutdown, path) = (termination()?, settings.socket()?);
        let bound = self.bind(settings, &path).await?;
        if let Some(pool) = bound.local_pool.filter(|_| self.log_format() == LogFormat::Text) {
            suggest_request(&pool, &path)?;
        }
        Ok(serve::run(bound.sidecar, bound.socket, bound.metrics, shutdown).await?)
    }

    pub fn start_logging(&self, level: Level) {
        let layer =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        let layer = match self.log_format() {
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
            LogFormat::Text => layer.with_ansi(std::io::stderr().is_terminal()).boxed(),
        };
        // The libraries would log a line for each failed call.
        tracing_subscriber::registry().with(layer).with(Targets::new().with_target("sideflake", level)).init();
    }

    pub async fn bind(&self, settings: &Settings, path: &Path) -> Result<Bound> {
        let (stores, namespace) = settings.stores().await?;
        let socket = Socket::bind(path)?;
        let listener = serve::bind_metrics(self.metrics_addr.as_deref(), in_container()).await.with_context(|| {
            format!(
                "cannot listen on {} (pass another --metrics-addr HOST:PORT)",
                self.metrics_addr.as_deref().unwrap_or("port 9463")
            )
        })?;
        let local_pool = self.prepare_local_pool(&stores).await?;
        // Only now, because applying a local pool needs the store's own key.
        let stores = Stores { key_file: self.key_file.clone().map(KeyFile), ..stores };

        // A pod without credentials goes on, to say so on its socket and probes.
        let cluster = if let PoolStore::Kubernetes(store) = &stores.pool { store.cluster().await.ok() } else { None };
        let (metrics, named) = (listener.local_addr()?, Some(&namespace).filter(|name| !name.is_empty()));
        info!(socket = %path.display(), %metrics, pool = %settings.pool, namespace = named, cluster, "serving");
        let (pod, place) = (pod_name(&stores).await, settings.place(&stores, &namespace)?);
        let named: BTreeSet<_> = self.generators.iter().flatten().cloned().collect();
        let wanted = (self.pulse_only || !named.is_empty()).then_some(named);
        let metrics = Metrics::new(settings.pool.as_str(), &namespace)?;
        let sidecar = Sidecar::new(place.pool, &place.store, stores, metrics, &pod, wanted);
        Ok(Bound { sidecar, socket, metrics: listener, local_pool })
    }

    fn log_format(&self) -> LogFormat {
        self.log_format.unwrap_or(if in_container() { LogFormat::Json } else { LogFormat::Text })
    }

    async fn prepare_local_pool(&self, stores: &Stores) -> Result<Option<Pool>> {
        let PoolStore::Local(local) = &stores.pool else {
            let misplaced =
                "in Kubernetes, sidecars read the pool record; drop --config and run `sideflake apply --config FILE`";
            return if self.config.is_some() { Err(WrongInput(misplaced.into()).into()) } else { Ok(None) };
        };
        info!(store = %local.folder().display(), "IDs are unique among the sidecars that share this folder");
        if let (None, Some((record, _))) = (&self.config, manage::admin(stores).find_pool().await?) {
            return Ok(Some(record.pool.clone()));
        }
        let file = input::pool_file(self.config.as_deref())?;
        let report = manage::apply(stores, &file, ApplyOptions::default()).await?;
        report.changes.iter().for_each(|change| info!("applied {change}"));
        report.warnings.iter().for_each(|warning| warn!("{warning}"));
        Ok(Some(report.pool))
    }
}

fn suggest_request(pool: &Pool, socket: &Path) -> Result<()> {
    let takes_no_content = pool.in_service().filter(|(_, each)| !each.kind.takes_content());
    if let Some((name, _)) = takes_no_content.max_by_key(|(name, _)| name.as_str() == "snowflake") {
        let socket = std::path::absolute(socket)?;
        let socket = shlex::try_quote(socket.to_str().unwrap_or_default())?;
        print_to_stderr(format_args!("\nTry it:\n  curl --unix-socket {socket} http://localhost/v1/ids/{name}\n"));
    }
    Ok(())
}

/// With its namespace, since the pods of several namespaces may share a pool.
async fn pod_name(stores: &Stores) -> String {
    let name =
        std::env::var("POD_NAME").unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into());
    let namespace = if let PoolStore::Kubernetes(store) = &stores.pool { store.pod_namespace().await } else { None };
    namespace.map_or(name.clone(), |namespace| format!("{namespace}/{name}"))
}

/// Empty for a pod without the annotation, whose variable is set all the same.
type ListedName = Option<Name>;

fn listed_name(text: &str) -> Result<ListedName, String> {
    Some(text.trim()).filter(|name| !name.is_empty()).map(str::parse).transpose()
}
