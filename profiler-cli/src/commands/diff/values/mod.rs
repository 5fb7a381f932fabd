//! `perfinfo diff --values`: counts each name's values, sorts and matches them, then reads the
//! runs once more to describe the first differences.

mod key;
mod matching;
mod print;
mod sighting;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use log::warn;
use profiler_analysis::input::{Input, Process, RunFacts};
use profiler_analysis::sorter::Sorter;
use profiler_analysis::{Error, Result, names};
use profiler_log::{NameId, printable};

use super::ending::{Endings, WorstEndings};
use crate::output::{self, Format};
use crate::status::ExitStatus;
use key::{Key, Tolerance};
use matching::{Entry, Matcher, Mismatch};
use sighting::Sighting;

#[derive(Debug, clap::Args)]
#[group(id = "value_args", multiple = true, requires = "values")]
#[command(next_help_heading = "With --values")]
pub(super) struct Args {
    /// Floats agree within this fraction of the larger one, such as 1e-9
    #[arg(long, value_name = "FRACTION", value_parser = parse_tolerance)]
    tolerance: Option<f64>,
    /// Floats agree within this distance; for results near zero
    #[arg(long, value_name = "DISTANCE", value_parser = parse_tolerance)]
    abs_tolerance: Option<f64>,
    /// How values are paired [default: by time where one thread recorded the name, else any]
    #[arg(long)]
    order: Option<Order>,
    /// Leave out this value; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    /// The nth value of a name with the nth
    Time,
    /// Each value with any equal one of its name
    Any,
}

fn parse_tolerance(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| *number >= 0.0 && number.is_finite());
    number.ok_or_else(|| "expected a number that is not negative, such as 1e-9".to_owned())
}

/// What the first pass learns about one name in one run.
#[derive(Clone, Copy, Debug)]
struct NameCounts {
    id: NameId,
    count: u64,
    /// The key of the thread that recorded it. `None` if several did.
    thread: Option<u64>,
    /// The sum of the values' hashes, which does not depend on their order.
    digest: u64,
    has_cut_texts: bool,
}

/// One name in both runs. Arrays hold the old run's, then the new run's.
#[derive(Debug, Default)]
struct Series {
    name: String,
    counts: [Option<NameCounts>; 2],
    /// Some of its values are only in a summary, in either run.
    is_summarised: bool,
    /// Whether the nth value is compared with the nth, and not with any equal one.
    in_order: bool,
    mismatch: Mismatch,
    /// Each run's earliest value that has no match.
    first: [Option<Sighting>; 2],
}

impl Series {
    fn differs(&self) -> bool {
        self.mismatch.unmatched != [0, 0]
    }

    fn is_shared(&self) -> bool {
        self.counts.iter().all(Option::is_some)
    }

    fn is_only_reordered(&self) -> bool {
        matches!(self.counts, [Some(old), Some(new)] if old.digest == new.digest) && self.differs()
    }

    /// A sort key that puts the earliest difference first. The runs agree up to that point, so
    /// positions in the two can be compared.
    fn precedence(&self) -> impl Ord + use<> {
        let position = self.first.iter().flatten().next_back().map(|seen| seen.position);
        let has_both = self.first.iter().all(Option::is_some);
        (!self.differs(), !self.is_shared(), position, has_both)
    }
}

