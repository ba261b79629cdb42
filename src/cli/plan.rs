//! `sideflake plan`.

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::exit::WrongInput;
use super::output::print;
use super::table::table;
use crate::clock;
use crate::plan::amount::{self, in_words, seconds_in_words};
use crate::plan::{self, ASSUMED_YEARS, Candidate, MAX_SIDECARS, Needs, Wish};
use crate::pool::value;

const LEGEND: &str = "\
LASTS is at this rate. PER SIDECAR is the format's limit a second, which a burst must keep to as well.
DUPLICATE is the chance of any in the total, at a steady rate. GUESSES is how many it takes to hit an issued ID.
No ID is a secret: check access, and limit tries.";

/// Compare the kinds for a total and a rate, and print a pool file
#[derive(Args)]
#[command(group = ArgGroup::new("size").required(true).multiple(true))]
#[command(after_help = "Examples:
  sideflake plan --total 6B --want short
  sideflake plan --rate 50k/s --sidecars 20 --want sortable
  sideflake plan --total 2M --rate 1000/day --want short,unguessable --alphabet crockford32")]
pub struct Plan {
    /// How many IDs will ever be issued, as in 6e9, 6B or 6,000,000,000 [default: ten years of --rate]
    #[arg(long, group = "size", value_name = "N", value_parser = amount::total, allow_negative_numbers = true)]
    total: Option<f64>,
    /// How fast, over all sidecars, as in 500/s or 2M/day [default: --total over ten years]
    #[arg(long, group = "size", value_name = "N[/PERIOD]", value_parser = amount::rate, allow_negative_numbers = true)]
    rate: Option<f64>,
    /// What matters; several may be given
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "WISH")]
    want: Vec<Wish>,
    /// How many sidecars share the rate
    #[arg(long, default_value = "1", value_name = "N", value_parser = |text: &str| value::number(text, 1..=MAX_SIDECARS))]
    sidecars: u64,
    /// For codes: base62, base58, base36, crockford32, digits, or the characters themselves
    #[arg(long, default_value = "base62")]
    alphabet: String,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let (total, rate) = Needs::total_and_rate(self.total, self.rate).expect("clap requires one of the two");
        let needs = Needs { total, rate, sidecars: self.sidecars as u32, alphabet: self.alphabet, wishes: self.want };
        let plan = plan::plan(&needs, clock::wall()).map_err(|problem| WrongInput(format!("--alphabet: {problem}")))?;
        let period = match self.total.and(self.rate) {
            Some(_) => seconds_in_words(needs.seconds()),
            None => format!("an assumed {ASSUMED_YEARS} years"),
        };
        let sidecars = if needs.sidecars == 1 { "one sidecar".into() } else { format!("{} sidecars", needs.sidecars) };
        print(format_args!(
            "{} IDs at {} a second, over {period}, from {sidecars}\n",
            in_words(total),
            in_words(rate)
        ))?;

        let reasons = plan.ruled_out.iter().map(|(name, why)| [name.to_string(), why.clone()]);
        let ruled_out = table(["RULED OUT", "WHY"], reasons);
        let Some((best, others)) = plan.fitting.split_first() else {
            print(ruled_out)?;
            return Err(WrongInput("no kind fits; drop a --want, or lower --total or --rate".into()).into());
        };
        let head = ["FITS", "LENGTH", "CAPACITY", "LASTS", "PER SIDECAR", "DUPLICATE", "GUESSES"];
        print(format_args!("{}\n\n{LEGEND}\n", table(head, plan.fitting.iter().map(row))))?;
        plan.fitting.iter().try_for_each(|each| print(format_args!("{}: {}.", each.name, each.note)))?;
        if !plan.ruled_out.is_empty() {
            print(format_args!("\n{ruled_out}"))?;
        }
        print(format_args!("\n# pool.yaml\n{}", needs.pool_file(&best.entry())))?;
        others.iter().try_for_each(|other| print(format_args!("  # {}", other.entry())))
    }
}

fn row(candidate: &Candidate) -> [String; 7] {
    let chance = candidate.duplicate_chance;
    [
        candidate.name.to_string(),
        candidate.length.to_string(),
        in_words(candidate.capacity),
        seconds_in_words(candidate.seconds),
        candidate.sidecar_rate.map_or_else(|| "-".into(), in_words),
        if chance == 0.0 { "never".into() } else { in_words(chance) },
        candidate.guesses.map_or_else(|| "guessable".into(), in_words),
    ]
}
