//! `perfinfo`: answers from any perf.INFO.
//!
//! Imports point one way: `output, arguments <- picture <- commands`.

mod arguments;
mod commands;
mod output;
mod picture;
mod status;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use log::warn;
use profiler_analysis::Error;

use status::ExitStatus;

/// Where does the time go, and did I make it slower?
///
/// Reads the logs of the profiler crate, Apollo's perf.INFO and OpenCV's traces.
#[derive(Debug, Parser)]
#[command(name = "perfinfo", version, after_help = EXAMPLES, arg_required_else_help = true)]
struct CommandLine {
    #[command(subcommand)]
    command: commands::Command,
}

const EXAMPLES: &str = "\
Examples:
  perfinfo summary                       where the last run's time went
  perfinfo slowest detect                why the worst calls of `detect` were slow
  perfinfo stacks                        what each thread of a hung or dead run is in
  perfinfo flow frame                    how long each frame took from end to end
  perfinfo diff --fail-over 10%          the last run against the one before
  perfinfo compare ./old ./new --cpu     runs two builds in turns until it is sure
  perfinfo check --budget 'detect:p99<5ms'
  perfinfo set keep=all --for 30s        more detail from a running process
  perfinfo report --open                 all of it on one page

Exit status: 0 fine; 1 a regression, a broken budget or a divergence; 2 bad input or usage.";

fn main() -> ExitCode {
    output::show_messages();
    match CommandLine::parse().command.run(CommandLine::command) {
        Ok(ExitStatus::Pass) | Err(Error::ClosedPipe) => ExitCode::SUCCESS,
        Ok(ExitStatus::Fail) => ExitCode::from(1),
        Err(Error::Message(message)) => {
            warn!("{message}");
            ExitCode::from(2)
        }
    }
}
