//! `perfinfo compare`.

mod runner;

use std::hash::{BuildHasher, RandomState};
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use profiler_analysis::Result;
use profiler_analysis::compare::{Difference, Risk, Sides};
use profiler_analysis::input::{Input, Options};
use profiler_analysis::words::{counted, parse_time};

use super::diff::answer;
use super::diff::flags::GateArgs;
use crate::arguments::FilterArgs;
use crate::status::ExitStatus;
use runner::Runner;

/// Where there is no terminal, as in CI, progress is a line this often.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Both commands go to the shell, and must run a program that was built with the feature `profiler`.
Many short runs tell more than a few long ones. Their logs and their output are not kept.

Examples:
  perfinfo compare ./bench-main ./bench-branch --cpu --fail-over 3%
  perfinfo compare 'MODE=old ./app' 'MODE=new ./app' --stat p99 --max-time 5min";

/// Did I make it slower? Runs two commands in turns until it is sure, and answers like diff
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct CompareArgs {
    /// The command that runs the old build
    old: String,
    /// The command that runs the new build
    new: String,
    /// Give the best answer so far after this long
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = parse_time)]
    max_time: u64,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(crate) fn run(args: &CompareArgs) -> Result<ExitStatus> {
    let commands = [args.old.as_str(), args.new.as_str()];
    let max_time = Duration::from_nanos(args.max_time);
    let (sides, risk) =
        Runner::with(commands, max_time, |runner| take_turns(runner, max_time, args))?;
    answer::give(&Difference::of(&sides, args.gate.gate(), risk), commands, &args.gate)
}

/// Makes runs until they are enough, and returns them with the risk that judging them may take.
fn take_turns(
    runner: &mut Runner,
    max_time: Duration,
    args: &CompareArgs,
) -> Result<(Sides, Risk)> {
    let options = Options { by_wall: args.gate.wall, on_progress: None, ..args.filter.options() };
    let (began, coin, bar) = (Instant::now(), RandomState::new(), progress_bar(max_time));
    // A fixed order would favour one side, as the second run finds the caches warm.
    let mut run_both = |number: usize| -> Result<[Input; 2]> {
        runner.run_both(coin.hash_one(number) as usize % 2, &options)
    };
    let mut sides = Sides::read(&run_both(0)?, true)?;
    let mut next_line = Duration::ZERO;
    loop {
        let [runs, _] = sides.runs();
        bar.set_prefix(format!("{} each", counted(runs as u64, "run")));
        if let Some(risk) = Risk::of_look_after(runs) {
            let found = Difference::of(&sides, args.gate.gate(), risk);
            if found.is_sure() {
                return Ok((sides, risk));
            }
            bar.set_message(format!(", {} not yet sure", counted(found.unsettled(), "scope")));
        }
        if !stderr().is_terminal() && began.elapsed() >= next_line {
            next_line = began.elapsed() + LINE_INTERVAL;
            let (runs, seconds, open) = (bar.prefix(), began.elapsed().as_secs(), bar.message());
            let _ = writeln!(stderr(), "perfinfo: {runs} after {seconds} s{open}");
        }
        if began.elapsed() + began.elapsed() / runs as u32 > max_time {
            return Ok((sides, Risk::LAST_LOOK));
        }
        // Each run would repeat the warnings of the first.
        let level = log::max_level();
        log::set_max_level(log::LevelFilter::Off);
        let added = run_both(runs).and_then(|inputs| sides.add(&inputs));
        log::set_max_level(level);
        added?;
    }
}

/// It shows only on a terminal, and goes when it is dropped.
fn progress_bar(max_time: Duration) -> ProgressBar {
    let template = format!("{{prefix}} after {{elapsed}} of {}s{{msg}}", max_time.as_secs());
    let style = ProgressStyle::with_template(&template).expect("it is valid");
    let bar = ProgressBar::new_spinner().with_style(style).with_prefix("the first runs");
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}
