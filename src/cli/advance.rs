//! `sideflake advance`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use jiff::civil::Date;

use super::id_list::IdList;
use super::manage;
use super::output::{print, print_to_stderr};
use super::settings::Settings;
use crate::admin::{AdvanceOptions, Advanced, Target};
use crate::pool::{Name, value};

/// Raise a counter and thaw it. It cannot be undone, so look first with --dry-run
///
/// To mend a lost or lowered counter, stop the pool's sidecars first: this command cannot know which blocks they
/// still hold.
#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
#[command(after_help = "Examples:
  sideflake advance row --to 5000000 --store kubernetes --namespace shop
  sideflake advance code --past-ids codes.txt --dry-run --store ./ids")]
pub struct Advance {
    generator: Name,
    /// No value below this one will be issued
    #[arg(long, group = "target", value_name = "N", value_parser = |text: &str| value::number(text, 0..=u64::MAX))]
    to: Option<u64>,
    /// A file of IDs, one a line, that will not be issued again; - for standard input
    #[arg(long, group = "target", value_name = "FILE")]
    past_ids: Option<PathBuf>,
    /// For a dated generator, any day of the period that --to is for [default: today]
    #[arg(long, conflicts_with = "past_ids", value_name = "DATE", value_parser = value::date)]
    day: Option<Date>,
    /// Check and show the old and the new value, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on although the value looks like a slip, or an export has frozen the counter
    #[arg(long)]
    force: bool,
}

impl Advance {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, place) = settings.chosen_stores().await?;
        let mut list = self.past_ids.as_deref().map(IdList::open).transpose()?;
        let target = match &mut list {
            Some(list) => Target::PastIds(list),
            None => Target::To { value: self.to.expect("clap requires a target"), day: self.day },
        };
        let options = AdvanceOptions { dry_run: self.dry_run, force: self.force };
        let advanced = place.name_in(manage::admin(&stores).advance(&self.generator, target, options).await)?;
        print_to_stderr(&place);
        advanced.warnings.iter().for_each(|warning| print_to_stderr(format_args!("warning: {warning}")));
        advanced.notes.iter().for_each(|note| print_to_stderr(format_args!("note: {note}")));
        self.print_result(&advanced)
    }

    fn print_result(&self, Advanced { before, after, codes, .. }: &Advanced) -> Result<()> {
        let name = &self.generator;
        let (are, is, was) = if self.dry_run { ("would be", "would be", "is") } else { ("are", "is", "was") };
        if let Some(codes) = codes {
            print(format_args!("{name}: {codes} codes {are} marked as taken"))?;
        }
        after.next.iter().try_for_each(|(lane, next)| {
            let day = lane.map(|day| format!(" on {day}")).unwrap_or_default();
            let old = before.as_ref().map_or("lost".into(), |counter| {
                let next = counter.next.get(lane).map_or("unused".into(), u64::to_string);
                if counter.frozen.is_some() { format!("{next}, frozen") } else { next }
            });
            print(format_args!("{name}: next {is} {next}{day} ({was} {old})"))
        })
    }
}
