//! The verdicts' part of the page's data. `page/data.d.ts` declares the same types, and explains
//! the fields.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_analysis::cause::comparison::{Comparison, Part};
use profiler_analysis::cause::explain::SlowCall;
use profiler_analysis::cause::finding::Finding;
use profiler_analysis::cause::ranking::Call;
use profiler_analysis::cause::sentence::Namer;
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::index::measure::Measure;
use profiler_analysis::symbols::Whereabouts;
use serde_json::{Value as Json, json};

use super::numbering::Names;
use crate::picture::scene::Scene;

/// The most children of a typical call, and the most values of a call's callers.
const MOST_LISTED: usize = 30;
/// The verdicts may take this many bytes for each segment that the page has room for.
const BYTES_PER_SEGMENT: usize = 10;

/// The verdicts on the segments of `shortlist`, as far as they fit in a page with `room`.
pub(super) fn rows(
    verdicts: &[(u64, SlowCall)],
    scene: &Scene,
    shortlist: &Shortlist,
    names: &mut Names,
    room: usize,
) -> Json {
    let segments: HashMap<u64, usize> =
        shortlist.segments.iter().map(|it| it.id).zip(0..).collect();
    let (mut rows, mut typical_rows, mut typical_of) = (Vec::new(), Vec::new(), HashMap::default());
    let mut bytes = 0;
    for (id, call) in verdicts {
        let Some(&segment) = segments.get(id).filter(|_| bytes < room * BYTES_PER_SEGMENT) else {
            continue;
        };
        let mut add = |rows: &mut Vec<Json>, row: Json| {
            bytes += row.to_string().len();
            rows.push(row);
            rows.len() - 1
        };
        let typical = *typical_of
            .entry(call.name)
            .or_insert_with(|| add(&mut typical_rows, typical_call(call, names)));
        let steps = call.findings().first().map_or(&[][..], Finding::steps);
        let path = Vec::from_iter(steps.iter().map(|step| names.index(step.name)));
        let values = call.tree.values.iter().filter(|value| value.in_caller).take(MOST_LISTED);
        let row = json!({
            "segment": segment,
            "typical": typical,
            "findings": findings(call, scene),
            "path": path,
            "callerValues": Vec::from_iter(values.map(|it| (names.index(it.name), it.first[0].to_string()))),
        });
        add(&mut rows, with_usage(row, &call.tree.call));
    }
    json!({ "typicalCalls": typical_rows, "verdicts": rows })
}

/// What `slowest NAME --wall` says of each of these futures.
pub(super) fn latencies(calls: &[SlowCall], scene: &Scene) -> Json {
    let calls = calls.iter().map(|call| {
        json!({
            "name": scene.name(call.name),
            "start": scene.since_origin(call.tree.call.node.start_ns),
            "wall": call.tree.call.ns,
            "median": call.median_ns,
            "findings": findings(call, scene),
        })
    });
    json!({ "calls": Vec::from_iter(calls), "note": scene.index.run.held_threads_note() })
}

/// For each finding its sentence, followed by the lines of its stack.
fn findings(call: &SlowCall, scene: &Scene) -> Vec<Vec<String>> {
    let namer = Namer { name: &|name| scene.name(name), run: &scene.index.run };
    let lines = |finding: &Finding| {
        let seen = finding.stall_site.as_ref().map(|site| &site.whereabouts);
        let stack =
            seen.into_iter().flat_map(Whereabouts::lines).chain(Whereabouts::notes_of(seen));
        [finding.sentence(namer)].into_iter().chain(stack).collect()
    };
    call.findings().iter().map(lines).collect()
}

fn typical_call(SlowCall { name, typical, .. }: &SlowCall, names: &mut Names) -> Json {
    // Comparing the call with itself gives the lines that `slowest` prints for it.
    let lines = Comparison::new(typical, typical).lines;
    let mut parts = Vec::from_iter(lines[0].children.iter().map(|&child| &lines[child]));
    parts.sort_by_key(|line| Reverse(line.sums.typical.ns));
    let self_time = parts.iter().find(|line| line.part == Part::SelfTime);
    let scopes = parts.iter().filter_map(|line| Some((line.step()?, line.sums.typical.ns)));
    let children = scopes.clone().take(MOST_LISTED).map(|(step, time)| {
        json!({ "name": names.index(step.name), "isWorker": step.is_worker, "time": time })
    });
    let row = json!({
        "children": Vec::from_iter(children),
        "hasMoreChildren": scopes.count() > MOST_LISTED,
        "isRecursive": lines[0].sums.typical.calls > 1,
        "name": names.index(*name),
        "busy": typical.call.ns,
        "self": self_time.map_or(0, |line| line.sums.typical.ns),
    });
    with_usage(row, &typical.call)
}

/// Adds a figure for each of [`Measure::ALL`] and whether the states are rough, if any is known.
fn with_usage(mut row: Json, call: &Call) -> Json {
    let figures = Measure::ALL.map(|measure| call.usage().get(measure));
    if figures.iter().any(Option::is_some) {
        row["usage"] = json!([figures, call.usage().is_rough()]);
    }
    row
}
