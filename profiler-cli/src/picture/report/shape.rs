//! The shape of the page's data. `page/data.d.ts` declares the same types, and explains the fields.

use serde::Serialize;

use super::rows::{BaselineRow, CellRow, FlameRow, SegmentRow, SiteRow};
use super::verdicts::VerdictRows;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    pub(super) title: String,
    pub(super) facts: String,
    pub(super) filters: Option<String>,
    pub(super) warnings: Vec<String>,
    pub(super) notes: Vec<String>,
    pub(super) timed: bool,
    pub(super) from: u64,
    pub(super) to: u64,
    pub(super) log_scale: bool,
    pub(super) names: Vec<Name>,
    pub(super) state_colours: StateColours,
    pub(super) series: Vec<Series<'a>>,
    pub(super) scopes: Vec<Scope>,
    pub(super) usage_notes: Vec<String>,
    pub(super) flame: Flame,
    pub(super) flows: &'a [Flow],
    #[serde(flatten)]
    pub(super) timeline: Timeline,
    #[serde(flatten)]
    pub(super) verdicts: VerdictRows,
}

#[derive(Serialize)]
pub(super) struct Name {
    pub(super) short: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) full: Option<String>,
    pub(super) colour: &'static str,
}

#[derive(Serialize)]
pub(super) struct StateColours {
    pub(super) running: &'static str,
    pub(super) runnable: &'static str,
    pub(super) blocked: &'static str,
}

#[derive(Serialize)]
pub(super) struct Series<'a> {
    pub(super) label: &'a str,
    pub(super) colour: &'static str,
    pub(super) count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Scope {
    pub(super) name: usize,
    pub(super) count: u64,
    pub(super) folded: u64,
    pub(super) untimed: u64,
    pub(super) panics: u64,
    pub(super) threads: u64,
    pub(super) total: u64,
    #[serde(rename = "self")]
    pub(super) self_ns: u64,
    pub(super) wall: u64,
    #[serde(flatten)]
    pub(super) busy: Spread,
    pub(super) future: bool,
    pub(super) latency: Option<Spread>,
    pub(super) running: Option<u64>,
    pub(super) runnable: Option<u64>,
    pub(super) blocked: Option<u64>,
    pub(super) page_faults: Option<u64>,
    pub(super) allocations: Option<u64>,
    pub(super) allocated_bytes: Option<u64>,
    pub(super) rough: bool,
}

#[derive(Serialize)]
pub(super) struct Spread {
    pub(super) min: u64,
    pub(super) mean: u64,
    pub(super) deviation: u64,
    pub(super) median: u64,
    pub(super) p90: u64,
    pub(super) p99: u64,
    pub(super) max: u64,
    pub(super) exact: bool,
    pub(super) histogram: Vec<u64>,
}

#[derive(Serialize)]
pub(super) struct Flame {
    pub(super) weight: u64,
    pub(super) rows: Vec<FlameRow>,
    pub(super) note: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Timeline {
    pub(super) segments: Vec<SegmentRow>,
    pub(super) cells: Vec<CellRow>,
    pub(super) states_note: Option<&'static str>,
    pub(super) threads: Vec<String>,
    pub(super) sites: Vec<SiteRow>,
    pub(super) baselines: Vec<BaselineRow>,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Extra {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) kind: &'static str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) fold: Option<Fold>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) panicked: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) cancelled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) future: Option<Future>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) link: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) values: Vec<(usize, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) thinned_values: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) thinned_children: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) number: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) allocated: Option<Allocated>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) holder: Option<String>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Allocated {
    pub(super) count: u64,
    pub(super) bytes: u64,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Fold {
    pub(super) count: u64,
    pub(super) total: u64,
    pub(super) min: u64,
    pub(super) max: u64,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Future {
    pub(super) id: usize,
    pub(super) polls: u64,
    pub(super) busy: u64,
    pub(super) began: u64,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Flow {
    pub(super) name: String,
    pub(super) count: u64,
    pub(super) latency: Vec<(&'static str, String)>,
    pub(super) stages: Vec<FlowStage>,
    pub(super) stages_left_out: u64,
    pub(super) items: Vec<FlowItem>,
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct FlowStage {
    pub(super) name: String,
    pub(super) count: u64,
    pub(super) waiting: Option<f64>,
    pub(super) work: Option<f64>,
    pub(super) median: Option<u64>,
    pub(super) max: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FlowItem {
    pub(super) value: String,
    pub(super) start: u64,
    pub(super) length: u64,
    pub(super) latency: String,
    pub(super) stages: Vec<ItemStage>,
    pub(super) stages_left_out: u64,
}

#[derive(Serialize)]
pub(super) struct ItemStage {
    pub(super) name: String,
    pub(super) offset: u64,
    pub(super) wait: Option<u64>,
    pub(super) total: Option<u64>,
    pub(super) stalled: bool,
    pub(super) remark: String,
}
