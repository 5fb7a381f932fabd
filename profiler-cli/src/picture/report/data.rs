//! The page's data, as `page/data.d.ts` describes it.

use std::collections::HashMap;
use std::hash::Hash;

use profiler_analysis::words::counted;
use profiler_log::{NameId, printable};

use super::room::Room;
use super::segments;
use super::shape::{Data, Name, Series, StateColours};
use super::tables::Tables;
use crate::picture::palette::{BLOCKED, RUNNABLE, RUNNING};
use crate::picture::series::{LINEAR_RANGE, Selection, Surveyed};
use crate::picture::shortlist::Shortlist;
use crate::picture::{cut, filters_of};

const LONGEST_TITLE: usize = 200;
const LONGEST_FULL_NAME: usize = 600;

/// Gives each key an index, in the order of first use. The page's data refers to names, threads and
/// the like by these indices, and lists only the keys that were used.
pub(super) struct Indexer<Key> {
    pub(super) keys: Vec<Key>,
    indices: HashMap<Key, usize>,
}

pub(super) type Names = Indexer<NameId>;

impl<Key> Default for Indexer<Key> {
    fn default() -> Self {
        Self { keys: Vec::new(), indices: HashMap::new() }
    }
}

impl<Key: Copy + Eq + Hash> Indexer<Key> {
    pub(super) fn index(&mut self, key: Key) -> usize {
        *self.indices.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}

pub(super) fn of<'a>(
    surveyed: &Surveyed,
    selection: &'a Selection,
    tables: &'a Tables,
    shortlist: &Shortlist,
    room: Room,
) -> Data<'a> {
    let run = &surveyed.run;
    let series = selection.series.iter().map(|series| Series {
        label: &series.label,
        colour: series.colour.css,
        count: series.figures.count,
    });
    let mut names = Names::default();
    let warnings = run.caveats();
    let mut notes = Vec::from_iter(selection.note.clone());
    notes.extend(notes_on_log(surveyed, &warnings));
    let (timeline, thinned_values) = segments::timeline(surveyed, shortlist, &mut names, room);
    notes.extend(thinning_note(shortlist, thinned_values));
    let (scopes, note) = tables.scopes(surveyed, &mut names, room.summary_rows());
    notes.extend(note);
    let flame = tables.flame(&mut names, room.flame_paths());
    let verdicts = tables.verdicts.rows(surveyed, shortlist, &mut names, room.segments);
    let names = names.keys.iter().map(|&name| {
        let (short, full) = (surveyed.name(name), printable(run.catalog.name(name)));
        let full = (full != short).then(|| cut(&full, LONGEST_FULL_NAME));
        Name { short, full, colour: selection.colour_of(name).css }
    });
    Data {
        title: cut(&printable(&run.label), LONGEST_TITLE),
        facts: surveyed.describe_extent(),
        filters: filters_of(run),
        warnings,
        notes,
        timed: run.has_start_times,
        from: surveyed.since_origin(surveyed.window.0),
        to: surveyed.since_origin(surveyed.window.1),
        log_scale: selection.range() > LINEAR_RANGE,
        names: names.collect(),
        state_colours: StateColours {
            running: RUNNING.css,
            runnable: RUNNABLE.css,
            blocked: BLOCKED.css,
        },
        series: series.collect(),
        scopes,
        usage_notes: tables.usage_notes(room.summary_rows()),
        flame,
        flows: &tables.flows,
        timeline,
        verdicts,
    }
}

/// What the reader should know about the log, apart from the `warnings` on what it lacks.
fn notes_on_log(surveyed: &Surveyed, warnings: &[String]) -> Vec<String> {
    const NO_START_TIMES: &str =
        "This log has durations but no start times, so calls are shown in order.";
    const FUTURES: &str = "Futures count their busy time, without what they await. Wall time, in \
                           the summary, gives their latency; perfinfo cost --wall plots it.";
    let remarks = surveyed.run.remarks().into_iter().filter(|remark| !warnings.contains(remark));
    let mut notes = Vec::from_iter(remarks.map(|remark| format!("Note: {remark}.")));
    notes.extend((!surveyed.run.has_start_times).then(|| NO_START_TIMES.to_owned()));
    notes.extend(surveyed.has_futures().then(|| FUTURES.to_owned()));
    notes
}

fn thinning_note(shortlist: &Shortlist, values: u64) -> Option<String> {
    let counts =
        [(shortlist.thinned, "scope"), (values, "value")].into_iter().filter(|(n, _)| *n > 0);
    let thinned =
        counts.map(|(count, noun)| counted(count, noun)).reduce(|a, b| a + " and " + &b)?;
    Some(format!(
        "Thinned: the charts leave out {thinned}, and keep the extremes and the slowest frames. \
         Summary, histograms and flame graph count every call. --from and --to bring back full detail."
    ))
}
