//! The command line: flags, printing and exit codes.

mod advance;
mod ask;
mod exit;
mod id_list;
mod inject;
mod input;
mod lookup;
mod manage;
mod output;
mod password;
mod place;
mod plan;
mod recover;
mod run;
mod serve;
mod settings;
mod signals;
mod status;
mod table;

use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use output::print;
use settings::Settings;

const EXAMPLES: &str = "\
Examples:
  sideflake serve                      Serve a pool that is kept on this machine
  sideflake run -- pytest              Run a command with a sidecar of its own
  sideflake next snowflake --count 3   Ask it for IDs
  sideflake decode code 4fXk2Qa        Ask what an ID holds
  sideflake plan --total 6B            Compare the kinds of ID
  sideflake apply --create --config pool.yaml --store kubernetes --namespace shop

Exit codes:
  0 done   1 failed   2 wrong input   3 unavailable for now   4 refused as unsafe";

/// Unique IDs for the containers of a pod, over a Unix socket. It refuses rather than risk a duplicate.
#[derive(Parser)]
#[command(name = "sideflake", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Run(run::Run),
    Apply(manage::Apply),
    Next(ask::Next),
    Decode(lookup::Decode),
    Bound(lookup::Bound),
    Ready(ask::Ready),
    Status(status::Status),
    Advance(advance::Advance),
    Retire(manage::Retire),
    Export(manage::Export),
    Import(manage::Import),
    Recover(recover::Recover),
    Plan(plan::Plan),
    Inject(inject::Inject),
    /// Do nothing until a signal comes. The image has no `sleep` to keep the chart's admin pod running
    #[command(hide = true)]
    Idle,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(sideflake completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    if let Err(error) = password::check_placement(&Cli::command()) {
        return exit::report(Err(error.into()));
    }
    let matches = Cli::command().get_matches();
    let Cli { command, mut settings } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let has_flag = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
    settings.has_store_flag = has_flag("store");
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return exit::report(Err(error.into())),
    };
    let mut code = ExitCode::SUCCESS;
    let result = runtime.block_on(async {
        match command {
            Command::Serve(command) => command.run(&settings).await,
            Command::Run(command) => command.run(&settings, has_flag("socket")).await.map(|its_own| code = its_own),
            Command::Apply(command) => command.run(&settings).await,
            Command::Next(command) => command.run(&settings).await,
            Command::Decode(command) => command.run(&settings).await,
            Command::Bound(command) => command.run(&settings).await,
            Command::Ready(command) => command.run(&settings).await,
            Command::Status(command) => command.run(&settings).await,
            Command::Advance(command) => command.run(&settings).await,
            Command::Retire(command) => command.run(&settings).await,
            Command::Export(command) => command.run(&settings).await,
            Command::Import(command) => command.run(&settings).await,
            Command::Recover(command) => command.run(&settings).await,
            Command::Plan(command) => command.run(),
            Command::Inject(command) => command.run(&settings).await,
            Command::Idle => {
                signals::termination()?.await;
                Ok(())
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "sideflake", &mut script);
                print(String::from_utf8_lossy(&script).trim_end())
            }
        }
    });
    // A name lookup or a disk that hangs must not hold up the exit.
    runtime.shutdown_background();
    if result.is_ok() { code } else { exit::report(result) }
}
