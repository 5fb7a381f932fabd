//! `perfinfo export`.

mod arguments;
mod arrows;
mod flow_arrows;
mod folded;
mod off_cpu;
mod perf_info;
mod perfetto;
mod rows;
mod speedscope;
mod tracks;

use std::collections::BTreeMap;
use std::path::PathBuf;

use profiler_analysis::input::{Input, Piece, RunFacts, Topic};
use profiler_analysis::{Error, Result};
use profiler_log::read::Context;
use profiler_log::{Frame, Kind, Thread};

use crate::arguments::{InputArgs, not_a_log};
use crate::output::{Printout, to_file};
use crate::status::ExitStatus;

/// Hand the run to another tool
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo export --format perfetto -o trace.json     open it at ui.perfetto.dev
  perfinfo export --format perfetto --flow frame -o trace.json
  perfinfo export --format speedscope -o run.speedscope.json
  perfinfo export --format folded | inferno-flamegraph --countname ns > flames.svg
  perfinfo export --format csv -o scopes.csv
  perfinfo export --format perf-info -o run.INFO      a compact log as text")]
pub(crate) struct ExportArgs {
    /// What to write
    #[arg(long, value_enum)]
    format: Target,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE", value_parser = not_a_log())]
    output: Option<PathBuf>,
    /// For perfetto: draw arrows between the stages of each item, which all record this value
    #[arg(long, value_name = "VALUE")]
    flow: Option<String>,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Target {
    /// Trace events in JSON, for Perfetto
    Perfetto,
    /// A profile for each thread, for speedscope
    Speedscope,
    /// Self time in nanoseconds by call path, for flame graphs
    Folded,
    /// A row for each scope, for pandas or DuckDB
    Csv,
    /// perf.INFO text, for aperf
    PerfInfo,
}

pub(super) fn run(args: &ExportArgs) -> Result<ExitStatus> {
    if args.flow.is_some() && !matches!(args.format, Target::Perfetto) {
        return Err(Error::new("--flow draws arrows, which only --format perfetto has"));
    }
    let input = args.input.open()?;
    ExitStatus::Pass.after(to_file(args.output.as_deref(), |out| {
        let run = match args.format {
            Target::Perfetto => perfetto::write(out, &input.rereadable()?, args.flow.as_deref())?,
            Target::Speedscope => speedscope::write(out, &input)?,
            Target::Folded => folded::write(out, &input)?,
            Target::PerfInfo => perf_info::write(out, &input.rereadable()?)?,
            Target::Csv => rows::write(out, &input)?,
        };
        Printout::new(&run, Topic::Everything, &[]).warn();
        Ok(())
    }))
}

/// Visits every frame of `input`. If the log stops while scopes are open, as that of a killed run
/// does, those scopes are then visited once more, as unfinished ones.
fn read_to_the_end(
    input: &Input,
    mut visit: impl FnMut(Piece<'_>) -> Result<()>,
) -> Result<RunFacts> {
    // By thread key: the thread's index among the processes, and its open scopes.
    let mut still_open: BTreeMap<u64, (usize, Frame)> = BTreeMap::new();
    let run = input.read(|piece| {
        let Frame { thread, nodes, .. } = piece.frame;
        if nodes.last().is_some_and(|root| root.kind == Kind::Open) {
            let (process, frame) = still_open.entry(thread.key).or_default();
            *process = piece.process;
            frame.thread = thread.clone();
            frame.nodes = nodes.iter().filter(|node| node.kind == Kind::Open).cloned().collect();
        } else if !nodes.is_empty() {
            still_open.remove(&thread.key);
        }
        visit(piece)
    })?;
    // The other threads only seem to have open scopes, because a filter has hidden the ends.
    still_open.retain(|thread, _| run.gaps.open_threads.contains(thread));
    let mut context = Context::default();
    context.has_start_times = run.has_start_times;
    for (process, frame) in still_open.values_mut() {
        for node in &mut frame.nodes {
            node.kind = Kind::Unfinished;
        }
        visit(Piece {
            frame,
            catalog: &run.catalog,
            number: 0,
            paths: &[],
            context,
            to_ns: u64::MAX,
            inline: &[],
            process: *process,
        })?;
    }
    Ok(run)
}

/// `{"name": ..}`, which both Perfetto's format and speedscope's use.
#[derive(serde::Serialize)]
struct Named<'a> {
    name: &'a str,
}

fn thread_title(thread: &Thread) -> String {
    if thread.name.is_empty() { format!("thread {}", thread.id) } else { thread.name.to_string() }
}
