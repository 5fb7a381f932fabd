//! Finds where the values of two runs first disagree.
//!
//! One pass shows which names are identical. Only if some are not, a second sorts their values for
//! matching, and a third describes the first differences.

mod key;
mod matching;
mod series;
mod sighting;

use std::collections::{BTreeMap, HashMap};

use log::warn;
use profiler_log::printable;

use super::ending::{Endings, WorstEndings};
use super::sides::processes;
use crate::input::{Input, Process, RunFacts, Topic};
use crate::sorter::{Sorted, Sorter};
use crate::{Error, Result, names};
pub use key::Tolerance;
use key::{ValueKey, hash};
use matching::{Matcher, ValueEntry, WORDS};
use series::{ValueCounts, indices};
pub use series::{ValueSeries, ValueSighting};

/// How the values of two runs compare.
pub struct ValueDifference {
    pub facts: [RunFacts; 2],
    /// The name that differs first, if any does, comes first.
    pub series: Vec<ValueSeries>,
    /// A sentence for each process that ended worse in the new run than in the old.
    pub deaths: Vec<String>,
}

/// Without `in_order`, a name's values are paired by time if one thread has recorded them.
pub fn compare_values(
    [old, new]: [Input; 2],
    tolerance: Tolerance,
    in_order: Option<bool>,
    ignored: &[String],
) -> Result<ValueDifference> {
    let inputs = [old.rereadable()?, new.rereadable()?];
    let (mut by_name, processes) = (BTreeMap::new(), processes(&inputs));
    let (old_facts, old_endings) = count(&inputs[0], &processes[0], 0, &mut by_name)?;
    let (new_facts, new_endings) = count(&inputs[1], &processes[1], 1, &mut by_name)?;
    let (facts, deaths) = ([old_facts, new_facts], new_endings.deaths_since(&old_endings));
    for typed in ignored {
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
        for run in &facts {
            run.remarks(Topic::Values).iter().for_each(|remark| warn!("{}: {remark}", run.label));
        }
        return Err(Error::new("no values in either run: perf_value! and perf_loop! record them"));
    }
    let mut all = Vec::from_iter(by_name.into_values());
    for series in &mut all {
        let on_one_thread = series.counts.iter().flatten().all(|counts| counts.thread.is_some());
        series.in_order = in_order.unwrap_or(on_one_thread);
    }
    if !all.iter().all(ValueSeries::is_identical) {
        let sides = [sort(&inputs[0], 0, &all)?, sort(&inputs[1], 1, &all)?];
        let mut matcher = Matcher { sides, tolerance };
        for (name, series) in all.iter_mut().enumerate() {
            series.mismatch = matcher.compare(name, series.in_order)?;
        }
    }
    if all.iter().any(|series| series.differing() > 0) {
        (0..2).try_for_each(|side| sighting::describe(&inputs[side], side, &mut all))?;
    }
    all.sort_by_key(ValueSeries::precedence);
    Ok(ValueDifference { facts, series: all, deaths })
}

fn series_of<'a>(
    by_name: &'a mut BTreeMap<String, ValueSeries>,
    name: &str,
) -> &'a mut ValueSeries {
    let new = || ValueSeries { name: name.to_owned(), ..ValueSeries::default() };
    by_name.entry(name.to_owned()).or_insert_with(new)
}

fn count(
    input: &Input,
    processes: &[Process],
    side: usize,
    by_name: &mut BTreeMap<String, ValueSeries>,
) -> Result<(RunFacts, WorstEndings)> {
    let (mut endings, mut by_id) = (Endings::default(), HashMap::new());
    let facts = input.read(|piece| {
        endings.add(&piece);
        for summary in &piece.frame.summaries {
            let name = piece.catalog.name(piece.catalog.name_of(summary.site));
            series_of(by_name, name).is_summarised = true;
        }
        for value in &piece.frame.values {
            let (id, thread) = (piece.catalog.name_of(value.site), piece.frame.thread.key);
            by_id.entry(id).or_insert(ValueCounts::new(id, thread)).add(value, thread);
        }
        Ok(())
    })?;
    for (id, counts) in by_id {
        series_of(by_name, facts.catalog.name(id)).counts[side] = Some(counts);
    }
    let endings = endings.by_test(processes, &facts);
    Ok((facts, endings))
}

fn sort(input: &Input, side: usize, all: &[ValueSeries]) -> Result<Sorted<WORDS>> {
    let indices = indices(all, side);
    let (mut sorter, mut number) = (Sorter::default(), 0);
    input.read(|piece| {
        let mut context = 0u64;
        for value in &piece.frame.values {
            number += 1;
            let Some(&name) = indices.get(&piece.catalog.name_of(value.site)) else { continue };
            let key = ValueKey::of(&value.datum);
            if !all[name].is_identical() {
                let entry = ValueEntry { name, key, context, occasion: (value.at_ns, number) };
                sorter.push(entry.record(all[name].in_order))?;
            }
            // The context holds 16 bits of hash for each of the last four values.
            context = context << 16 | hash((name, key)) >> 48;
        }
        Ok(())
    })?;
    sorter.finish()
}
