//! `perfinfo slowest`.

mod json;
mod print;
mod shown;
mod survey;

use std::collections::BTreeSet;
use std::path::PathBuf;

use profiler_analysis::cause::SlowCall;
use profiler_analysis::cause::condition::{Condition, Matches};
use profiler_analysis::cause::gather::{Limits, gather};
use profiler_analysis::cause::holder::check_holders;
use profiler_analysis::cause::ranking::{Call, Order, Ranking};
use profiler_analysis::cause::subtree::Subtree;
use profiler_analysis::input::{Input, NO_WALL_TIMES, RunFacts};
use profiler_analysis::words::{counted, parse_time};
use profiler_analysis::{Error, Result, names};
use profiler_log::{NameId, printable, readable_ns};

use crate::arguments::InputArgs;
use crate::output::{self, FormatArgs};
use crate::status::ExitStatus;
use survey::{Choice, Survey};

/// The user has asked for these calls, so none is abandoned. `--max-memory` still applies.
const LIMITS: Limits = Limits { passes: 32, entries: usize::MAX, visits_per_node: usize::MAX };

const EXAMPLES: &str = "\
Examples:
  perfinfo slowest detect                  the three worst calls, and why
  perfinfo slowest request --wall          futures by latency rather than busy time
  perfinfo slowest request --where id=17   one request against a typical one
  perfinfo slowest detect --near 12.5s     the call that began at that time
  perfinfo slowest LidarDetection perf.INFO --top 1";

/// Which calls were slowest, where did their extra time go, and why?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A scope, or the end of its name, or an Apollo frame
    #[arg(required_unless_present = "task_name")]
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

