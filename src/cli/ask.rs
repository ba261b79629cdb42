//! The commands that ask a running sidecar.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::exit::NotReady;
use super::output::{print, print_to_stderr};
use super::settings::Settings;
use super::signals::termination;
use crate::client::{self, Client};
use crate::pool::value;
use crate::refusal::Code;
use crate::runtime::MAX_COUNT;

/// Ask the sidecar for IDs, one a line
#[derive(Args)]
#[command(after_help = "Examples:\n  sideflake next snowflake\n  sideflake next code --count 100")]
pub struct Next {
    generator: String,
    /// How many. Up to 10000 come all or none; more are printed as they come
    #[arg(long, default_value = "1", value_name = "N", allow_negative_numbers = true, value_parser = parse_count)]
    count: u64,
    /// Ask again at this interval until stopped, riding out refusals
    #[arg(long, value_name = "DURATION",
        value_parser = |text: &str| value::duration(text, Duration::from_millis(1)..=Duration::from_hours(24)))]
    every: Option<Duration>,
}

impl Next {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut client = Client::new(settings.socket()?);
        let Some(interval) = self.every else { return self.print_ids(&mut client).await };
        let repeat = async {
            loop {
                match self.print_ids(&mut client).await {
                    Err(error) if error.is::<client::Error>() => print_to_stderr(format_args!("sideflake: {error:#}")),
                    printed => printed?,
                }
                tokio::time::sleep(interval).await;
            }
        };
        tokio::select! {
            failed = repeat => failed,
            () = termination()? => Ok(()),
        }
    }

    /// What fits in one request is all or none. More is printed as it comes, in requests that the generator can meet.
    async fn print_ids(&self, client: &mut Client) -> Result<()> {
        let (mut printed, mut most) = (0, MAX_COUNT);
        while printed < self.count {
            let count = (self.count - printed).min(most.into()) as u32;
            match client.batch::<String>(&self.generator, count).await {
                Ok(ids) => {
                    print(ids.join("\n"))?;
                    printed += u64::from(count);
                }
                Err(client::Error::Refused(refusal))
                    if refusal.code == Code::Overloaded && self.count > MAX_COUNT.into() && count > 1 =>
                {
                    most = count / 2;
                }
                Err(error) if printed == 0 => return Err(error.into()),
                Err(error) => return Err(error).context(format!("stopped after {printed} of {} IDs", self.count)),
            }
        }
        Ok(())
    }
}

fn parse_count(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|count| *count > 0).ok_or("write a whole number, 1 or more")
}

/// Ask the sidecar whether its pod may start, and print the reasons if not
#[derive(Args)]
#[command(after_help = "Example:\n  until sideflake ready; do sleep 1; done")]
pub struct Ready {}

impl Ready {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let obstacles = Client::new(settings.socket()?).obstacles().await?;
        if obstacles.is_empty() { Ok(()) } else { Err(NotReady(obstacles).into()) }
    }
}
