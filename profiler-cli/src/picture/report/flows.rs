//! The flows' part of the page's data.

use foldhash::{HashMap, HashSet};
use profiler_analysis::Result;
use profiler_analysis::flow::{Flow, FlowAnswer, ItemRow, Label};
use profiler_analysis::index::Index;
use profiler_analysis::input::Input;
use serde_json::{Value as Json, json};

use crate::picture::labels::cut;
use crate::picture::scene::Scene;

/// At most this many values are tried as the id of a flow, because each takes a pass over the input.
const TRIED_VALUES: usize = 4;
/// How many of a flow's slowest items are shown.
const ITEMS: usize = 10;
/// The most rows in a table of stages, and the longest text. They bound the size of the page.
const ROWS: usize = 40;
const LONGEST_TEXT: usize = 300;

/// The flows of the values that most items carry through stages of several names.
pub(super) fn find(input: &Input, index: &Index) -> Result<Vec<FlowAnswer>> {
    let mut flows = Vec::new();
    let values = index.values.likely_ids(&index.run.catalog).into_iter();
    for value in values.filter(|_| index.run.has_start_times).take(TRIED_VALUES) {
        let answer = Flow::read(input, index, value)?.answer(input, ITEMS)?;
        flows.extend(answer.travels.then_some(answer));
    }
    Ok(flows)
}

pub(super) fn rows(flows: &[FlowAnswer], scene: &Scene) -> Vec<Json> {
    // A name must be cut as in the rest of the page, which finds calls by it.
    let catalog = &scene.index.run.catalog;
    let labels =
        flows.iter().flat_map(|it| it.stages.iter().map(|row| &row.name).chain([&it.name]));
    let wanted = HashSet::from_iter(labels.filter_map(|label| label.whole.as_str()));
    let names = catalog.names().filter(|(_, whole)| wanted.contains(whole));
    let names = HashMap::from_iter(names.map(|(name, whole)| (whole, scene.name(name))));
    let name = |label: &Label| {
        let known = label.whole.as_str().and_then(|whole| names.get(whole));
        known.cloned().unwrap_or_else(|| text(&label.shown))
    };
    flows.iter().map(|answer| flow(answer, &name)).collect()
}

fn text(text: &str) -> String {
    cut(text, LONGEST_TEXT)
}

fn flow(answer: &FlowAnswer, name: &dyn Fn(&Label) -> String) -> Json {
    let stages = answer.stages.iter().take(ROWS).map(|row| {
        json!({
            "name": name(&row.name),
            "count": row.count,
            "waiting": row.wait_share,
            "work": row.work_share,
            "median": row.median_ns,
            "max": row.max_ns,
        })
    });
    json!({
        "name": name(&answer.name),
        "count": answer.count,
        "latency": Vec::from_iter(answer.bounds.iter().map(|(name, it)| (name, it.shown()))),
        "stages": Vec::from_iter(stages),
        "stagesLeftOut": answer.stages.len().saturating_sub(ROWS),
        "items": Vec::from_iter(answer.items.iter().map(|it| item(it, name))),
        "notes": Vec::from_iter(answer.notes.iter().map(|note| text(note))),
    })
}

fn item(item: &ItemRow, name: &dyn Fn(&Label) -> String) -> Json {
    let stages = item.stages.iter().take(ROWS).map(|row| {
        json!({
            "name": name(&row.name),
            "offset": row.offset_ns,
            "wait": row.wait_ns,
            "total": row.total_ns,
            "stalled": row.stalled,
            "remark": text(&row.remark),
        })
    });
    json!({
        "value": text(&item.value.shown),
        "start": item.start_ns,
        "length": item.bounds.map_or(0, |bounds| bounds.least_ns),
        "latency": item.latency,
        "stages": Vec::from_iter(stages),
        "stagesLeftOut": item.stages_left_out + item.stages.len().saturating_sub(ROWS) as u64,
    })
}