/// All that is printed.
struct Answer {
    run: RunFacts,
    name: NameId,
    /// The calls that the first line sums up.
    ranking: Ranking,
    /// Whether each call's place among all calls is known. Folded calls have no order.
    is_numbered: bool,
    typical: Subtree,
    /// Slowest first.
    slowest: Vec<SlowCall>,
    /// Says that the longest call is not, or may not be, among those shown. It comes first.
    warning: Option<String>,
    notes: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<ExitStatus> {
    // After -t, the first word is a file like the rest.
    let mut words = args.task_name.iter().chain(&args.name);
    let typed = words.next().map_or("", String::as_str);
    let paths: Vec<PathBuf> = words.map(PathBuf::from).chain(args.input.paths()).collect();
    let input = Input::open(&paths, &args.input.options())?.rereadable()?;
    let answer = answer(args, typed, &input)?;
    output::to_stdout(|out| answer.write(out, args.format.get()))?;
    Ok(ExitStatus::Pass)
}

/// `typed` is the name as the user gave it.
fn answer(args: &Args, typed: &str, input: &Input) -> Result<Answer> {
    let mut values = BTreeSet::new();
    let run = input.read(|piece| {
        values.extend(piece.frame.values.iter().map(|value| piece.catalog.name_of(value.site)));
        values.extend(piece.frame.summaries.iter().map(|it| piece.catalog.name_of(it.site)));
        Ok(())
    })?;
    let name = run.find(typed)?;

    if args.near.is_some() {
        run.need_start_times("--near")?;
    }
    let near_ns = args.near.map(|ns| run.origin_ns.saturating_add(ns));
    let matches = args.conditions.iter().map(|it| matches_of(it, &values, input, &run));
    let mut choice = Choice { matches: matches.collect::<Result<_>>()?, near_ns };
    let order = Order { top: args.top.into(), by_wall: args.wall };
    let survey = Survey::read(input, name, order, &mut choice)?;

    let mut notes = survey.notes(name, args.wall);
    if args.wall && !run.has_wall_times(name) {
        notes.push(format!("the figures leave out folded calls: {NO_WALL_TIMES}"));
    }
    let all = survey.all.ranked(Ranking::is_empty);
    let chosen = (!choice.takes_all()).then(|| survey.chosen.ranked(Ranking::is_empty));
    let shown = chosen.as_ref().unwrap_or(&all);
    if !choice.matches.is_empty() {
        notes.extend(notes_on_where(shown, &choice.matches, survey.folded_matches, typed)?);
    }

    let typical = all.typical().ok_or_else(|| no_written_call(&all, typed))?;
    let subtree = |call: &Call| Subtree::new(call.clone(), &run.catalog, &survey.workers);
    let mut trees = Vec::from_iter([typical].into_iter().chain(&shown.slowest).map(subtree));
    // A log that is still being written gains names, so the catalog must be the latest pass's.
    let run = gather(input, &mut trees, LIMITS)?;
    if trees.iter().any(|tree| tree.found_as.is_empty()) {
        return Err(Error::new(
            "the input changed while it was being read; try a copy of it, or one process's log",
        ));
    }
    if trees.iter().any(|tree| tree.lacks_workers) {
        notes.push("workers are too many or too deeply nested; some are left out".to_owned());
    }
    let typical = trees.remove(0);
    let mut slowest = Vec::from_iter(trees.into_iter().map(|tree| SlowCall::new(tree, &typical)));
    let run = check_holders(input, slowest.iter_mut().flat_map(SlowCall::waits))?.unwrap_or(run);

    if run.gaps.untimed > all.times.untimed() {
        notes.push(UNTIMED_CHILDREN.to_owned());
    }
    let is_numbered = all.folded == 0 && all.times.untimed() == 0 && chosen.is_none();
    let warning = longer_call(&all, typed).filter(|_| chosen.is_none());
    // `--near` chooses a single call, whose own statistics would say nothing.
    let ranking = chosen.filter(|_| near_ns.is_none()).unwrap_or(all);
    Ok(Answer { run, name, ranking, is_numbered, typical, slowest, warning, notes })
}

const UNTIMED_CHILDREN: &str = "children that were not timed are in a call's self time, and not among its \
                                calls; a limit in PROFILER_KEEP has a name timed";

/// Why the calls that are shown may not be the slowest.
fn longer_call(all: &Ranking, typed: &str) -> Option<String> {
    let folded = readable_ns(all.longest_folded_ns);
    let rank = all.slowest.iter().position(|call| call.ns < all.longest_folded_ns);
    match (rank, all.times.untimed()) {
        (Some(0), _) => Some(format!(
            "the longest call took {folded}, but was folded and cannot be shown; {}",
            how_to_keep(typed)
        )),
        (Some(rank), _) => Some(format!(
            "a call of {folded}, longer than #{}, was folded and cannot be shown",
            rank + 1
        )),
        (None, 0) => None,
        (None, untimed) => Some(format!(
            "{} not timed, and the longest may be among them",
            counted(untimed, "call")
        )),
    }
}

fn no_written_call(all: &Ranking, typed: &str) -> Error {
    Error::new(match all.folded {
        0 if all.times.untimed() > 0 => {
            format!("every call of `{typed}` was counted but not timed")
        }
        0 => format!("no call of `{typed}` ended"),
        _ => format!(
            "every call of `{typed}` was folded, the longest taking {}; {}",
            readable_ns(all.longest_folded_ns),
            how_to_keep(typed)
        ),
    })
}

/// Names both settings that fold calls, because a log does not say which of them did.
fn how_to_keep(typed: &str) -> String {
    format!(
        "record with PROFILER_MAX_CHILDREN=0 to keep them, \
         and if PROFILER_KEEP is set, with a limit in it such as '{typed}>10us'"
    )
}

/// Finds the calls that fit `condition`. `values` has the names of all values in the input.
fn matches_of(
    condition: &Condition,
    values: &BTreeSet<NameId>,
    input: &Input,
    run: &RunFacts,
) -> Result<Matches> {
    let name = names::find(&condition.name, values.iter().map(|&id| (id, run.catalog.name(id))))?;
    let matches = Matches::find(input, condition, name)?;
    if matches.is_recorded {
        return Ok(matches);
    }
    let (name, wanted) = (&condition.name, printable(&condition.wanted));
    let caveat = matches.caveat().map(|it| format!("; {it}")).unwrap_or_default();
    Err(Error::new(format!("no call in the log recorded {name}={wanted}{caveat}")))
}

/// What to say of the calls that `--where` chose. It is an error if none can be shown.
fn notes_on_where(
    chosen: &Ranking,
    matches: &[Matches],
    folded: u64,
    typed: &str,
) -> Result<Vec<String>> {
    let folded = (folded > 0).then(|| {
        let calls = counted(folded, "folded call");
        format!("--where may fit some of {calls}; {}", how_to_keep(typed))
    });
    if chosen.slowest.is_empty() {
        let none = || format!("no call of `{typed}` that fits --where ended");
        return Err(Error::new(folded.unwrap_or_else(none)));
    }
    let mut notes = Vec::from_iter(folded);
    notes.push(
        "the typical call is chosen from all calls, not only those that fit --where".to_owned(),
    );
    notes.extend(matches.iter().find_map(Matches::caveat));
    if matches.iter().any(|it| !it.is_whole) {
        notes.push("--where may have missed distant callers or children".to_owned());
    }
    Ok(notes)
}
