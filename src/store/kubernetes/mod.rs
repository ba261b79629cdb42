//! The Kubernetes store. It only gets and puts objects by name, so that a Role can confine it to one pool.
#![allow(clippy::disallowed_types)]

mod connect;
mod denial;
mod pause;
mod releases;

use std::cell::RefCell;
use std::time::{Duration, UNIX_EPOCH};

use http::{Method, Request, StatusCode, header};
use http_body_util::BodyExt;
use kube::Client;
use kube::client::Body;
use serde_json::Value;

use super::causes::with_causes;
use super::manifest::{self, Location};
use super::stamp::MANAGER;
use crate::clock;
use crate::pool::Name;
use crate::record::{Call, Outcome, Reply, StoreError};
use crate::time::UnixMs;
pub use connect::Credentials;
use denial::Denied;
use pause::Pause;

pub struct Kubernetes {
    credentials: Credentials,
    namespace: Option<String>,
    pool: Name,
    client: RefCell<Option<Client>>,
    pause: Pause,
}

impl Kubernetes {
    /// Credentials are loaded on use, so that a sidecar without any can wait and say why.
    pub fn new(credentials: Credentials, namespace: Option<String>, pool: Name) -> Self {
        Self { credentials, namespace, pool, client: RefCell::new(None), pause: Pause::default() }
    }

    pub async fn namespace(&self) -> Result<String, StoreError> {
        match &self.namespace {
            Some(namespace) => Ok(namespace.clone()),
            None => self.default_namespace().await,
        }
    }

    /// The namespace of the pod that this process runs in, which need not be the pool's.
    pub async fn pod_namespace(&self) -> Option<String> {
        match self.credentials {
            Credentials::ServiceAccount => self.default_namespace().await.ok(),
            Credentials::Kubeconfig => None,
        }
    }

    pub async fn cluster(&self) -> Result<String, StoreError> {
        connect::cluster(self.credentials).await
    }

    /// Calls fail unsent for this long, because the API server has asked for a pause.
    pub(super) fn pause_left(&self) -> Duration {
        self.pause.left()
    }

    async fn client(&self) -> Result<Client, StoreError> {
        if let Some(client) = self.client.borrow().clone() {
            return Ok(client);
        }
        let client = connect::connect(self.credentials).await?;
        self.client.replace(Some(client.clone()));
        Ok(client)
    }

    pub(super) async fn call(&self, call: &Call) -> Outcome {
        let (client, namespace) = (self.client().await?, self.namespace().await?);
        let location = Location::of(&self.pool, call.address());
        let object = format!("{} {namespace}/{}", location.kind, location.name);
        let unavailable = |cause: &str| StoreError::Unavailable(format!("the API server failed on {object} ({cause})"));
        let unanswered = |error: kube::Error| {
            StoreError::Unavailable(format!(
                "the API server gave no answer on {object} ({}); check that it is up and that network policy allows it",
                with_causes(&error)
            ))
        };
        // Held back here instead, a swap could go out later than the readings that it rests on allow.
        if !self.pause_left().is_zero() {
            return Err(StoreError::Unavailable(format!(
                "the API server has asked for a pause (429 or 503 with Retry-After), so {object} must wait; check its load"
            )));
        }
        let request =
            self.request(call, &location, &namespace).map_err(|error| StoreError::Unusable(error.to_string()))?;
        let (head, body) = client.send(request).await.map_err(unanswered)?.into_parts();
        self.pause.note(&head);
        let body = body.collect().await.map_err(unanswered)?.to_bytes();
        // A proxy's answer, or a 429, may be plain text.
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = body["message"].as_str().unwrap_or_default().to_owned();

        let found = match (head.status, call) {
            (StatusCode::OK | StatusCode::CREATED, _) if body["kind"] == location.kind => Some(
                manifest::read(call.address(), body)
                    .map_err(|problem| StoreError::Unusable(format!("cannot use {object}: {problem}")))?,
            ),
            (StatusCode::NOT_FOUND, Call::Read(_)) if body["reason"] == "NotFound" => None,
            (StatusCode::NOT_FOUND, Call::Swap { expected: Some(_), .. }) | (StatusCode::CONFLICT, _) => {
                return Err(StoreError::Conflict);
            }
            // How a creating PUT learns that the Lease exists.
            (StatusCode::UNPROCESSABLE_ENTITY, _) if message.contains("resourceVersion") => {
                return Err(StoreError::Conflict);
            }
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                let denied = Denied { call, location: &location, namespace: &namespace };
                return Err(StoreError::Forbidden(denied.explain(head.status, &message)));
            }
            (StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY, _)
                if !message.is_empty() =>
            {
                return Err(StoreError::Unusable(format!("the API server refused {object}: {message}")));
            }
            (status, _) => return Err(unavailable(format!("{status} {message}").trim_end())),
        };
        let date = head.headers.get(header::DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let time =
            date.and_then(|date| date.duration_since(UNIX_EPOCH).ok()).ok_or_else(|| unavailable("no Date header"))?;
        Ok(Reply::new(found, UnixMs(0) + time))
    }

    fn request(&self, call: &Call, location: &Location, namespace: &str) -> http::Result<Request<Body>> {
        let collection = location.collection(namespace);
        let named = format!("{collection}/{}", location.name);
        let (method, uri, body) = match call {
            Call::Read(_) | Call::Claim(..) | Call::Amend(..) => (Method::GET, named, Vec::new()),
            Call::Swap { address, expected, record } => {
                let body = manifest::write(&self.pool, address, expected.as_ref(), record, clock::wall()).to_string();
                // A Role cannot confine POST by name, and PUT creates only Leases.
                let posts = expected.is_none() && location.kind != "Lease";
                let (method, path) = if posts { (Method::POST, collection) } else { (Method::PUT, named) };
                // Or it would be taken from the user agent, which a proxy may replace.
                (method, format!("{path}?fieldManager={MANAGER}"), body.into())
            }
        };
        Request::builder()
            .method(method)
            .uri(uri)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("sideflake/", env!("CARGO_PKG_VERSION")))
            .body(body.into())
    }
}
