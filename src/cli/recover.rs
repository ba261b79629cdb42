//! `sideflake recover`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::output::{print, print_to_stderr};
use super::settings::Settings;
use super::{input, manage};
use crate::admin::{RecoverOptions, Recovered, Remains, Resumed};
use crate::id::key::PoolKey;
use crate::pool::CounterStore;

/// Bring back a pool that was restored from a backup or wiped, or has lost its record or key
///
/// Running it says that the pool that the backup came from is gone, and that its sidecars have stopped. It is safe to
/// repeat and to interrupt, and it leaves a sound pool as it is.
#[derive(Args)]
#[command(
    after_help = "Example:\n  sideflake recover backup.json --config pool.yaml --store kubernetes --namespace shop"
)]
pub struct Recover {
    /// An export of this pool, of any age, or - for standard input
    export: Option<PathBuf>,
    /// The pool file as it was last applied, or - for standard input
    #[arg(long, env = "SIDEFLAKE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Check and show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The key has no backup: make a new one, and end the `code` generators for good
    #[arg(long, conflicts_with = "export")]
    new_key: bool,
}

impl Recover {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, place) = settings.chosen_stores().await?;
        let remains = Remains {
            export: self.export.as_deref().map(input::export).transpose()?,
            file: self.config.as_deref().map(|path| input::pool_file(Some(path))).transpose()?,
        };
        let options = RecoverOptions { dry_run: self.dry_run, new_key: self.new_key };
        let report =
            place.name_in(manage::admin(&stores).recover(&remains, &PoolKey(rand::random()), options).await)?;
        report.warnings.iter().for_each(|warning| print_to_stderr(format_args!("warning: {warning}")));
        let outcome = match (report.changes.is_empty(), self.dry_run) {
            (true, _) => "needs no recovery",
            (_, true) => "would be recovered",
            (_, false) => "is recovered",
        };
        print(format_args!("pool {} {outcome} in {}", place.pool, place.store))?;
        lines(&report, &settings.flags_to_paste()?).iter().try_for_each(print)
    }
}

fn lines(report: &Recovered, flags: &str) -> Vec<String> {
    let advance = |name| format!("  sideflake advance {name} --past-ids {name}-ids.txt{flags}");
    let mut lines: Vec<_> = report.changes.iter().map(|change| format!("  {change}")).collect();
    lines.extend(report.spans_resume.map(|time| format!("  machine IDs: in use again from {time}")));
    for Resumed { name, skipped } in &report.resumed {
        lines.push(format!(
            "\n{name} resumes {skipped} codes above its pace and its last known value. That assumes that it made fewer \
             than that since the backup, beyond its pace. If it may have made more, list its recent codes and run:"
        ));
        lines.push(advance(name));
    }
    if !report.frozen.is_empty() {
        lines.push(
            "\nThese stay frozen, because only your data shows how far they came. List the IDs that were issued, one a \
             line, and run each command. For one that issued none, give --to 0 in place of the list:"
                .into(),
        );
    }
    for (name, kind) in &report.frozen {
        let needed = match kind.calendar() {
            _ if kind.checked_shape().is_some() => "every code",
            _ if kind.shape_and_deny().is_some() => "all recent codes",
            Some(_) => "the present period's highest; if it has none, --to 0",
            None => "the highest is enough",
        };
        let is_external = kind.counter_store() == Some(CounterStore::External);
        let unless = if is_external { "; --to 0 if Redis itself was neither restored nor lost" } else { "" };
        lines.push(format!("{}  # {needed}{unless}", advance(name)));
    }
    lines
}
