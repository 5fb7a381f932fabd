//! `perfinfo diff`.

mod allocations;
mod calls;
mod correlation;
mod ending;
mod machine;
mod print;
mod print_allocations;
mod shift;
#[cfg(test)]
mod simulation;
mod times;
mod values;
mod verdict;

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use profiler_analysis::input::{
    Completeness, Input, Options, Process, RunFacts, WholeRun, default_folder,
};
use profiler_analysis::{Error, Result};
use profiler_log::printable;
use serde::Serialize;

use crate::arguments::InputArgs;
use crate::output::FormatArgs;
use crate::status::ExitStatus;

const EXAMPLES: &str = "\
Give OLD and NEW, or one folder for its last two runs, or nothing for those in PROFILER_DIR,
else in perf-logs. All processes of one `cargo nextest run` are one run.

Examples:
  perfinfo diff                            the last run against the one before
  perfinfo diff main.INFO branch.INFO --fail-over 15%
  perfinfo diff --wall                     futures by latency
  perfinfo diff --values good.INFO fast.INFO --tolerance 1e-9";

/// What changed between two runs: in time and allocations, or with --values in what they computed?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "perfinfo diff [OPTIONS] [OLD NEW]")]
pub(crate) struct Args {
    /// Exit with status 1 if a scope's calls became slower by more than this, beyond noise
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_percent)]
    fail_over: f64,
    /// Also exit with status 1 if a scope's calls allocate more often than before
    #[arg(long, conflicts_with = "values")]
    fail_on_allocations: bool,
    /// Count futures by their latency, from first poll to completion, not by their busy time
    #[arg(long, conflicts_with = "values")]
    wall: bool,
    #[command(flatten)]
    format: FormatArgs,
    /// Find where the recorded values first disagree, instead of comparing times
    #[arg(long, conflicts_with = "fail_over")]
    values: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    value_args: values::Args,
}

pub(crate) fn run(args: &Args) -> Result<ExitStatus> {
    let inputs = inputs(&args.input, &Options { by_wall: args.wall, ..args.input.options() })?;
    match args.values {
        true => values::run(inputs, &args.value_args, args.format.get()),
        false => times::run(&inputs, args),
    }
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>();
    match percent {
        Ok(percent) if 0.0 < percent && percent < 1.0 && !text.ends_with('%') => {
            Err(format!("write {text}% or {:.0}%, whichever you mean", percent * 100.0))
        }
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err("expected a percentage, such as 10%".to_owned()),
    }
}

/// Opens the old run and the new one.
fn inputs(args: &InputArgs, options: &Options) -> Result<[Input; 2]> {
    let open = |path: &Path| Input::open(&[path.to_owned()], options);
    match &args.paths()[..] {
        [] => last_two_runs(&default_folder(), options),
        [folder] if folder.is_dir() => last_two_runs(folder, options),
        [old, new] if old == "-" && new == "-" => Err(Error::new("only one run can be piped in")),
        [old, new] => Ok([open(old)?, open(new)?]),
        _ => Err(Error::new("diff needs two runs: give OLD and NEW, or a folder that holds both")),
    }
}

fn last_two_runs(folder: &Path, options: &Options) -> Result<[Input; 2]> {
    let [old, new] = WholeRun::last_two(folder)?;
    Ok([Input::of_run(old, "old:", options)?, Input::of_run(new, "new:", options)?])
}

/// Throughout `diff`, an array of two holds the old run's item and then the new run's. An index
/// into such an array is called a side.
const SIDES: [&str; 2] = ["old", "new"];

fn write_labels(out: &mut dyn Write, runs: &[RunFacts; 2]) -> Result<()> {
    let [old, new] = runs.each_ref().map(|run| printable(&run.label));
    Ok(writeln!(out, "old: {old}\nnew: {new}\n")?)
}

/// The processes of both sides. Scopes are compared within each test, so if the sides have no test
/// in common, the names of the tests are cleared. Any two logs can then be compared.
fn processes(inputs: &[Input; 2]) -> [Vec<Process>; 2] {
    let mut sides = inputs.each_ref().map(Input::processes);
    let old_tests: HashSet<&str> = sides[0].iter().map(|process| process.test.as_str()).collect();
    if !sides[1].iter().any(|process| old_tests.contains(&*process.test)) {
        sides.iter_mut().flatten().for_each(|process| process.test.clear());
    }
    sides
}

/// What either run lacks, a line each.
fn caveats(runs: &[RunFacts; 2]) -> Vec<String> {
    let of = |side: usize| {
        runs[side].remarks().into_iter().map(move |caveat| format!("{} run: {caveat}", SIDES[side]))
    };
    of(0).chain(of(1)).collect()
}

/// A JSON object that says what each run lacks, and goes on with the fields of `answer`.
fn document(runs: &[RunFacts; 2], answer: impl Serialize) -> impl Serialize {
    #[derive(Serialize)]
    struct Side<'a> {
        #[serde(flatten)]
        completeness: Completeness<'a>,
        file: &'a str,
    }
    #[derive(Serialize)]
    struct Document<'a, T> {
        version: u32,
        old: Side<'a>,
        new: Side<'a>,
        #[serde(flatten)]
        answer: T,
    }
    let [old, new] =
        runs.each_ref().map(|run| Side { completeness: run.completeness(), file: &run.label });
    Document { version: 1, old, new, answer }
}
