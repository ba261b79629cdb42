//! `sideflake decode` and `sideflake bound`. They ask the sidecar, unless the command line names a pool file or a store,
//! or there is no sidecar and the environment names Kubernetes as the store.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::exit::WrongInput;
use super::output::{print, print_to_stderr};
use super::settings::Settings;
use super::{input, manage};
use crate::client::{Client, Contents};
use crate::id::code::Coder;
use crate::pool::{GeneratorSpec, Name};

#[derive(Args)]
struct Subject {
    generator: String,
    /// Take the generator from this pool file, and ask no sidecar. --store does the same with the stored pool
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Subject {
    /// `None` if the sidecar is to be asked. The coder needs the key, which only a store has.
    async fn definition(&self, settings: &Settings, needs_coder: bool) -> Result<Option<Definition>> {
        let uses_store = settings.has_store_flag || settings.names_kubernetes() && !settings.socket()?.exists();
        if self.config.is_none() && !uses_store {
            return Ok(None);
        }
        let name: Name = self.generator.parse().map_err(WrongInput)?;
        if let Some(path) = &self.config {
            let pool = input::pool_file(Some(path))?
                .check()
                .map_err(|problems| WrongInput(format!("the pool file {} is not valid:{problems}", path.display())))?;
            let spec = pool.generator(&name).map_err(WrongInput)?.clone();
            return Ok(Some(Definition { name, spec, coder: None }));
        }
        let (stores, place) = settings.named_stores().await?;
        let (spec, coder) = place.name_in(manage::admin(&stores).definition(&name, needs_coder).await)?;
        Ok(Some(Definition { name, spec, coder }))
    }
}

struct Definition {
    name: Name,
    spec: GeneratorSpec,
    coder: Option<Coder>,
}

/// Show what IDs hold, as one JSON object a line
#[derive(Args)]
#[command(after_help = "Examples:
  sideflake decode snowflake $(sideflake next snowflake --count 3)
  sideflake decode snowflake 132058419044548686 --config pool.yaml")]
pub struct Decode {
    #[command(flatten)]
    subject: Subject,
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

impl Decode {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut ids = self.ids.iter().map(|id| id.trim());
        let Some(Definition { name, spec, coder }) = self.subject.definition(settings, true).await? else {
            let mut client = Client::new(settings.socket()?);
            for id in ids {
                print(serde_json::to_string(&client.decode(&self.subject.generator, id).await?)?)?;
            }
            return Ok(());
        };
        if spec.kind.needs_key() && coder.is_none() {
            print_to_stderr("note: only the pool's key tells a code's counter; for that, use --store");
        }
        ids.try_for_each(|id| {
            let decoded = spec.decode(&name, id, coder.as_ref()).map_err(|refusal| WrongInput(refusal.detail))?;
            print(serde_json::to_string(&Contents::from(decoded))?)
        })
    }
}

/// Show the lowest ID that a time can have, for range queries and partitions
#[derive(Args)]
#[command(after_help = "Examples:
  sideflake bound snowflake 2026-07-01
  sideflake bound snowflake 2026-07-01T09:30:00+02:00 --config pool.yaml")]
pub struct Bound {
    #[command(flatten)]
    subject: Subject,
    /// A date, a date and time, or Unix milliseconds. Without an offset it is UTC
    time: String,
}

impl Bound {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        print(match self.subject.definition(settings, false).await? {
            Some(Definition { name, spec, .. }) => {
                spec.bound(&name, &self.time).map_err(|refusal| WrongInput(refusal.detail))?
            }
            None => Client::new(settings.socket()?).bound::<String>(&self.subject.generator, &self.time).await?,
        })
    }
}
