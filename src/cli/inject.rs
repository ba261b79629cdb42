//! `sideflake inject`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::exit::WrongInput;
use super::input;
use super::output::print_to_stderr;
use super::settings::Settings;
use crate::inject::{Definition, inject};
use crate::pool::Name;

const MAX_BYTES: usize = 64 * 1024 * 1024;

/// Add the sidecar to the workloads in Kubernetes manifests, and print them
///
/// The sidecar is that of the chart's release for --pool in --namespace. A workload that has it already gets the
/// release's current one. A pod template in any other kind of object gets it if it is annotated sideflake/inject:
/// "true". The input may have up to 64 MiB, and each document up to 8 MiB.
#[derive(Args)]
#[command(
    after_help = "Example:\n  sideflake inject app.yaml --namespace ids --into shop | kubectl apply -n shop -f -"
)]
pub struct Inject {
    /// The manifests, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The namespace of workloads that name none [default: the kubeconfig's; with --from, the release's]
    #[arg(long, value_name = "NAMESPACE")]
    into: Option<Name>,
    /// Read the sidecar from the output of `helm template` for sideflake's chart, not from the cluster
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The release to read, if several share the pool
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// Accept accounts that the release does not list, because you bind them to its Roles yourself
    #[arg(long)]
    any_account: bool,
}

impl Inject {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (definition, default_namespace) = self.definition(settings).await?;
        let namespace = self.into.as_ref().map_or(default_namespace, Name::to_string);
        let injected = inject(&input::exact_text(&self.file, MAX_BYTES)?, &definition, &namespace)
            .map_err(|problem| WrongInput(format!("cannot add the sidecar: {problem}")))?;
        // An error, since a warning is lost when Helm runs this as a post-renderer.
        if !injected.missing_clients.is_empty() && !self.any_account {
            return Err(WrongInput(format!(
                "the pods would never start, because their accounts may not use pool {}, or not the generators that \
                 they name. Add these to `clients` in the values of release {} in namespace {}, and upgrade \
                 it:\n  - {}\n\
                 If the workloads are for another namespace, name it with --into.",
                settings.pool,
                definition.release(),
                definition.namespace(),
                injected.missing_clients.join("\n  - ")
            ))
            .into());
        }
        if injected.notes.is_empty() {
            print_to_stderr("warning: the input has no workload");
        }
        injected.notes.iter().for_each(print_to_stderr);
        Ok(std::io::stdout().write_all(injected.stream.as_bytes())?)
    }

    /// The sidecar, and the default for `--into`.
    async fn definition(&self, settings: &Settings) -> Result<(Definition, String)> {
        let find = |stream: &str, source: &str| {
            Definition::find(stream, settings.pool.as_str(), self.release.as_deref())
                .map_err(|problem| WrongInput(format!("cannot take the sidecar from {source}: {problem}")))
        };
        if let Some(path) = &self.from {
            if path == Path::new("-") && self.file == *path {
                return Err(WrongInput("standard input cannot hold both the manifests and --from".into()).into());
            }
            let definition = find(&input::exact_text(path, MAX_BYTES)?, &path.display().to_string())?;
            let namespace = definition.namespace().to_owned();
            return Ok((definition, namespace));
        }
        let cluster = settings.cluster();
        let list = cluster.sidecar_definitions().await.context("no release could be read, and --from names no file")?;
        let source = format!("--namespace {} of the cluster {}", cluster.namespace().await?, cluster.cluster().await?);
        Ok((find(&list, &source)?, cluster.default_namespace().await?))
    }
}
