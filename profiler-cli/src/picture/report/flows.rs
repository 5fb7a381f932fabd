//! The flows' part of the page's data.

use profiler_analysis::Result;
use profiler_analysis::flow::{Flow, FlowAnswer, ItemRow};
use profiler_analysis::index::Index;
use profiler_analysis::input::Input;
use serde_json::{Value as Json, json};

use crate::picture::labels::cut;

/// At most this many values are tried as the id of a flow, because each takes a pass over the input.
const TRIED_VALUES: usize = 4;
/// How many of a flow's slowest items are shown.
const ITEMS: usize = 5;
/// The most rows in a table of stages, and the longest text. They bound the size of the page.
const ROWS: usize = 40;
const LONGEST_TEXT: usize = 300;

/// The flows of the values that most items carry through stages of several names.
pub(super) fn find(input: &Input, index: &Index) -> Result<Vec<Json>> {
    let mut flows = Vec::new();
    let values = index.values.likely_ids(&index.run.catalog).into_iter();
    for value in values.filter(|_| index.run.has_start_times).take(TRIED_VALUES) {
        let answer = Flow::read(input, index, value)?.answer(input, ITEMS)?;
        flows.extend(answer.travels.then(|| flow(&answer)));
    }
    Ok(flows)
}

fn text(text: &str) -> String {
    cut(text, LONGEST_TEXT)
}

fn flow(answer: &FlowAnswer) -> Json {
    let stages = answer.stages.iter().take(ROWS).map(|row| {
        json!({
            "name": text(&row.name.shown),
            "count": row.count,
            "waiting": row.wait_share,
            "work": row.work_share,
            "median": row.median_ns,
            "max": row.max_ns,
        })
    });
    json!({
        "name": text(&answer.name.shown),
        "count": answer.count,
        "latency": Vec::from_iter(answer.bounds.iter().map(|(name, it)| (name, it.shown()))),
        "stages": Vec::from_iter(stages),
        "stagesLeftOut": answer.stages.len().saturating_sub(ROWS),
        "items": Vec::from_iter(answer.items.iter().map(item)),
        "notes": Vec::from_iter(answer.notes.iter().map(|note| text(note))),
    })
}

fn item(item: &ItemRow) -> Json {
    let stages = item.stages.iter().take(ROWS).map(|row| {
        json!({
            "name": text(&row.name.shown),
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
