//! The flags that all commands share, and their defaults in a pod and elsewhere.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::exit::WrongInput;
use super::password;
use super::place::Place;
use crate::client::POD_SOCKET;
use crate::pool::Name;
use crate::store::{Credentials, Kubernetes, Local, PoolStore, Redis, Stores};

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Settings {
    /// Where the pool is kept [default: kubernetes in a pod, else a folder in the user's state folder]
    #[arg(long, global = true, env = "SIDEFLAKE_STORE", value_name = "kubernetes|DIR")]
    store: Option<PathBuf>,
    /// Whether `store` is from the command line, not from the environment.
    #[arg(skip)]
    pub has_store_flag: bool,
    /// The pool's name
    #[arg(long, global = true, env = "SIDEFLAKE_POOL", default_value = "default", value_name = "NAME")]
    pub pool: Name,
    /// The pool's namespace [default: the pod's, or the kubeconfig's]
    #[arg(long, global = true, env = "SIDEFLAKE_NAMESPACE", value_name = "NAME")]
    namespace: Option<Name>,
    /// The sidecar's socket [default: /run/sideflake/sideflake.sock in a pod, else a path of this user's]
    #[arg(long, global = true, env = "SIDEFLAKE_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// For generators that use Redis: redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS
    #[arg(long, global = true, env = "SIDEFLAKE_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
    /// State that Redis keeps every acknowledged write by other means than its append-only file
    #[arg(long, global = true, env = "SIDEFLAKE_REDIS_DURABLE", value_parser = switch)]
    redis_durable: bool,
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "true" => Ok(true),
        "false" | "" => Ok(false),
        _ => Err("write true or false"),
    }
}

/// In a pod, or in the image.
pub fn in_container() -> bool {
    env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        || env::var("SIDEFLAKE_CONTAINER").is_ok_and(|value| value == "true")
}

impl Settings {
    pub fn socket(&self) -> Result<PathBuf> {
        Ok(match &self.socket {
            Some(socket) => socket.clone(),
            None if in_container() => POD_SOCKET.into(),
            None => dirs::runtime_dir()
                .map_or_else(|| state_folder("--socket"), |folder| Ok(folder.join("sideflake")))?
                .join("sideflake.sock"),
        })
    }

    /// As in the chart's admin pod.
    pub fn names_kubernetes(&self) -> bool {
        self.store.as_deref() == Some(Path::new("kubernetes"))
    }

    /// For commands that change or export a pool. Whoever has a kubeconfig may mean either store.
    pub async fn chosen_stores(&self) -> Result<(Stores, Place)> {
        if self.store.is_some() || self.namespace.is_some() || in_container() || !has_kubeconfig() {
            return self.named_stores().await;
        }
        let arguments = password::arguments_to_paste();
        let (flags, rest) =
            arguments.split_at(arguments.iter().position(|text| text == "--").unwrap_or(arguments.len()));
        let with_store = |store: &str| [flags, &["--store".into(), store.into()], rest].concat().join(" ");
        Err(WrongInput(format!(
            "there is a kubeconfig, so say which store is meant, or set SIDEFLAKE_STORE.\n\
             For the cluster:\n  sideflake {}\nFor this machine:\n  sideflake {}",
            with_store("kubernetes"),
            with_store(&shlex::try_quote(&state_folder("--store")?.to_string_lossy())?)
        ))
        .into())
    }

    /// The flags that lead another command to the same pool, each after a space.
    pub fn flags_to_paste(&self) -> Result<String> {
        let flags = [
            ("store", self.store.as_ref().map(|store| store.to_string_lossy().into_owned())),
            ("namespace", self.namespace.as_ref().map(Name::to_string)),
            ("pool", Some(self.pool.to_string()).filter(|pool| pool != "default")),
        ];
        let given = flags.iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        given.map(|(flag, value)| Ok(format!(" --{flag} {}", shlex::try_quote(value)?))).collect()
    }

