//! The fields of `slowest --json`.

use profiler_analysis::cause::holder::Certainty;
use profiler_analysis::cause::reason::Reason;
use profiler_analysis::symbols::StackFields;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::output::Table;

#[derive(Serialize)]
pub(super) struct SlowestJson<'a> {
    #[serde(flatten)]
    pub(super) of_name: Option<NameJson<'a>>,
    pub(super) calls: Vec<SlowCallJson<'a>>,
    pub(super) notes: Vec<&'a String>,
}

/// The calls of the name that the user has given.
#[derive(Serialize)]
pub(super) struct NameJson<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) median_ns: u64,
    pub(super) typical: CallJson<'a>,
}

/// What one call is compared with, if the user has given no name.
#[derive(Serialize)]
pub(super) struct StallJson<'a> {
    pub(super) name: &'a str,
    /// `None` for a long poll, which is compared with nothing.
    pub(super) median_ns: Option<u64>,
    pub(super) typical: Option<CallJson<'a>>,
    /// `None` unless the stall is one long poll.
    pub(super) victims: Option<Vec<VictimsJson<'a>>>,
}

#[derive(Serialize)]
pub(super) struct VictimsJson<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) held_ns: Option<u64>,
}

#[derive(Serialize)]
pub(super) struct CallJson<'a> {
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
    pub(super) values: Vec<ValuesJson<'a>>,
}

#[derive(Serialize)]
pub(super) struct ValuesJson<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) first: Vec<Value>,
    pub(super) in_caller: bool,
}

#[derive(Serialize)]
pub(super) struct SlowCallJson<'a> {
    #[serde(flatten)]
    pub(super) stall: Option<StallJson<'a>>,
    #[serde(flatten)]
    pub(super) call: CallJson<'a>,
    pub(super) cause: Option<CauseJson<'a>>,
    pub(super) tree: Table<'a>,
}

#[derive(Serialize)]
pub(super) struct CauseJson<'a> {
    pub(super) path: Vec<&'a str>,
    pub(super) kind: &'static str,
    pub(super) file: Option<&'a str>,
    pub(super) line: Option<u32>,
    pub(super) extra_ns: i64,
    pub(super) usual: bool,
    pub(super) reason: Option<&'static str>,
    pub(super) stolen_ns: Option<u64>,
    pub(super) holder: Option<HolderJson<'a>>,
    pub(super) holder_certainty: Option<&'static str>,
    pub(super) behind: Option<HolderJson<'a>>,
    #[serde(flatten)]
    pub(super) stack: StackFields,
    pub(super) sentences: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct HolderJson<'a> {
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
        Reason::Asleep => Some("not_woken"),
        Reason::ThreadHeld => Some("thread_held"),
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
