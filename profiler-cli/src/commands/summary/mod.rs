//! `perfinfo summary`.

mod columns;
mod print;

use profiler_analysis::Result;
use profiler_analysis::index::{Index, Wanted};

use super::usage_columns::{ShowArgs, SortBy};
use crate::arguments::InputArgs;
use crate::output::ReviewFormatArgs;
use crate::status::ExitStatus;

/// Where does the time go?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo summary                          the last run, by self time
  perfinfo summary --sort p99 --top 10      the scopes with the worst tails
  perfinfo summary --from 2s --only io      one category, after the warm-up
  perfinfo summary --wall --sort p99        futures by latency
  perfinfo summary --sort blocked           the scopes that slept or waited longest
  perfinfo summary --show allocations       what each scope allocated
  perfinfo summary --follow                 watch a running program
  perfinfo summary --follow --last 10s      the same, but only its latest calls
  perfinfo summary --by path --share IPP OpenCVTrace.txt")]
pub(crate) struct SummaryArgs {
    /// Give a row to each name, or to each call path
    #[arg(long, value_enum, default_value = "name")]
    by: Grouping,
    /// The figure to sort by, greatest first
    #[arg(long, value_name = "KEY", default_value = "self", value_parser = SortBy::<SortKey>::parser())]
    sort: SortBy<SortKey>,
    #[command(flatten)]
    show: ShowArgs,
    /// Print only the first N rows
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Add each row's time in scopes of this category
    #[arg(long, value_name = "CATEGORY")]
    share: Option<String>,
    /// Show the spread of self time per call, not of total time
    #[arg(long = "self")]
    self_spread: bool,
    /// Count futures by their latency, from first poll to completion, not by their busy time
    #[arg(long, conflicts_with_all = ["self_spread", "share"])]
    wall: bool,
    /// Keep reading and printing until the program ends or dies
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    format: ReviewFormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Grouping {
    Name,
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum SortKey {
    #[value(name = "self")]
    SelfTime,
    Total,
    Wall,
    Count,
    Threads,
    Mean,
    #[value(alias = "p50")]
    Median,
    P90,
    P99,
    Min,
    Max,
    Name,
}

pub(super) fn run(args: &SummaryArgs) -> Result<ExitStatus> {
    let options = args.input.options();
    let wanted = Wanted {
        rows: true,
        rows_by_path: args.by == Grouping::Path,
        self_times: true,
        share: args.share.clone(),
        last_ns: options.last.filter(|_| args.follow),
        sums_roots: true,
        ..Wanted::default()
    };
    let Index { run, rows, .. } = match args.follow {
        true => Index::follow(&args.input.paths(), &options, wanted, |run, rows| {
            let height = console::Term::stdout().size_checked().map(|(lines, _)| lines.into());
            print::print(args, run.clone(), rows, height)
        })?,
        false => Index::read(&args.input.open()?, wanted)?,
    };
    ExitStatus::Pass.after(print::print(args, run, &rows, None))
}
