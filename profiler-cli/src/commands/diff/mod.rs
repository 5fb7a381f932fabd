//! `perfinfo diff`.

pub(super) mod answer;
pub(super) mod flags;
pub(super) mod runs;
mod tables;
mod values;

use std::path::Path;

use profiler_analysis::compare::{Difference, Risk, Sides};
use profiler_analysis::input::{Input, Options, WholeRun, default_folder};
use profiler_analysis::{Error, Result};

use crate::arguments::InputArgs;
use crate::status::ExitStatus;
use flags::GateArgs;

const EXAMPLES: &str = "\
Give OLD and NEW, or one folder for its last two runs, or nothing for those in PROFILER_DIR,
GLOG_log_dir or perf-logs. All processes of one `cargo nextest run` are one run. To catch small
changes, let `perfinfo compare` make the runs.

Examples:
  perfinfo diff                            the last run against the one before
  perfinfo diff main.INFO branch.INFO --cpu --fail-over 15%
  perfinfo diff --stat p99                 are the spikes gone?
  perfinfo diff --wall                     futures by latency
  perfinfo diff --values good.INFO fast.INFO --tolerance 1e-9";

/// What changed between two runs: in time and allocations, or with --values in what they computed?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "perfinfo diff [OPTIONS] [OLD NEW]")]
pub(crate) struct DiffArgs {
    #[command(flatten)]
    gate: GateArgs,
    /// Find where the recorded values first disagree, instead of comparing times
    #[arg(long, conflicts_with_all = GateArgs::FOR_TIMES)]
    values: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    matching: values::MatchingArgs,
}

pub(crate) fn run(args: &DiffArgs) -> Result<ExitStatus> {
    let inputs = inputs(&args.input, &Options { by_wall: args.gate.wall, ..args.input.options() })?;
    if args.values {
        return values::run(inputs, &args.matching, args.gate.format());
    }
    let sides = Sides::read(&inputs, false)?;
    let labels = sides.facts().map(|facts| facts.label.as_str());
    answer::give(&Difference::of(&sides, args.gate.gate(), Risk::ONLY_LOOK), labels, &args.gate)
}

/// Opens the old run and the new one.
fn inputs(args: &InputArgs, options: &Options) -> Result<[Input; 2]> {
    // There is one bar, and both are read at once.
    let quietly = &Options { on_progress: None, ..options.clone() };
    let open = |path: &Path, options| Input::open(&[path.to_owned()], options);
    let last_two_runs = |folder: &Path| {
        let [old, new] = WholeRun::last_two(folder)?;
        Ok([Input::of_run(old, "old:", quietly)?, Input::of_run(new, "new:", options)?])
    };
    match &args.paths()[..] {
        [] => last_two_runs(&default_folder()),
        [folder] if folder.is_dir() => last_two_runs(folder),
        [old, new] if old == "-" && new == "-" => Err(Error::new("only one run can be piped in")),
        [old, new] => Ok([open(old, quietly)?, open(new, options)?]),
        _ => Err(Error::new("diff needs two runs: give OLD and NEW, or a folder that holds both")),
    }
}
