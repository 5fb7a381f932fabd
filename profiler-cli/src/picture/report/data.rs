//! The page's data, as `page/data.d.ts` describes it.

use profiler_analysis::cause::explain::SlowCall;
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::input::{Change, Topic};
use profiler_analysis::words::counted;
use profiler_log::printable;
use serde_json::{Value as Json, json};

use super::ending::LastWords;
use super::numbering::Names;
use super::room::Room;
use super::shape::{Data, PageName};
use super::{segments, tables, verdicts};
use crate::picture::labels::{cut, filters_of};
use crate::picture::palette::{BLOCKED, RUNNABLE, RUNNING};
use crate::picture::scene::{LINEAR_RANGE, Scene};

const LONGEST_TITLE: usize = 200;
const LONGEST_FULL_NAME: usize = 2000;
const MOST_CHANGES: usize = 100;

/// What took passes of its own, and stays the same however much room the page has.
pub(super) struct Findings {
    pub(super) flows: Vec<Json>,
    pub(super) latency: Json,
    pub(super) verdicts: Vec<(u64, SlowCall)>,
    pub(super) last_words: Option<LastWords>,
}

pub(super) fn of<'a>(
    scene: &Scene,
    Findings { flows, latency, verdicts, last_words }: &'a Findings,
    shortlist: &Shortlist,
    room: Room,
) -> Data<'a> {
    let run = &scene.index.run;
    let series = scene.lineup.series.iter().enumerate().map(|(index, series)| {
        let (label, colour) = scene.look_of(index);
        json!({ "label": label, "colour": colour.css, "count": series.figures.count })
    });
    let mut names = Names::default();
    let mut notes = Vec::from_iter(scene.note());
    notes.extend(notes_on_log(scene));
    let (timeline, thinned_values) = segments::timeline(scene, shortlist, &mut names, room);
    notes.extend(thinning_note(shortlist, thinned_values));
    let (scopes, usage_notes, note) = tables::scopes(scene, &mut names, room.summary_rows());
    notes.extend(note);
    let flame = tables::flame(&scene.index, &mut names, room.flame_paths());
    let verdicts = verdicts::rows(verdicts, scene, shortlist, &mut names, room.segments);
    let names = names.keys.iter().map(|&name| {
        let (short, full) = (scene.name(name), printable(run.catalog.name(name)));
        let full = (full != short).then(|| cut(&full, LONGEST_FULL_NAME));
        PageName { short, full, colour: scene.colour_of(name).css }
    });
    let change = |it: &Change| (it.at_ns, cut(&printable(it.settings), LONGEST_TITLE));
    Data {
        title: cut(&printable(&run.label), LONGEST_TITLE),
        facts: scene.describe_extent(),
        filters: filters_of(run),
        caveats: scene.caveats(),
        is_complete: run.gaps.is_complete(),
        changes: run.changes().iter().take(MOST_CHANGES).map(change).collect(),
        ending: last_words.as_ref().map(|it| it.to_json(scene, shortlist)),
        notes,
        timed: run.has_start_times,
        from: scene.since_origin(scene.index.window().0),
        to: scene.since_origin(scene.index.window().1),
        log_scale: scene.lineup.range() > LINEAR_RANGE,
        names: names.collect(),
        state_colours: json!({ "running": RUNNING.css, "runnable": RUNNABLE.css, "blocked": BLOCKED.css }),
        series: series.collect(),
        scopes,
        usage_notes,
        flame,
        has_values: scene.index.rows.value_count() > 0,
        lacks_values: thinned_values > 0,
        flows,
        latency,
        timeline,
        verdicts,
    }
}

/// What the reader should know about the log, apart from the caveats on what it lacks.
fn notes_on_log(scene: &Scene) -> Vec<String> {
    const NO_START_TIMES: &str =
        "This log has durations but no start times, so calls are shown in order.";
    const FUTURES: &str = "Futures count their busy time, without what they await. Wall time, in \
                           the summary, gives their latency.";
    let run = &scene.index.run;
    let remarks = run.remarks(Topic::Everything).into_iter();
    let remarks = remarks.skip(run.caveats(Topic::Everything).len());
    let mut notes = Vec::from_iter(remarks.map(|remark| format!("Note: {remark}.")));
    notes.extend(scene.budget_note().map(|note| format!("Note: {note}")));
    notes.extend((!run.has_start_times).then(|| NO_START_TIMES.to_owned()));
    notes.extend(run.scope_names.iter().any(|it| run.is_future(*it)).then(|| FUTURES.to_owned()));
    notes
}

fn thinning_note(shortlist: &Shortlist, values: u64) -> Option<String> {
    let counts =
        [(shortlist.cells.thinned, "scope"), (values, "value")].into_iter().filter(|(n, _)| *n > 0);
    let thinned =
        counts.map(|(count, noun)| counted(count, noun)).reduce(|a, b| a + " and " + &b)?;
    Some(format!(
        "Thinned: the charts leave out {thinned}, and keep the extremes and the slowest frames. \
         Summary, histograms and flame graph count every call. --from and --to bring back full detail."
    ))
}
