//! The parts of the page's data that come in large numbers. To save space, each is written as an
//! array of its fields. `page/data.d.ts` declares the same arrays, and explains the fields.

use serde::ser::{Serialize, SerializeSeq, Serializer};

use super::shape::Extra;
use crate::picture::states::StateShares;

pub(super) struct SegmentRow {
    pub(super) site: usize,
    pub(super) thread: usize,
    pub(super) depth: u32,
    pub(super) start: u64,
    pub(super) length: u64,
    pub(super) self_ns: u64,
    pub(super) parent: Option<usize>,
    pub(super) series: Option<usize>,
    pub(super) baseline: Option<usize>,
    pub(super) states: Option<StateShares>,
    pub(super) extra: Option<Box<Extra>>,
}

impl Serialize for SegmentRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_seq(None)?;
        row.serialize_element(&self.site)?;
        row.serialize_element(&self.thread)?;
        row.serialize_element(&self.depth)?;
        row.serialize_element(&self.start)?;
        row.serialize_element(&self.length)?;
        row.serialize_element(&self.self_ns)?;
        for index in [self.parent, self.series, self.baseline] {
            row.serialize_element(&or_minus_one(index))?;
        }
        row.serialize_element(&self.states.map(|states| {
            [states.running.ns, states.runnable.ns, states.blocked.ns, states.page_faults]
        }))?;
        if let Some(extra) = &self.extra {
            row.serialize_element(extra)?;
        }
        row.end()
    }
}

/// An index as the page takes it, where -1 stands for none.
pub(super) fn or_minus_one(index: Option<usize>) -> i64 {
    index.map_or(-1, |index| index as i64)
}

pub(super) struct CellRow {
    pub(super) name: usize,
    pub(super) thread: usize,
    pub(super) depth: u32,
    pub(super) start: u64,
    pub(super) length: u64,
    pub(super) count: u64,
    pub(super) longest: u64,
}

impl Serialize for CellRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, thread, depth, start, length, count, longest } = self;
        (name, thread, depth, start, length, count, longest).serialize(serializer)
    }
}

pub(super) struct BaselineRow {
    pub(super) count: u64,
    pub(super) median: u64,
    pub(super) exact: bool,
    pub(super) spike_above: Option<u64>,
}

impl Serialize for BaselineRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.count, self.median, self.exact, self.spike_above).serialize(serializer)
    }
}

pub(super) struct FlameRow {
    pub(super) name: usize,
    pub(super) depth: u32,
    pub(super) count: u64,
    pub(super) total: u64,
    pub(super) self_ns: u64,
    pub(super) weight: u64,
}

impl Serialize for FlameRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, depth, count, total, self_ns, weight } = self;
        (name, depth, count, total, self_ns, weight).serialize(serializer)
    }
}

pub(super) struct SiteRow {
    pub(super) name: usize,
    pub(super) source: String,
}

impl Serialize for SiteRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.name, &self.source).serialize(serializer)
    }
}
