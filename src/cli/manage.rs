//! The commands that change or carry a pool.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};

use super::exit::WrongInput;
use super::input;
use super::output::{print, print_to_stderr};
use super::place::Place;
use super::settings::Settings;
use crate::admin::{Admin, AdminError, ApplyOptions, Creation, Report};
use crate::clock;
use crate::id::key::PoolKey;
use crate::pool::{Name, PoolFile, value};
use crate::store::Stores;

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
    /// The day of the first install [default: today]. That holds only until the day has ended, so it may stay in Git.
    /// `always` is for pools that are thrown away
    #[arg(long, value_name = "DATE", value_parser = leave, conflicts_with = "no_create")]
    create: Option<Option<Creation>>,
    /// Fail if the pool does not exist
    #[arg(long)]
    no_create: bool,
}

impl Apply {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, place) = settings.chosen_stores().await?;
        let file = input::pool_file(self.config.as_deref())?;
        let creation = match self.create {
            Some(leave) => leave.unwrap_or(Creation::Today),
            None if self.no_create => Creation::Forbidden,
            None => Creation::Unstated,
        };
        let options = ApplyOptions { dry_run: self.dry_run, creation };
        let report = place.name_in(apply(&stores, &file, options).await)?;
        let outcome = match (report.created, report.changes.is_empty(), self.dry_run) {
            (true, _, true) => "would be created",
            (true, _, false) => "is created",
            (_, true, _) => "is up to date",
            (.., true) => "would be changed",
            (.., false) => "is changed",
        };
        print_report(&place, outcome, &report)
    }
}

fn leave(text: &str) -> Result<Creation, String> {
    if text == "always" { Ok(Creation::Always) } else { value::date(text).map(Creation::Until) }
}

pub fn admin(stores: &Stores) -> Admin<'_, Stores> {
    Admin { store: stores, clock: &clock::now }
}

pub async fn apply(stores: &Stores, file: &PoolFile, options: ApplyOptions) -> Result<Report, AdminError> {
    admin(stores).check_and_apply(file, &PoolKey(rand::random()), options).await
}

fn print_report(place: &Place, outcome: &str, report: &Report) -> Result<()> {
    report.warnings.iter().for_each(|warning| print_to_stderr(format_args!("warning: {warning}")));
    print(format_args!("pool {} {outcome} in {}", place.pool, place.store))?;
    report.changes.iter().try_for_each(|change| print(format_args!("  {change}")))
}

/// Stop serving a generator. The pool remembers which IDs it could have issued
#[derive(Args)]
#[command(after_help = "Example:\n  sideflake retire js53 --store kubernetes --namespace shop")]
pub struct Retire {
    generator: Name,
    /// Check, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Retire {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let ((stores, place), name) = (settings.chosen_stores().await?, &self.generator);
        let outcome = match (place.name_in(admin(&stores).retire(name, self.dry_run).await)?, self.dry_run) {
            (false, _) => "was retired before",
            (true, true) => "would be retired",
            (true, false) => "is retired",
        };
        print_to_stderr(format_args!("note: a pool file that still has {name} brings it back at the next `apply`"));
        print(format_args!("generator {name} {outcome} in {place}"))
    }
}