pub(super) fn run([old, new]: [Input; 2], args: &Args, format: Format) -> Result<ExitStatus> {
    let inputs = [old.rereadable()?, new.rereadable()?];
    let mut by_name = BTreeMap::new();
    let processes = super::processes(&inputs);
    let (old_run, old_endings) = count(&inputs[0], &processes[0], 0, &mut by_name)?;
    let (new_run, new_endings) = count(&inputs[1], &processes[1], 1, &mut by_name)?;
    let (runs, died) = ([old_run, new_run], new_endings.deaths_since(&old_endings));
    for typed in &args.ignore {
        let name = names::find(typed, by_name.keys().map(|name| (name, name.as_str())))?.clone();
        by_name.remove(&name);
    }
    // Which values are kept depends on timing, so those of two runs do not correspond.
    if let Some(series) = by_name.values().find(|series| series.is_summarised) {
        return Err(Error::new(format!(
            "PROFILER_KEEP left only a summary of values of `{}`, so they cannot be compared; \
             record with PROFILER_KEEP=all, or leave them out with --ignore",
            printable(&series.name)
        )));
    }
    if by_name.is_empty() {
        runs.iter().for_each(RunFacts::warn_of_gaps);
        return Err(Error::new("no values in either run: perf_value! and perf_loop! record them"));
    }
    let mut all: Vec<Series> = by_name.into_values().collect();
    for series in &mut all {
        let on_one_thread = series.counts.iter().flatten().all(|counts| counts.thread.is_some());
        series.in_order = args.order.map_or(on_one_thread, |order| order == Order::Time);
    }
    let tolerance = Tolerance { relative: args.tolerance, absolute: args.abs_tolerance };
    let sides = [sort(&inputs[0], 0, &all)?, sort(&inputs[1], 1, &all)?];
    let mut matcher = Matcher { sides, tolerance };
    for (name, series) in all.iter_mut().enumerate() {
        series.mismatch = matcher.compare(name, series.in_order)?;
    }
    let diverged = all.iter().any(Series::differs);
    if diverged {
        (0..2).try_for_each(|side| sighting::describe(&inputs[side], side, &mut all))?;
    }
    all.sort_by_key(Series::precedence);
    let printed = output::to_stdout(|out| print::write(out, &all, &runs, tolerance, format));
    died.iter().for_each(|death| warn!("{death}"));
    if diverged || !died.is_empty() { ExitStatus::Fail } else { ExitStatus::Pass }.after(printed)
}

fn hash(what: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(what)
}

fn series_of<'a>(by_name: &'a mut BTreeMap<String, Series>, name: &str) -> &'a mut Series {
    let new = || Series { name: name.to_owned(), ..Series::default() };
    by_name.entry(name.to_owned()).or_insert_with(new)
}

fn count(
    input: &Input,
    processes: &[Process],
    side: usize,
    by_name: &mut BTreeMap<String, Series>,
) -> Result<(RunFacts, WorstEndings)> {
    let mut endings = Endings::default();
    let mut by_id: HashMap<NameId, NameCounts> = HashMap::new();
    let run = input.read(|piece| {
        endings.add(&piece);
        for summary in &piece.frame.summaries {
            let name = piece.catalog.name(piece.catalog.name_of(summary.site));
            series_of(by_name, name).is_summarised = true;
        }
        let thread = Some(piece.frame.thread.key);
        for value in &piece.frame.values {
            let id = piece.catalog.name_of(value.site);
            let counts = by_id.entry(id).or_insert(NameCounts {
                id,
                count: 0,
                thread,
                digest: 0,
                has_cut_texts: false,
            });
            counts.count += 1;
            counts.has_cut_texts |= value.datum.is_cut();
            counts.thread = counts.thread.filter(|_| counts.thread == thread);
            counts.digest = counts.digest.wrapping_add(hash(Key::of(&value.datum)));
        }
        Ok(())
    })?;
    for (id, counts) in by_id {
        series_of(by_name, run.catalog.name(id)).counts[side] = Some(counts);
    }
    let endings = endings.by_test(processes, &run);
    Ok((run, endings))
}

/// The index in `all` of each name that one run has.
fn indices(all: &[Series], side: usize) -> HashMap<NameId, usize> {
    let ids = all.iter().map(|series| series.counts[side].map(|counts| counts.id));
    ids.enumerate().filter_map(|(place, id)| Some((id?, place))).collect()
}

fn sort(input: &Input, side: usize, all: &[Series]) -> Result<matching::Sorted> {
    let indices = indices(all, side);
    let (mut sorter, mut number) = (Sorter::default(), 0);
    input.read(|piece| {
        let mut context = 0u64;
        for value in &piece.frame.values {
            number += 1;
            let Some(&name) = indices.get(&piece.catalog.name_of(value.site)) else { continue };
            let key = Key::of(&value.datum);
            let entry = Entry { name, key, context, moment: (value.at_ns, number) };
            sorter.push(entry.record(all[name].in_order))?;
            // The context holds 16 bits of hash for each of the last four values.
            context = context << 16 | hash((name, key)) >> 48;
        }
        Ok(())
    })?;
    sorter.finish()
}
