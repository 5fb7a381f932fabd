//! The flows' part of the page's data.

use profiler_analysis::Result;
use profiler_analysis::flow::{Answer, Flow, ItemRow, Label, Survey};
use profiler_analysis::input::{Input, RunFacts};

use super::shape::{self, FlowItem, FlowStage, ItemStage};
use crate::picture::cut;

/// At most this many values are tried as the id of a flow, because each takes a pass over the input.
const TRIED_VALUES: usize = 4;
/// How many of a flow's slowest items are shown.
const ITEMS: usize = 5;
/// The most rows in a table of stages, and the longest text. They bound the size of the page.
const ROWS: usize = 40;
const LONGEST_TEXT: usize = 300;

/// The flows of the values that most items carry through stages of several names.
pub(super) fn find(input: &Input, survey: &Survey, run: &RunFacts) -> Result<Vec<shape::Flow>> {
    let mut flows = Vec::new();
    let values = survey.likely_ids(&run.catalog).into_iter().filter(|_| run.has_start_times);
    for value in values.take(TRIED_VALUES) {
        let answer = Flow::read(input, survey, run, value)?.answer(input, ITEMS)?;
        flows.extend(answer.travels.then(|| flow(&answer)));
    }
    Ok(flows)
}

fn text(label: &Label) -> String {
    cut(&label.shown, LONGEST_TEXT)
}

fn flow(answer: &Answer) -> shape::Flow {
    let stages = answer.stages.iter().take(ROWS).map(|row| FlowStage {
        name: text(&row.name),
        count: row.count,
        waiting: row.wait_share,
        work: row.work_share,
        median: row.median_ns,
        max: row.max_ns,
    });
    shape::Flow {
        name: text(&answer.name),
        count: answer.count,
        latency: answer.bounds.iter().map(|(name, bounds)| (*name, bounds.shown())).collect(),
        stages: stages.collect(),
        stages_left_out: answer.stages.len().saturating_sub(ROWS) as u64,
        items: answer.items.iter().map(item).collect(),
        notes: answer.notes.iter().map(|note| cut(note, LONGEST_TEXT)).collect(),
    }
}

fn item(item: &ItemRow) -> FlowItem {
    let stages = item.stages.iter().take(ROWS).map(|row| ItemStage {
        name: text(&row.name),
        offset: row.offset_ns,
        wait: row.wait_ns,
        total: row.total_ns,
        stalled: row.stalled,
        remark: cut(&row.remark, LONGEST_TEXT),
    });
    FlowItem {
        value: text(&item.value),
        start: item.start_ns,
        length: item.bounds.map_or(0, |bounds| bounds.least_ns),
        latency: item.latency.clone(),
        stages: stages.collect(),
        stages_left_out: item.stages_left_out + item.stages.len().saturating_sub(ROWS) as u64,
    }
}
