//! The fields of `slowest --json`.

use serde::Serialize;
use serde_json::Value;

use crate::output::Table;

#[derive(Serialize)]
pub(super) struct Answer<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) median_ns: u64,
    pub(super) typical: Call<'a>,
    pub(super) calls: Vec<SlowCall<'a>>,
    pub(super) notes: &'a [String],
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
    pub(super) cause: Option<Cause>,
    pub(super) tree: Table<'a>,
}

#[derive(Serialize)]
pub(super) struct Cause {
    pub(super) path: Vec<String>,
    pub(super) kind: &'static str,
    pub(super) extra_ns: i64,
}
