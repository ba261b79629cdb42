//! Turns credentials into a client of the API server.

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

use crate::record::StoreError;
use crate::store::causes::with_causes;

#[derive(Clone, Copy, Debug)]
pub enum Credentials {
    ServiceAccount,
    Kubeconfig,
}

pub(super) async fn connect(credentials: Credentials) -> Result<Client, StoreError> {
    let mut config = load(credentials).await.map_err(StoreError::Unusable)?;
    // A silent retry would hide that a write's outcome is unknown.
    config.default_retry = false;
    let client = if config.proxy_url.is_some() { Client::try_from(config) } else { direct(config) };
    client
        .map_err(|error| StoreError::Unusable(format!("cannot set up the Kubernetes client: {}", with_causes(&error))))
}

/// The API server's address, after the kubeconfig's name for it. A login in the address is left out.
pub(super) async fn cluster(credentials: Credentials) -> Result<String, StoreError> {
    let url = load(credentials).await.map_err(StoreError::Unusable)?.cluster_url;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let context = match credentials {
        Credentials::Kubeconfig => Kubeconfig::read().ok().and_then(|file| file.current_context),
        Credentials::ServiceAccount => None,
    };
    let context = context.map(|context| format!("{context} ")).unwrap_or_default();
    Ok(format!("{context}at {}{port}", url.host().unwrap_or_default()))
}

async fn load(credentials: Credentials) -> Result<Config, String> {
    match credentials {
        Credentials::ServiceAccount => Config::incluster().map_err(|error| {
            format!(
                "no access to the Kubernetes API ({}); mount a service account token as the Helm chart's volumes do",
                with_causes(&error)
            )
        }),
        Credentials::Kubeconfig => Config::from_kubeconfig(&KubeConfigOptions::default()).await.map_err(|error| {
            let cause = match error {
                // The parser's message may quote the file, which holds credentials.
                KubeconfigError::Parse(_) => "it is not a valid kubeconfig".to_owned(),
                error => with_causes(&error),
            };
            format!("cannot load the kubeconfig ({cause}); check KUBECONFIG")
        }),
    }
}

/// kube's own client leaves Nagle's algorithm on, which holds each connection's first request for 40 ms. This one has
/// no time-outs, since callers set their own.
fn direct(config: Config) -> kube::Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(
            legacy::Client::builder(TokioExecutor::new()).build(config.rustls_https_connector_with_connector(tcp)?),
        );
    Ok(Client::new(service, config.default_namespace))
}