/// Write a backup of the pool, or answer another cluster's request. The result is a secret
#[derive(Args)]
#[command(after_help = "Example:\n  sideflake export --output backup.json --store kubernetes --namespace shop")]
pub struct Export {
    /// Give what this `import --request` asks for to its cluster; - is standard input
    #[arg(long = "for", value_name = "REQUEST")]
    request: Option<PathBuf>,
    /// Stop this pool's counters. With --for, hand all of its shards over
    #[arg(long)]
    freeze: bool,
    /// A new file that only its owner can read [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, place) = settings.chosen_stores().await?;
        let request = self.request.as_deref().map(input::request).transpose()?;
        let export = async || {
            let Some(request) = &request else { return place.name_in(admin(&stores).export(self.freeze).await) };
            let export = place.name_in(admin(&stores).export_for(request, self.freeze).await)?;
            print_to_stderr(format_args!("{place} gives {} to {}", export.granted(), request.target.escape_debug()));
            Ok(export)
        };
        let Some(path) = self.output.as_ref().filter(|path| path.as_os_str() != "-") else {
            let text = export().await?.to_json();
            // As after `> file`, where the shell has made the file readable by all.
            if rustix::fs::fstat(std::io::stdout())
                .is_ok_and(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_file())
            {
                rustix::fs::fchmod(std::io::stdout(), rustix::fs::Mode::from_raw_mode(0o600)).ok();
            }
            print_to_stderr(format_args!("warning: the export holds the key of {place}; treat it as a secret"));
            return print(text);
        };
        // Made first, so that a bad path freezes nothing.
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path).map_err(|error| {
            let advice = if error.kind() == ErrorKind::AlreadyExists { "; give --output a new file" } else { "" };
            WrongInput(format!("cannot create {}: {error}{advice}", path.display()))
        })?;
        let export = export().await.inspect_err(|_| drop(std::fs::remove_file(path)))?;
        writeln!(file, "{}", export.to_json())
            .and_then(|()| file.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))?;
        print_to_stderr(format_args!("{} holds the key of {place}; treat it as a secret", path.display()));
        Ok(())
    }
}

/// Get the pool, machine IDs or a shard from another cluster. Run it before the first `apply`
#[derive(Args)]
#[command(
    group(ArgGroup::new("step").required(true).args(["file", "request", "take_back"])),
    after_help = "Example:
  KUBECONFIG=green sideflake import --request --config green.yaml --store kubernetes |
    KUBECONFIG=blue sideflake export --for - --store kubernetes |
    KUBECONFIG=green sideflake import - --store kubernetes"
)]
pub struct Import {
    /// The export that answers this pool's request, or - for standard input
    file: Option<PathBuf>,
    /// Print a request for the source's `export --for`
    #[arg(long)]
    request: bool,
    /// A pool file with this cluster's own machine_ids and shard
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// No sidecar will ever run at the source again, so ask for all that it owns
    #[arg(long, conflicts_with = "take_back")]
    source_retired: bool,
    /// Create the pool although the export is over a day old: no pool was ever made from it
    #[arg(long, conflicts_with_all = ["request", "take_back"])]
    create: bool,
    /// With no export, own the machine_ids and shard of --config, or else the pool's own, and end a freeze
    #[arg(long)]
    take_back: bool,
    /// Take them although they are another cluster's: that one is gone for good
    #[arg(long, conflicts_with_all = ["file", "request"])]
    force: bool,
}

impl Import {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, place) = settings.chosen_stores().await?;
        let (admin, export) = (admin(&stores), self.file.as_deref().map(input::export).transpose()?);
        let own = input::pool_file(self.config.as_deref())?;
        if let Some(export) = export {
            if !self.create {
                place.name_in(admin.check_may_create(&export).await)?;
            }
            let own = export.request.as_ref().map_or(own.clone(), |request| own.over(&request.settings));
            let report = place.name_in(admin.check_and_import(&export, &own, self.source_retired).await)?;
            print_report(&place, if report.changes.is_empty() { "was imported before" } else { "is imported" }, &report)
        } else if self.request {
            let request = admin.request(&own, self.source_retired, &place.to_string(), rand::random()).await;
            print(place.name_in(request)?.to_json())
        } else {
            let taken = place.name_in(admin.take_back(self.config.is_some().then_some(&own), self.force).await)?;
            if taken.has_shards() {
                print_to_stderr(
                    "warning: each counter is lost until `sideflake advance` has passed both clusters' IDs",
                );
            }
            match taken.is_empty() {
                true => print(format_args!("{place} owns that already, and counts if it owns its shard")),
                false => print(format_args!("{place} has taken back {taken}")),
            }
        }
    }
}
