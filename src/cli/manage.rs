//! The commands that change or carry a pool.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
use jiff::civil::Date;

use super::exit::WrongInput;
use super::{Settings, input, print, print_to_stderr};
use crate::admin::{self, Admin, AdminError, Advanced, ApplyOptions, Report, Target};
use crate::clock;
use crate::id::code::Shape;
use crate::id::key::PoolKey;
use crate::pool::{CounterStore, Name, Pool, PoolFile, value};
use crate::record::Frozen;
use crate::refusal::quoted;
use crate::store::Stores;

const MAX_EXPORT_BYTES: usize = 4 * 1024 * 1024;

/// Create or extend the pool. Safe to repeat, to interrupt and to run twice at once
#[derive(Args)]
#[command(after_help = "Example:\n  sideflake apply --config pool.yaml --store kubernetes --namespace shop --dry-run")]
pub struct Apply {
    /// The pool file, or - for standard input
    #[arg(long, env = "SIDEFLAKE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Check and show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Fail if the pool does not exist
    #[arg(long)]
    no_create: bool,
}

impl Apply {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let file = input::pool_file(self.config.as_deref())?;
        let (stores, _) = settings.stores().await?;
        let report = apply(&stores, &file, ApplyOptions { dry_run: self.dry_run, no_create: self.no_create }).await?;
        let outcome = match (report.created, report.changes.is_empty(), self.dry_run) {
            (true, _, true) => "would be created",
            (true, _, false) => "is created",
            (_, true, _) => "is up to date",
            (.., true) => "would be changed",
            (.., false) => "is changed",
        };
        print_report(&settings.pool, outcome, &report)
    }
}

pub fn admin(stores: &Stores) -> Admin<'_, Stores> {
    Admin { store: stores, clock: &clock::now }
}

pub async fn apply(stores: &Stores, file: &PoolFile, options: ApplyOptions) -> Result<Report, AdminError> {
    let stored = admin(stores).find_pool().await?;
    let planned = file.resolve(stored.as_ref().map(|(record, _)| &record.pool), clock::wall())?;
    let warning = check_redis(stores, &planned.pool).await?;
    let mut report = admin(stores).apply(file, &PoolKey(rand::random()), options).await?;
    report.warnings.extend(warning);
    Ok(report)
}

async fn check_redis(stores: &Stores, pool: &Pool) -> Result<Option<String>, AdminError> {
    let Some((name, _)) =
        pool.generators.iter().find(|(_, each)| each.kind.counter_store() == Some(CounterStore::Redis))
    else {
        return Ok(None);
    };
    let redis = stores.redis().map_err(|error| AdminError::Invalid(format!("generators.{name}: {error}")))?;
    redis.check_durability().await?.map_err(AdminError::Unsafe)
}

fn print_report(pool: &Name, outcome: &str, report: &Report) -> Result<()> {
    report.warnings.iter().for_each(|warning| print_to_stderr(format_args!("warning: {warning}")));
    print(format_args!("pool {pool} {outcome}"))?;
    report.changes.iter().try_for_each(|change| print(format_args!("  {change}")))
}

/// Raise a counter and thaw it. It is never lowered
///
/// To mend a lost or lowered counter, stop the pool's sidecars first: this command cannot know which blocks they
/// still hold.
#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
#[command(
    after_help = "Examples:\n  sideflake advance row --to 5000000\n  sideflake advance code --past-ids codes.txt"
)]
pub struct Advance {
    generator: Name,
    /// No value below this one will be issued
    #[arg(long, group = "target", value_name = "N", value_parser = |text: &str| value::number(text, 0..=u64::MAX))]
    to: Option<u64>,
    /// A file of IDs, one a line, that will not be issued again; - for standard input
    #[arg(long, group = "target", value_name = "FILE")]
    past_ids: Option<PathBuf>,
    /// For a dated generator, the day that --to is for [default: today]
    #[arg(long, conflicts_with = "past_ids", value_name = "DATE", value_parser = value::date)]
    day: Option<Date>,
}

