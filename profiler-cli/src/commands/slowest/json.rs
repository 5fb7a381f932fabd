//! The fields of `slowest --json`.

use profiler_analysis::cause::holder::Certainty;
use profiler_analysis::cause::reason::Reason;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::output::Table;

#[derive(Serialize)]
pub(super) struct Answer<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) median_ns: u64,
    pub(super) typical: Call<'a>,
    pub(super) calls: Vec<SlowCall<'a>>,
    pub(super) notes: Vec<&'a String>,
}

#[derive(Serialize)]
pub(super) struct Call<'a> {
    pub(super) call: Option<u64>,
    pub(super) start_ns: Option<u64>,
    pub(super) time_of_day: Option<String>,
    pub(super) total_ns: u64,
    pub(super) wall_ns: u64,
    pub(super) thread: u64,
    pub(super) thread_name: &'a str,
    pub(super) panicked: bool,
    pub(super) cancelled: bool,
    /// A field for each measure.
    #[serde(flatten)]
    pub(super) usage: Map<String, Value>,
    pub(super) rough_states: Option<bool>,
    pub(super) values: Vec<Values<'a>>,
}

#[derive(Serialize)]
pub(super) struct Values<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) first: Vec<Value>,
    pub(super) in_caller: bool,
}

#[derive(Serialize)]
pub(super) struct SlowCall<'a> {
    #[serde(flatten)]
    pub(super) call: Call<'a>,
    pub(super) cause: Option<Cause<'a>>,
    pub(super) tree: Table<'a>,
}

#[derive(Serialize)]
pub(super) struct Cause<'a> {
    pub(super) path: Vec<&'a str>,
    pub(super) kind: &'static str,
    pub(super) extra_ns: i64,
    pub(super) reason: Option<&'static str>,
    pub(super) holder: Option<Holder<'a>>,
    pub(super) holder_certainty: Option<&'static str>,
    pub(super) sentences: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Holder<'a> {
    pub(super) thread_name: &'a str,
    pub(super) path: Vec<&'a str>,
}

pub(super) fn reason(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::Running => Some("running"),
        Reason::Preempted => Some("preempted"),
        Reason::Blocked => Some("blocked"),
        Reason::Lock => Some("lock"),
        Reason::PageFaults => Some("page_faults"),
        // The cause's `kind` tells these two.
        Reason::Writer | Reason::BetweenPolls => None,
        Reason::NotMeasured | Reason::NotKnown | Reason::TooSmall => None,
    }
}

pub(super) fn certainty(certainty: Certainty) -> &'static str {
    match certainty {
        Certainty::Held => "held",
        Certainty::Probable => "probable",
        Certainty::LastTaker => "last_taker",
    }
}