    pub async fn named_stores(&self) -> Result<(Stores, Place)> {
        let (stores, namespace) = self.stores().await?;
        let mut place = self.place(&stores, &namespace)?;
        if let PoolStore::Kubernetes(store) = &stores.pool {
            place.store += &format!(" of the cluster {}", store.cluster().await?);
        }
        Ok((stores, place))
    }

    pub fn place(&self, stores: &Stores, namespace: &str) -> Result<Place> {
        let (store, elsewhere) = match &stores.pool {
            PoolStore::Kubernetes(_) => (
                format!("namespace {namespace}"),
                self.namespace.is_none().then_some("For a pool in another namespace, add --namespace"),
            ),
            PoolStore::Local(store) => (
                format!("the folder {}", std::path::absolute(store.folder())?.display()),
                self.store.is_none().then_some("For a pool in a cluster, add --store kubernetes"),
            ),
        };
        Ok(Place { pool: self.pool.clone(), store, elsewhere })
    }

    /// The stores, and the pool's namespace; that is empty on a local store.
    pub async fn stores(&self) -> Result<(Stores, String)> {
        let (pool, namespace) = match self.store.as_deref() {
            _ if self.names_kubernetes() => self.kubernetes().await?,
            None if in_container() => self.kubernetes().await?,
            store => (self.local(store)?, String::new()),
        };
        let scope = if matches!(pool, PoolStore::Local(_)) { "local" } else { &namespace };
        let url = self.redis_url.as_deref().filter(|url| !url.trim().is_empty());
        let mut redis = url
            .map(|url| Redis::new(url, scope, &self.pool))
            .transpose()
            .map_err(|problem| WrongInput(problem.into()))?;
        if let Some(redis) = &mut redis {
            redis.is_stated_durable = self.redis_durable;
        }
        Ok((Stores { pool, redis, key_file: None }, namespace))
    }

    pub fn cluster(&self) -> Kubernetes {
        let credentials =
            if has_only_pod_credentials() { Credentials::ServiceAccount } else { Credentials::Kubeconfig };
        Kubernetes::new(credentials, self.namespace.as_ref().map(Name::to_string), self.pool.clone())
    }

    async fn kubernetes(&self) -> Result<(PoolStore, String)> {
        let store = self.cluster();
        let namespace = match store.namespace().await {
            // The sidecar goes on, to say on its socket and probes what is missing.
            Err(_) if has_only_pod_credentials() => String::new(),
            namespace => namespace?,
        };
        Ok((PoolStore::Kubernetes(Box::new(store)), namespace))
    }

    fn local(&self, store: Option<&Path>) -> Result<PoolStore> {
        // A slip here must not quietly give each pod a pool of its own.
        let is_slip = |store: &&Path| {
            let name = store.to_string_lossy().trim().to_lowercase();
            !name.contains('/') && (name.starts_with("kube") || name == "k8s" || in_container())
        };
        if let Some(store) = store.filter(is_slip) {
            let store = store.display();
            return Err(WrongInput(format!(
                "--store {store} is ambiguous: write kubernetes, or ./{store} for a folder"
            ))
            .into());
        }
        if self.namespace.is_some() && store.is_none() {
            return Err(WrongInput("--namespace is for a pool in Kubernetes; add --store kubernetes".into()).into());
        }
        Ok(PoolStore::Local(Local::new(
            &store.map_or_else(|| state_folder("--store"), |store| Ok(store.into()))?,
            &self.pool,
        )))
    }
}

fn has_only_pod_credentials() -> bool {
    in_container() && env::var_os("KUBECONFIG").is_none()
}

fn has_kubeconfig() -> bool {
    env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty())
        || dirs::home_dir().is_some_and(|home| home.join(".kube/config").exists())
}

/// `flag` is the one that would make it unnecessary.
fn state_folder(flag: &str) -> Result<PathBuf> {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir);
    Ok(folder.ok_or_else(|| WrongInput(format!("this user has no home folder; pass {flag}")))?.join("sideflake"))
}
