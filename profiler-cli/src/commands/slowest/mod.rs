//! `perfinfo slowest`.

mod facts;
mod json;
mod print;
mod shown;

use std::path::PathBuf;

use profiler_analysis::cause::condition::Condition;
use profiler_analysis::cause::question::Question;
use profiler_analysis::cause::slowest::Slowest;
use profiler_analysis::index::call::Clock;
use profiler_analysis::input::{Input, holds_logs};
use profiler_analysis::words::parse_time;
use profiler_analysis::{Error, Result};

use crate::arguments::InputArgs;
use crate::output::FormatArgs;
use crate::status::ExitStatus;

const EXAMPLES: &str = "\
Examples:
  perfinfo slowest --last 60s              what has stalled in the last minute
  perfinfo slowest detect                  the three worst calls, and why
  perfinfo slowest request --wall          futures by latency rather than busy time
  perfinfo slowest request --where id=17   one request against a typical one
  perfinfo slowest detect --near 12.5s     the call that began at that time
  perfinfo slowest LidarDetection perf.INFO --top 1";

/// Which calls were slowest, where did their extra time go, and why?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct SlowestArgs {
    /// A scope, or the end of its name, or an Apollo frame [default: what stalled, of any name]
    name: Option<String>,
    /// The same as NAME, as aperf spells it
    #[arg(short = 't', long = "task_name", value_name = "NAME")]
    task_name: Option<String>,
    /// How many calls to show
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,
    /// Rank futures by the time from first poll to completion
    #[arg(long)]
    wall: bool,
    /// Rank calls by their time on a CPU, without waits and sleeps
    #[arg(long, conflicts_with = "wall")]
    cpu: bool,
    /// Only the calls that recorded this value, or whose callers or children did; may be repeated
    #[arg(long = "where", value_name = "VALUE=X")]
    conditions: Vec<Condition>,
    /// Only the call that began nearest this time into the log, such as 12.5s
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    near: Option<u64>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) fn run(args: &SlowestArgs) -> Result<ExitStatus> {
    // After -t, the first word is a file like the rest. So is a lone word that names a log.
    let mut words = Vec::from_iter(args.task_name.iter().chain(&args.name).cloned());
    let is_input = |word: &str| word == "-" || holds_logs(word.as_ref());
    let has_name = args.task_name.is_some() || words.first().is_some_and(|word| !is_input(word));
    let name = has_name.then(|| words.remove(0));
    if args.near.is_some() && name.is_none() {
        return Err(Error::new(
            "--near needs a NAME; without one, choose a time with --from and --to",
        ));
    }
    let paths = Vec::from_iter(words.into_iter().map(PathBuf::from).chain(args.input.paths()));
    let input = Input::open(&paths, &args.input.options())?.rereadable()?;
    let clock = match (args.wall, args.cpu) {
        (true, _) => Clock::Wall,
        (_, true) => Clock::Running,
        _ => Clock::Busy,
    };
    let (top, conditions, near_ns) = (args.top.into(), args.conditions.clone(), args.near);
    let question = Question { name, top, clock, conditions, near_ns };
    print::print(&Slowest::find(&input, &question)?, &question, args.format.get())
}