impl Advance {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, _) = settings.stores().await?;
        let (admin, name) = (admin(&stores), &self.generator);
        let record = admin.pool().await?;
        let checked = record.pool.generators.get(name).and_then(|generator| generator.kind.checked_shape());
        let advanced = match (&self.past_ids, checked) {
            (Some(path), None) => admin.advance(name, Target::PastIds(&mut input::ids(path)?)).await?,
            (None, None) => admin.advance(name, Target::To { value: self.to.unwrap_or(0), day: self.day }).await?,
            (path, Some(shape)) if path.is_some() || self.to == Some(0) => {
                let codes = path.as_ref().map_or(Ok(Vec::new()), |path| read_codes(path, name, shape))?;
                stores.redis()?.register_listed(name, &codes).await?;
                admin.advance(name, Target::To { value: 0, day: None }).await?;
                return print(format_args!("{name}: {} codes are marked as taken", codes.len()));
            }
            (_, Some(_)) => {
                return Err(WrongInput(format!("{name} has no counter; list its codes with --past-ids")).into());
            }
        };
        warn_of_held_blocks(&advanced);
        advanced.counter.next.iter().try_for_each(|(day, next)| match day {
            Some(day) => print(format_args!("{name}: next is {next} on {day}")),
            None => print(format_args!("{name}: next is {next}")),
        })
    }
}

fn read_codes(path: &Path, name: &Name, shape: &Shape) -> Result<Vec<String>, WrongInput> {
    let mut codes = Vec::new();
    for entry in input::ids(path)? {
        let (line, code) = entry.map_err(WrongInput)?;
        shape.read(&code).map_err(|problem| {
            WrongInput(format!("line {line}: {} is not a code of {name}: {problem}", quoted(&code)))
        })?;
        codes.push(shape.alphabet.normalise(&code).into_owned());
    }
    if codes.is_empty() {
        return Err(WrongInput(format!("the file lists no IDs; if {name} never issued one, use --to 0")));
    }
    Ok(codes)
}

fn warn_of_held_blocks(advanced: &Advanced) {
    print_to_stderr(match advanced.was_frozen {
        Some(Frozen::Exported) => {
            "warning: this counter was frozen by an export; a cluster that imported it into the same shard must stop issuing from it"
        }
        _ if advanced.was_lost || advanced.was_frozen.is_some() => {
            "warning: this command cannot know which blocks sidecars still hold. Mending starts with stopping them all; \
             if any is running, stop the sidecars now and advance past the IDs issued since"
        }
        _ => {
            "note: running sidecars drop the lower values that they hold at their next renewal; stop the sidecars first if none may be issued"
        }
    });
}

/// Write the pool's generators, counters and key, for `import`. The result is a secret
#[derive(Args)]
#[command(
    after_help = "Example:\n  sideflake export --freeze --output pool.export --store kubernetes --namespace shop"
)]
pub struct Export {
    /// Stop this pool's counters, so that the target can take over its shard
    #[arg(long)]
    freeze: bool,
    /// A new file that only its owner can read [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, _) = settings.stores().await?;
        let Some(path) = &self.output else {
            let text = admin(&stores).export(self.freeze).await?.to_json();
            // As after `> file`, where the shell has made the file readable by all.
            if rustix::fs::fstat(std::io::stdout())
                .is_ok_and(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_file())
            {
                rustix::fs::fchmod(std::io::stdout(), rustix::fs::Mode::from_raw_mode(0o600)).ok();
            }
            print_to_stderr("warning: the export holds the pool's key; treat it as a secret");
            return print(text);
        };
        // Made first, so that a bad path freezes nothing.
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path).map_err(|error| {
            WrongInput(format!("cannot create {}: {error}; give --output a new file", path.display()))
        })?;
        let export = admin(&stores).export(self.freeze).await.inspect_err(|_| drop(std::fs::remove_file(path)))?;
        writeln!(file, "{}", export.to_json())
            .and_then(|()| file.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))?;
        print_to_stderr(format_args!("{} holds the pool's key; treat it as a secret", path.display()));
        Ok(())
    }
}

/// Create or raise this pool from an export. Run it before the first `apply`
#[derive(Args)]
#[command(
    after_help = "Example:\n  printf 'machine_ids: 256-511\\nshard: 1/2\\n' | sideflake import pool.export --config - --store kubernetes"
)]
pub struct Import {
    /// The export, or - for standard input
    file: PathBuf,
    /// A pool file with this cluster's own machine_ids and shard
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// No sidecar will ever run at the source again, so its machine IDs may be used here
    #[arg(long)]
    source_retired: bool,
}

impl Import {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let source = admin::Export::from_json(&input::text(&self.file, MAX_EXPORT_BYTES)?)
            .map_err(|problem| WrongInput(format!("cannot import {}: {problem}", self.file.display())))?;
        let own = input::pool_file(self.config.as_deref())?;
        let (stores, _) = settings.stores().await?;
        let mut warning = check_redis(&stores, &source.record.pool).await?;
        if let Ok(added) = own.check() {
            warning = check_redis(&stores, &added).await?.or(warning);
        }
        let mut report = admin(&stores).import(&source, &own, self.source_retired).await?;
        report.warnings.extend(warning);
        print_report(&settings.pool, "is imported", &report)
    }
}
