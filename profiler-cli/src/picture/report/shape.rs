//! The shape of the page's data. `page/data.d.ts` declares the same types, and explains the fields.
//!
//! Parts that come in large numbers are arrays, to save space. An index of -1 stands for none.

use serde::Serialize;
use serde_json::Value as Json;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    pub(super) title: String,
    pub(super) facts: String,
    pub(super) filters: Option<String>,
    pub(super) caveats: Option<String>,
    pub(super) is_complete: bool,
    pub(super) changes: Vec<(u64, String)>,
    pub(super) ending: Option<Json>,
    pub(super) notes: Vec<String>,
    pub(super) timed: bool,
    pub(super) from: u64,
    pub(super) to: u64,
    pub(super) log_scale: bool,
    pub(super) names: Vec<PageName>,
    pub(super) state_colours: Json,
    pub(super) series: Vec<Json>,
    pub(super) scopes: Vec<PageScope>,
    pub(super) usage_notes: Vec<String>,
    pub(super) flame: Flame,
    pub(super) has_values: bool,
    pub(super) lacks_values: bool,
    pub(super) flows: &'a [Json],
    pub(super) latency: &'a Json,
    #[serde(flatten)]
    pub(super) timeline: Timeline,
    #[serde(flatten)]
    pub(super) verdicts: Json,
}

#[derive(Serialize)]
pub(super) struct PageName {
    pub(super) short: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) full: Option<String>,
    pub(super) colour: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageScope {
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
    pub(super) busy: PageSpread,
    pub(super) future: bool,
    pub(super) latency: Option<PageSpread>,
    pub(super) running: Option<u64>,
    pub(super) runnable: Option<u64>,
    pub(super) blocked: Option<u64>,
    pub(super) page_faults: Option<u64>,
    pub(super) allocations: Option<u64>,
    pub(super) allocated_bytes: Option<u64>,
    pub(super) rough: bool,
}

#[derive(Serialize)]
pub(super) struct PageSpread {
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

/// PageName, depth, count, total, self time and weight.
pub(super) type FlameRow = (usize, u32, u64, u64, u64, u64);
/// PageName, thread, depth, start, length, count and the longest.
pub(super) type CellRow = (usize, usize, u32, u64, u64, u64, u64);
/// Count, median, whether that is exact, and the time above which a call is a spike.
pub(super) type BaselineRow = (u64, u64, bool, Option<u64>);
/// PageName and source.
pub(super) type SiteRow = (usize, String);

/// Site, thread, depth, start, length, self time, parent, series, baseline, states and the rest.
#[derive(Serialize)]
pub(super) struct SegmentRow(
    pub(super) usize,
    pub(super) usize,
    pub(super) u32,
    pub(super) u64,
    pub(super) u64,
    pub(super) u64,
    pub(super) i64,
    pub(super) i64,
    pub(super) i64,
    pub(super) Option<[u64; 4]>,
    #[serde(skip_serializing_if = "Option::is_none")] pub(super) Option<Box<Extra>>,
);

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
    pub(super) fold: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) panicked: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) cancelled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) future: Option<PageFuture>,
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
    pub(super) allocated: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) holder: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) overdue: Option<u64>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct PageFuture {
    pub(super) id: usize,
    pub(super) polls: u64,
    pub(super) busy: u64,
    pub(super) began: u64,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
