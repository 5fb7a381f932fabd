//! The page's data, as `page/data.d.ts` describes it.

use profiler_analysis::cause::explain::SlowCall;
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::input::Topic;
use profiler_analysis::words::counted;
use profiler_log::printable;
use serde_json::json;

use super::numbering::Names;
use super::room::Room;
use super::shape::{Data, PageName};
use super::{segments, tables, verdicts};
use crate::picture::labels::{cut, filters_of};
use crate::picture::palette::{BLOCKED, RUNNABLE, RUNNING};
use crate::picture::scene::{LINEAR_RANGE, Scene};

const LONGEST_TITLE: usize = 200;
const LONGEST_FULL_NAME: usize = 600;

pub(super) fn of<'a>(
    scene: &Scene,
    flows: &'a [serde_json::Value],
    latency: &'a serde_json::Value,
    verdicts: &[(u64, SlowCall)],
    shortlist: &Shortlist,
    room: Room,
) -> Data<'a> {
    let run = &scene.index.run;
    let series = scene.lineup.series.iter().enumerate().map(|(index, series)| {
        let (label, colour) = scene.look_of(index);
        json!({ "label": label, "colour": colour.css, "count": series.figures.count })
    });
    let mut names = Names::default();
    let warnings = run.caveats(Topic::Everything);
    let mut notes = Vec::from_iter(scene.note());
    notes.extend(notes_on_log(scene, &warnings));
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
    Data {
        title: cut(&printable(&run.label), LONGEST_TITLE),
        facts: scene.describe_extent(),
        filters: filters_of(run),
        warnings,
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
        flows,
        latency,
        timeline,
        verdicts,
    }
}

/// What the reader should know about the log, apart from the `warnings` on what it lacks.
fn notes_on_log(scene: &Scene, warnings: &[String]) -> Vec<String> {
    const NO_START_TIMES: &str =
        "This log has durations but no start times, so calls are shown in order.";
    const FUTURES: &str = "Futures count their busy time, without what they await. Wall time, in \
                           the summary, gives their latency; perfinfo cost --wall plots it.";
    let remarks = scene
        .index
        .run
        .remarks(Topic::Everything)
        .into_iter()
        .filter(|remark| !warnings.contains(remark));
    let mut notes = Vec::from_iter(remarks.map(|remark| format!("Note: {remark}.")));
    notes.extend((!scene.index.run.has_start_times).then(|| NO_START_TIMES.to_owned()));
    notes.extend(
        scene
            .index
            .run
            .scope_names
            .iter()
            .any(|it| scene.index.run.is_future(*it))
            .then(|| FUTURES.to_owned()),
    );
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
